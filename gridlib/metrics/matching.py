"""Which detections are right. A segment is a box with one dimension, so one matcher serves both."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd

Thresholds = float | Sequence[float] | np.ndarray

PAIRS_AT_ONCE = 250_000  # bounds the memory of a crowded photo or a long video
IGNORE = "__ignore__"  # the label of an area in which nothing is scored, whatever its class


@dataclass(frozen=True)
class Geometry:
    """The columns that say where a detection is."""

    item: str
    lows: tuple[str, ...]
    highs: tuple[str, ...]

    def names(self, items: Iterable[object]) -> np.ndarray:
        """One spelling for each photo or video, whether it came as a Path or as text."""
        codes, distinct = pd.factorize(np.array(list(map(str, items)), dtype=object))
        spell = os.path.abspath if self.item == "file" else lambda name: PurePath(name).as_posix()
        return np.array([spell(name) for name in distinct], dtype=object)[codes]


BOXES = Geometry("file", ("xmin", "ymin"), ("xmax", "ymax"))
SEGMENTS = Geometry("video", ("start",), ("end",))


@dataclass(frozen=True)
class Matches:
    """Detections in falling order of score, and the ground truth that they have to find."""

    classes: pd.Index  # (classes,) sorted
    items: pd.Index  # (items,) the photos or videos of both tables
    row: np.ndarray  # (detections,) position in the predictions
    score: np.ndarray
    label: np.ndarray  # position in `classes`, or -1 for a label that the truth lacks
    item: np.ndarray  # position in `items`
    hit: np.ndarray  # (thresholds, detections)
    counted: np.ndarray  # as `hit`; False for those that only found a difficult object or an ignored area
    truth_label: np.ndarray  # (objects,) without the difficult ones
    truth_item: np.ndarray


def geometry_of(truth: pd.DataFrame) -> Geometry:
    """Whether the table holds boxes or segments, told by its columns."""
    return SEGMENTS if "start" in truth else BOXES


def match(predictions: pd.DataFrame, truth: pd.DataFrame, iou: Thresholds, geometry: Geometry) -> Matches:
    """In order of score, each detection takes the free object of its class and item that it overlaps most.

    Equal scores keep the order of their rows. A detection that takes none is not counted if it overlaps a difficult
    object by `iou`, or if that share of it lies in an ignored area, as with COCO's crowds.
    """
    thresholds = np.atleast_1d(np.asarray(iou, dtype=float))
    if thresholds.size == 0 or not ((thresholds > 0) & (thresholds <= 1)).all():
        raise ValueError(f"iou must be above 0 and at most 1, not {iou}")
    corners = [*geometry.lows, *geometry.highs]
    predictions = _checked(predictions, "predictions", ["label", "score", *corners], geometry)
    truth = _checked(truth, "truth", ["label", *corners], geometry)

    score = predictions["score"].to_numpy(dtype=float)
    row = np.argsort(-score, kind="stable")
    items, item, truth_item = _item_codes(predictions, truth, geometry)
    ignored = truth["label"].eq(IGNORE).to_numpy(bool)
    difficult = ignored | (truth["difficult"].eq(1).to_numpy(bool, na_value=False) if "difficult" in truth else False)
    classes = pd.Index(sorted(set(truth["label"][~difficult])), name="label")
    label, truth_label = (classes.astype(str).get_indexer(table["label"].astype(str)) for table in (predictions, truth))
    label, item = label[row], item[row]

    found, wanted = predictions[corners].to_numpy(dtype=float)[row].T, truth[corners].to_numpy(dtype=float).T
    detection, target, overlap = _overlapping_pairs(
        found, wanted, label * len(items) + item, truth_label * len(items) + truth_item, thresholds.min(), _iou
    )
    within, _, share = _overlapping_pairs(
        found, wanted[:, ignored], item, truth_item[ignored], thresholds.min(), _share_inside
    )
    hit = np.zeros((len(thresholds), len(row)), dtype=bool)
    excused = np.zeros_like(hit)
    for level, threshold in enumerate(thresholds):
        close = overlap >= threshold
        regular = close & ~difficult[target]
        hit[level, _take_in_turn(detection[regular], target[regular])] = True
        excused[level, detection[close & ~regular]] = True
        excused[level, within[share >= threshold]] = True
    return Matches(
        classes,
        items,
        row,
        score[row],
        label,
        item,
        hit,
        hit | ~excused,
        truth_label[~difficult],
        truth_item[~difficult],
    )


def warn_if_named_differently(predictions: pd.DataFrame, truth: pd.DataFrame) -> None:
    """Warn if the tables share no file or video, but seem to spell one in two ways: every score would be 0."""
    geometry = geometry_of(truth)
    if geometry.item in predictions and geometry.item in truth:
        names = [sorted(geometry.names(table[geometry.item].unique())) for table in (predictions, truth)]
        if set(names[0]).isdisjoint(names[1]):
            found, wanted = ({PurePath(name).stem: name for name in each} for each in names)
            if stem := min(found.keys() & wanted.keys(), default=None):
                message = f"no {geometry.item} is in both tables: is {found[stem]} meant to be {wanted[stem]}?"
                warnings.warn(message, stacklevel=3)


def _checked(table: pd.DataFrame, role: str, columns: list[str], geometry: Geometry) -> pd.DataFrame:
    if len(table) == 0:
        return pd.DataFrame(columns=[geometry.item, *columns])
    if missing := [column for column in columns if column not in table]:
        raise ValueError(
            f"{role}: no column {', '.join(missing)}; the columns are {', '.join(map(str, table.columns))}"
        )
    faults = {
        "no label": table["label"].isna().to_numpy(),
        "a number that is missing or infinite": ~np.isfinite(table[columns[1:]].to_numpy(dtype=float)).all(axis=1),
    }
    for low, high in zip(geometry.lows, geometry.highs):
        faults[f"{high} below {low}"] = table[high].to_numpy(dtype=float) < table[low].to_numpy(dtype=float)
    for fault, rows in faults.items():
        if rows.any():
            raise ValueError(f"{role}: row {table.index[rows][0]} has {fault}")
    return table


def _item_codes(
    predictions: pd.DataFrame, truth: pd.DataFrame, geometry: Geometry
) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """All photos or videos, and the position among them of each detection's and each object's."""
    column = geometry.item
    named = [geometry.names(table[column]) for table in (predictions, truth) if column in table]
    codes, items = pd.factorize(np.concatenate([np.empty(0, dtype=object), *named]))
    if len(named) < 2:
        if len(items) > 1 and len(predictions) and len(truth):
            lacking = "truth" if column in predictions else "predictions"
            raise ValueError(f"{lacking}: no column {column}, though the other table has several {column}s")
        if len(items) <= 1:
            return pd.Index(items if len(items) else [""]), np.zeros(len(predictions), int), np.zeros(len(truth), int)
    return pd.Index(items), codes[: len(predictions)], codes[len(predictions) :]


def _overlapping_pairs(
    found: np.ndarray,
    wanted: np.ndarray,
    found_group: np.ndarray,
    wanted_group: np.ndarray,
    least: float,
    measure: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The detections and objects of one group that overlap enough, and how much: by detection, then best first."""
    by_group = np.argsort(wanted_group, kind="stable")
    first, stop = (np.searchsorted(wanted_group[by_group], found_group, side) for side in ("left", "right"))
    count = stop - first
    cuts = np.searchsorted(count.cumsum(), np.arange(PAIRS_AT_ONCE, count.sum(), PAIRS_AT_ONCE))
    kept = []
    for batch in np.split(np.arange(len(count)), cuts):
        repeats = count[batch]
        detection = batch.repeat(repeats)
        target = by_group[np.arange(len(detection)) + (stop[batch] - repeats.cumsum()).repeat(repeats)]
        overlap = measure(found.take(detection, axis=1), wanted.take(target, axis=1))
        close = overlap >= least
        kept.append((detection[close], target[close], overlap[close]))
    detection, target, overlap = map(np.concatenate, zip(*kept))
    order = np.lexsort((-target, -overlap, detection))  # of equal overlaps the last object wins, as in COCO
    return detection[order], target[order], overlap[order]


