"""From a network's candidate segments to the rows that a user reads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

import cv2
import numpy as np
import pandas as pd

from gridlib.actions.data.clips import Clip, truth_of
from gridlib.actions.data.streams import STREAMS

NOISE = 4  # grey levels by which compression and a sensor may alter a pixel of the whole frame's stream
MIN_BLANK = 2.0  # seconds. A shorter one is a fade, and a longer one a dead or covered camera
MARGIN = 1.0  # seconds that an action may reach into a frozen stretch
PAUSE = 0.9  # seconds. A change with no other so near is a keyframe's flicker, not movement


def joined(found: pd.DataFrame, labels: Sequence[str], threshold: float) -> pd.DataFrame:
    """For these labels, segments above the threshold that overlap become one, and weaker ones inside it go."""
    parts = [found[~found["label"].isin(labels)]]
    for _, rows in found[found["label"].isin(labels)].sort_values("start").groupby("label"):
        sure, weak = rows[rows["score"] >= threshold], rows[rows["score"] < threshold]
        stretch = (sure["start"] > sure["end"].cummax().shift()).cumsum()
        whole = sure.groupby(stretch).agg({"start": "min", "end": "max", "label": "first", "score": "max"})
        edges = whole[["start", "end"]].to_numpy().ravel()
        parts += [whole, weak[edges.searchsorted((weak["start"] + weak["end"]) / 2) % 2 == 0]]
    return pd.concat(parts, ignore_index=True)


def noting_changes(steps: Iterable[np.ndarray], changes: list[int]) -> Iterator[np.ndarray]:
    """Passes each step's streams on, and notes the steps at which the picture has changed since the last one noted."""
    noted = None
    for number, streams in enumerate(steps):
        picture = streams[STREAMS["whole colour"]]
        if noted is None:
            noted = picture
        elif cv2.norm(picture, noted, cv2.NORM_INF) > NOISE:
            noted = picture
            changes.append(number)
        yield streams


def is_blank(streams: np.ndarray) -> bool:
    """Whether a step's picture is one flat colour."""
    return np.ptp(streams[STREAMS["whole colour"]], (1, 2)).max() <= NOISE


def noting[T](
    steps: Iterable[T], is_unseen: Callable[[T], bool], rate: float, notes: list[str], why: str
) -> Iterator[T]:
    """Passes each step on, and notes each long stretch of them in which nothing can be seen."""
    done = 0
    for unseen, stretch in groupby(steps, is_unseen):
        start = done
        for step in stretch:
            done += 1
            yield step
        if unseen and (done - start) / rate >= MIN_BLANK:
            notes.append(f"{why} from {start / rate:.1f} to {done / rate:.1f} s")


def unfrozen(found: pd.DataFrame, changes: np.ndarray, still: Sequence[str] = ()) -> pd.DataFrame:
    """Segments without their frozen start and end, given the seconds at which the picture changes.

    One in which it never changes goes. Those of `still` behaviours stay as they are.
    """
    near = np.diff(changes, prepend=-np.inf, append=np.inf) < PAUSE
    times, moves = np.concatenate([[-np.inf], changes[near[:-1] | near[1:]], [np.inf]]), ~found["label"].isin(still)
    first, last = times[times.searchsorted(found["start"])], times[times.searchsorted(found["end"], "right") - 1]
    start, end = np.maximum(found["start"], first - MARGIN), np.minimum(found["end"], last + MARGIN)
    trimmed = found.assign(start=found["start"].mask(moves, start), end=found["end"].mask(moves, end))
    return trimmed[~moves | (first <= last)]


def still_behaviours(clips: Sequence[Clip]) -> set[str]:
    """Those, such as lying, of whose labelled time `unfrozen` would take away more than a tenth."""
    whole, moving = pd.Series(dtype=float), pd.Series(dtype=float)
    for clip in clips:
        truth, changes = truth_of([clip]), list[int]()
        deque(noting_changes(clip.streams, changes), maxlen=0)
        whole = whole.add(_seconds(truth), fill_value=0)
        moving = moving.add(_seconds(unfrozen(truth, np.divide(changes, clip.rate))), fill_value=0)
    return {label for label, seconds in whole.items() if moving.get(label, 0) < 0.9 * seconds}


def _seconds(rows: pd.DataFrame) -> pd.Series:
    return (rows["end"] - rows["start"]).astype(float).groupby(rows["label"]).sum()


def one_row_each(found: pd.DataFrame, min_score: float) -> pd.DataFrame:
    """One video's segments, with only the surest for each event. Those below `min_score` are left alone.

    A segment goes if it holds a surer one of its behaviour or they cover half of it, and else gives up what they cover.
    Another behaviour displaces it only at a tIoU over 0.5: a short action within a long one is an event of its own.
    """
    sure = found[found["score"] >= min_score].sort_values("score", ascending=False, ignore_index=True)
    starts, ends = (sure[edge].to_numpy(copy=True) for edge in ("start", "end"))
    labels, kept = pd.factorize(sure["label"])[0], np.zeros(len(sure), bool)
    for row, (start, end) in enumerate(zip(starts, ends)):
        near = np.flatnonzero(kept & (starts < end) & (ends > start))
        own, others = near[labels[near] == labels[row]], near[labels[near] != labels[row]]
        shared = np.minimum(ends[others], end) - np.maximum(starts[others], start)
        renamed = 2 * shared > np.maximum(ends[others], end) - np.minimum(starts[others], start)
        starts[row] = ends[own][starts[own] <= start].max(initial=start)
        ends[row] = starts[own][starts[own] > start].min(initial=end)
        holds_one = ((starts[own] > start) & (ends[own] < end)).any()
        kept[row] = not (renamed.any() or holds_one) and ends[row] - starts[row] > (end - start) / 2
    return pd.concat([sure.assign(start=starts, end=ends)[kept], found[found["score"] < min_score]], ignore_index=True)
