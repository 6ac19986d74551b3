import numpy as np
import pandas as pd
import pytest

from gridlib import metrics


def test_a_matrix_worked_by_hand():
    tasks = ["sun", "cloud", "rain"]
    matrix = pd.DataFrame([[0.8, 0.99, np.nan], [0.9, 0.7, np.nan], [0.5, 0.6, 0.7]], index=tasks, columns=tasks)
    expected = {"final_average": 0.6, "backward_transfer": -0.2, "forgetting": 0.25, "scenario_gap": 0.2}
    assert metrics.continual_scores(matrix) == pytest.approx(expected)
    assert metrics.continual_scores(matrix.sort_index(axis="columns")) == pytest.approx(expected)


@pytest.mark.parametrize("tasks", range(2, 7))
def test_forgetting_is_at_least_the_backward_loss(tasks):
    matrix = pd.DataFrame(np.random.default_rng(tasks).random((tasks, tasks)))
    assert metrics.forgetting(matrix) >= -metrics.backward_transfer(matrix) - 1e-12


def test_a_single_task_has_nothing_to_forget():
    assert list(metrics.continual_scores(pd.DataFrame([[0.7]])).values()) == [0.7, 0, 0, 0]


def test_joint_training_has_a_last_row_but_no_history():
    matrix = pd.DataFrame([[0.5, 0.7]])
    assert (metrics.final_average(matrix), metrics.scenario_gap(matrix)) == pytest.approx((0.6, 0.2))
    with pytest.raises(ValueError, match="one row and one column for each task"):
        metrics.forgetting(matrix)