def _iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Both are (2 x dimensions, pairs): the low corner, then the high one."""
    shared = _shared(first, second)
    return shared / np.maximum(_area(first) + _area(second) - shared, np.finfo(float).tiny)


def _share_inside(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _shared(first, second) / np.maximum(_area(first), np.finfo(float).tiny)


def _shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    (low, high), (other_low, other_high) = np.split(first, 2), np.split(second, 2)
    return (np.minimum(high, other_high) - np.maximum(low, other_low)).clip(min=0).prod(axis=0)


def _area(corners: np.ndarray) -> np.ndarray:
    low, high = np.split(corners, 2)
    return (high - low).prod(axis=0)


def _take_in_turn(detection: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The detections that get an object, given their choices as `_overlapping_pairs` orders them.

    The result of a loop over the detections, in a few rounds: a detection's best remaining choice is settled as soon as
    no detection ahead of it could still take that object.
    """
    winners = [detection[:0]]
    while len(detection):
        is_best_choice = np.diff(detection, prepend=-1) > 0
        first_in_line = np.unique(target, return_index=True)[1]
        settled = first_in_line[is_best_choice[first_in_line]]
        winners.append(detection[settled])
        still_open = ~np.isin(detection, detection[settled]) & ~np.isin(target, target[settled])
        detection, target = detection[still_open], target[still_open]
    return np.concatenate(winners)
