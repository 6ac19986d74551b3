import math
from types import SimpleNamespace

import pandas as pd
import pytest

from gridlib import change
from gridlib.change.experiments import trials


def test_the_rate_with_the_best_validation_score_wins(monkeypatch):
    settings, seen = change.profile_settings(), set()

    def trial(method, splits, settings):
        seen.add(splits.test)
        return SimpleNamespace(score=lambda iou: 0.9 - 0.1 * abs(math.log(settings.schedule.rate / 0.07)))

    monkeypatch.setattr(trials, "trial", trial)
    chosen = change.tuned(change.CAGNet, change.Splits("train", "validation", "test"), settings)
    assert chosen == settings.scheduled(rate=settings.schedule.rate * 27) and seen == {"validation"}


def test_a_lead_is_the_difference_of_two_maps_over_the_same_locations():
    files = [f"{number}.png" for number in range(4)]
    truth = pd.DataFrame({"file": files, "label": "rust", "xmin": 0, "ymin": 0, "xmax": 9, "ymax": 9})
    splits = change.Splits(None, None, SimpleNamespace(truth=truth, locations=pd.Series(range(4), files)))
    perfect, partial = change.Trial(None, [], splits), change.Trial(None, [], splits)
    vars(perfect)["found"], vars(partial)["found"] = truth.assign(score=1.0), truth[:3].assign(score=1.0)
    assert (perfect.score(), partial.map().mean) == (1, 0.75)
    assert perfect.map(minus=partial).mean == pytest.approx(0.25) == -partial.map(minus=perfect).mean
    assert (partial.map(minus=partial).low, partial.map(minus=partial).high) == (0, 0)
