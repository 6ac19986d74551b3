import numpy as np
import pytest
from scipy import stats

from gridlib.metrics import Interval, interval, paired_interval


@pytest.mark.parametrize("count", [2, 3, 600])
def test_agrees_with_scipy(count):
    first, second = np.random.default_rng(count).random((2, count))
    alone, paired = interval(first), paired_interval(first, second, "seeds")
    assert (alone.low, alone.high) == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())
    assert (paired.low, paired.high) == pytest.approx(stats.ttest_rel(first, second).confidence_interval())


def test_covers_the_true_mean_95_times_in_100():
    results = [interval(values) for values in np.random.default_rng(0).normal(0.6, 0.1, (2000, 3))]
    assert np.mean([result.low < 0.6 < result.high for result in results]) == pytest.approx(0.95, abs=0.015)


def test_says_what_it_is_over():
    assert str(Interval(0.612, 0.604, 0.62, 600, "episodes")) == "61.2 ± 0.8 (95%, 600 episodes)"
    assert str(Interval(0.9, 0.8, 0.95, 9, "subjects")) == "90.0 [80.0, 95.0] (95%, 9 subjects)"
    assert str(interval([0.5], over="seeds")) == "50.0 (no interval: 1 seed)"


def test_unusable_values_are_explained():
    for values in ([], [0.5, np.nan], [[0.5, 0.6]]):
        with pytest.raises(ValueError, match="finite values"):
            interval(values)
    with pytest.raises(ValueError, match="the same seeds"):
        paired_interval([0.5, 0.6], [0.5], "seeds")
