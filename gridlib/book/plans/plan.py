"""What a plan is made of."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gridlib.metrics import Interval
from gridlib.training import Run

Facts = Mapping[str, object]  # columns of a recorded row, and their values
Measurement = tuple[dict[str, Interval | float], list[Run]]


def budget_check(metric: str, full: float, half: float) -> dict[str, float]:
    """A `metric` on the validation data, at the full budget and at half, under the names that the rule reads."""
    return {f"validation {metric}": full, f"validation {metric} at half the steps": half}


class Job(NamedTuple):
    """One method in one replicate. `measure` tunes, trains and scores it."""

    tier: int  # lower tiers run first
    dataset: str
    replicate: int
    method: str
    facts: Facts
    measure: Callable[[], Measurement]


@dataclass(frozen=True)
class Claim:
    """The paper says that the rows `better` score above the rows `worse`, by `printed` points (NaN: in words only)."""

    text: str
    printed: float
    better: Facts  # several values, as a tuple, mean the average of those rows
    worse: Facts
    shared: tuple[str, ...] = ()  # facts in which the two rows of a replicate agree
    margin: float = 0.0  # points added to the effect, for a claim that something gains less than that
    metric: str = "mAP"

    @property
    def size(self) -> float:
        """The effect to rule out: the printed one, or one point."""
        return 1.0 if math.isnan(self.printed) else self.printed
