import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gridlib import actions
from gridlib.actions.experiments import trials


@pytest.mark.parametrize("times", [10, 0])
def test_the_rate_is_tuned_on_each_task_alone_and_the_weight_on_all_in_order_down_to_zero(times, monkeypatch):
    settings, seen = actions.profile_settings(), set()
    rate, weight = settings.schedule.rate / 4, settings.ewc_weight * times

    def trial(method, splits, settings, watched):
        seen.add((method[1].__name__, *splits.test.values()))
        miss = abs(math.log(settings.schedule.rate / rate)) + min(abs(settings.ewc_weight - weight), 1)
        return SimpleNamespace(score=lambda: -miss)

    monkeypatch.setattr(trials, "trial", trial)
    parts = ({task: f"{task} {split}" for task in ("sun", "rain")} for split in ("train", "validation", "test"))
    chosen = actions.tuned(actions.METHODS["EWC"], actions.TaskSplits(*parts, None), settings, "reversed")
    assert (chosen.schedule.rate, chosen.ewc_weight) == pytest.approx((rate, weight))
    alone = {("FineTune", "sun validation"), ("FineTune", "rain validation")}
    assert seen == alone | {("EWC", "rain validation", "sun validation")}


def test_a_lead_is_the_difference_of_two_means_over_scenarios():
    scenarios = {"a": "sun", "b": "sun", "c": "sun", "d": "rain"}
    clips = [actions.Clip(name, np.zeros((9, 1)), 1, np.array([[1.0, 5, 0]]), ("climb",)) for name in scenarios]
    videos = pd.DataFrame({"scenario": scenarios, "subject": {name: name for name in scenarios}})
    splits, truth = actions.TaskSplits({}, {}, {"sun": clips[:3], "rain": clips[3:]}, videos), actions.truth_of(clips)
    perfect, dry = actions.Trial(None, [], splits), actions.Trial(None, [], splits)
    vars(perfect)["found"], vars(dry)["found"] = truth.assign(score=1.0), truth[:3].assign(score=1.0)
    assert (perfect.score(), dry.score(), perfect.map(minus=dry).mean) == pytest.approx((1, 0.5, 0.5))
