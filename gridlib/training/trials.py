"""What the three parts' experiments share: data in three splits, a trained method on it, and tuning."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

from gridlib.training.store import Run

MAX_WIDENINGS = 8


@dataclass(frozen=True)
class Splits[Data]:
    """Data to train on, to make choices on, and to report on. No class, location or person is in two of them."""

    train: Data
    validation: Data
    test: Data

    @property
    def base(self) -> Data:
        """Few-shot learning's word for the training classes."""
        return self.train

    def on_validation(self) -> Self:
        """The same, but scored on the validation data, so that a choice never sees the test data."""
        return replace(self, test=self.validation)


@dataclass(frozen=True)
class Trial[Model, Data](ABC):
    """A trained `model`, the `runs` that trained it, and the `splits` whose test data scores it."""

    model: Model
    runs: list[Run]
    splits: Splits[Data]

    @abstractmethod
    def score(self) -> float:
        """The part's main figure, accuracy or mAP, as a fraction."""

    def on_validation(self) -> Self:
        """The same model, scored on the validation data."""
        return replace(self, splits=self.splits.on_validation())


def best_value(score: Callable[[float], float], start: float, ratio: float) -> float:
    """The value with the best score, on a grid around `start` that widens until its best point lies inside.

    Neighbours on the grid differ by `ratio`. A value at which training diverges loses. Of equal scores the lowest wins.

    >>> best_value(lambda rate: -abs(rate - 60), start=1, ratio=4)
    64
    """

    @cache
    def at(place: int) -> float:
        try:
            return score(start * ratio**place)
        except FloatingPointError:
            return -math.inf

    best = max((-1, 0, 1), key=at)
    outward = best
    if outward and at(best) > at(0):
        while at(best + outward) > at(best):
            best += outward
            if abs(best) > MAX_WIDENINGS:
                raise ValueError(f"The score still rises at {start * ratio**best:g}, far from {start:g}: start nearer")
    return start * ratio**best
