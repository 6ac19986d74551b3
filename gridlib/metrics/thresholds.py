"""What a threshold on the score costs: boxes or segments missed, and alarms raised for nothing."""

import math
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from gridlib.metrics.average_precision import class_ap
from gridlib.metrics.matching import Thresholds, geometry_of, match

UNINFORMED = 0.3  # with nothing found rightly, there is nothing to choose a threshold by


def best_threshold(found: pd.DataFrame, truth: pd.DataFrame, iou: float = 0.5) -> float:
    """The cut with the best F1, halfway between the last score that it keeps and the first that it drops."""
    matches = match(found, truth, iou, geometry_of(truth))
    hit, scores = matches.hit[0, matches.counted[0]], matches.score[matches.counted[0]]
    if not hit.any():
        return UNINFORMED
    last = (hit.cumsum() / (np.arange(len(hit)) + 1 + len(matches.truth_label))).argmax()
    return float(np.append(scores, 0)[last : last + 2].mean())


def alarms(
    found: pd.DataFrame, truth: pd.DataFrame, items: Iterable[object], threshold: float, iou: float = 0.5
) -> dict[str, float]:
    """Three shares: of the truth, what is `missed`; of what is raised, the `wrong`; and `false alarms`, which are those
    of the photos or videos in `items` with nothing to find that have something raised.
    """
    geometry, raised = geometry_of(truth), found[found["score"] >= threshold]
    matches = match(raised, truth, iou, geometry)
    hit = matches.hit[0, matches.counted[0]]
    clean = set(geometry.names(items)) - set(geometry.names(truth[geometry.item]))
    return {
        "missed": 1 - hit.sum() / len(matches.truth_label) if len(matches.truth_label) else math.nan,
        "wrong": 1 - hit.mean() if len(hit) else 0.0,
        "false alarms": len(clean & set(geometry.names(raised[geometry.item]))) / len(clean) if clean else math.nan,
    }


def report(
    found: pd.DataFrame, truth: pd.DataFrame, items: Iterable[object], threshold: float, ious: dict[str, Thresholds]
) -> pd.DataFrame:
    """For each class and for all: how many there are to find, a column of AP for each of `ious`, and the `alarms`."""
    geometry, classes = geometry_of(truth), sorted({*found["label"], *truth["label"]})
    clean, rows = set(geometry.names(items)) - set(geometry.names(truth[geometry.item])), {}
    match(found, truth, 0.5, geometry)  # warns if the two tables spell their files differently
    for name, labels in [*((label, [label]) for label in classes), ("all classes", classes)]:
        own, wanted = (table[table["label"].isin(labels)] for table in (found, truth))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # a part of them may well share no file
            matched = {column: match(own, wanted, iou, geometry) for column, iou in ious.items()}
            errors = alarms(own, wanted, clean, threshold)
        scores = {column: class_ap(matches).mean() for column, matches in matched.items()}
        count = len(next(iter(matched.values())).truth_label)
        rows[name] = {"to find": count} | scores | errors
    return pd.DataFrame.from_dict(rows, "index")
