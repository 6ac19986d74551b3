"""One detector, trained and scored the way that every other is."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from gridlib import metrics
from gridlib.change.base.detector import Detector, detect, trained
from gridlib.change.base.settings import Settings
from gridlib.change.data.pairs import PairSet, load_pairs
from gridlib.io import Pairs
from gridlib.training import stored, trials
from gridlib.training.trials import Splits, best_value

NOTHING_LEARNT = 0.02  # scores below this tie, and the lowest rate wins
TUNING_SHARE = 0.3  # of the steps, for each rate
RATIO, MIN_GAIN = 3, 0.02  # a short run flatters a high rate, so each step up the grid must gain this much mAP

SIZES = {  # slim, and at the paper's scale
    "YOLOX": ("quarter width", "m"),
    "RT-DETR": ("slim", "L"),
    "YOLOv8": ("n", "m"),
    "YOLOv10": ("n", "m"),
    "Gold-YOLO": ("slim", "m"),
    "Faster R-CNN": ("ResNet-10", "ResNet-50"),
    "CAG": ("slim", "full"),
    "cag": ("ours", "ours"),
}


def load_splits(pairs: Pairs, size: int) -> Splits[PairSet]:
    """Register and resize to `size` pixels the pairs whose `split` is train, validation and test."""
    names = "train", "validation", "test"
    return Splits(*(load_pairs(pairs.where(split=name), size, pairs.classes) for name in names))


def facts(name: str, settings: Settings, switch: str = "", choice: object = "") -> dict[str, object]:
    """The columns that name a detector in a table of results: its size, and whatever was switched to which choice."""
    size = SIZES.get(name.rpartition("-")[0], ("slim", "full"))[settings.scale == "paper"]
    return {"size": size, "switch": switch, "choice": choice}


@dataclass(frozen=True)
class Trial(trials.Trial[Detector, PairSet]):
    """A trained detector, and its scores on the test pairs."""

    @cached_property
    def found(self) -> pd.DataFrame:
        """Every candidate box, as `detect` gives them."""
        return stored(detect, self.model, self.splits.test)

    def score(self, iou: float | tuple[float, ...] = 0.5) -> float:
        return metrics.box_map(self.found, self.splits.test.truth, iou)

    def map(self, iou: float = 0.5, minus: Trial | None = None) -> metrics.Interval:
        """Test mAP, or its lead over another trial on the same draws of locations."""
        test, other = self.splits.test, None if minus is None else minus.found
        return metrics.map_interval(self.found, test.truth, iou, test.locations, "locations", minus=other)

    @cached_property
    def threshold(self) -> float:
        """The score from which boxes do best on the validation pairs."""
        return metrics.best_threshold(self.on_validation().found, self.splits.validation.truth)

    def alarms(self) -> dict[str, float]:
        """On the test pairs, at that `threshold`."""
        return metrics.alarms(self.found, self.splits.test.truth, self.splits.test.files, self.threshold)


def trial(
    method: type[Detector], splits: Splits[PairSet], settings: Settings, seed: int = 0, watched: bool = False
) -> Trial:
    """Train the detector `method` on the training pairs, or fetch that training from the run store.

    If `watched`, it is also scored on the validation pairs halfway through.
    """
    detector, run = trained(method, splits.train, settings, seed, splits.validation if watched else None)
    return Trial(detector, [run], splits)


def tuned(method: type[Detector], splits: Splits[PairSet], settings: Settings) -> Settings:
    """The `settings` with the learning rate that does best on the validation pairs, in short runs of the "-d" form."""
    if not method.tunable:
        return settings
    steps = settings.schedule.steps or settings.schedule.epochs * len(splits.train) // settings.batch_size
    short = replace(settings, fusion="d").scheduled(steps=max(1, round(TUNING_SHARE * steps)))

    def score(rate: float) -> float:
        found = trial(method, splits.on_validation(), short.scheduled(rate=rate)).score((0.33, 0.5))
        return found - MIN_GAIN * max(0, math.log(rate / short.schedule.rate, RATIO)) if found > NOTHING_LEARNT else 0

    return settings.scheduled(rate=best_value(score, settings.schedule.rate, RATIO))
