"""From a track's chances to its events: each behaviour's stretches around its peaks, one row each."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from gridlib.actions.base.segments import MIN_SCORE
from gridlib.actions.own_data.crew.descriptions import STIR, Track
from gridlib.actions.own_data.crew.footage import RATE
from gridlib.actions.own_data.crew.tracks import overlaps
from gridlib.actions.own_data.events import one_row_each, unfrozen
from gridlib.io.boxes import CORNERS

COLUMNS = {"start": float, "end": float, "label": str, "score": float, "track": int} | dict.fromkeys(CORNERS, float)
SMOOTHING, MIN_PRESENT = 7, 3  # steps


def stretches(chances: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """First step, stop and mean chance. A stretch reaches from its peak as far as the chance stays above half of it.

    A lesser peak whose stretch would run into a higher one's is only that one's flank.
    """
    smooth, taken = median_filter(chances, SMOOTHING, mode="nearest"), np.zeros(len(chances), bool)
    for peak in np.argsort(-smooth, kind="stable")[: (smooth >= MIN_SCORE).sum()]:
        if taken[peak]:
            continue
        ends = np.flatnonzero(np.pad((smooth < smooth[peak] / 2) | taken, 1, constant_values=True)) - 1
        before, stop = ends[ends.searchsorted(peak) - 1 :][:2]
        if not taken[max(0, before) : stop + 1].any():
            yield before + 1, stop, float(chances[before + 1 : stop].mean())
        taken[before + 1 : stop] = True


def events(track: Track, chances: np.ndarray, classes: Sequence[str], still: Collection[str]) -> pd.DataFrame:
    """A row a candidate, with the person's box halfway through it. Only `still` behaviours need no movement."""
    rows = []
    for label, own in zip(classes, chances.T):
        for first, stop, score in stretches(own):
            there = first + np.flatnonzero(track.present[first:stop])
            if len(there) >= MIN_PRESENT:
                start, end = (track.first + first) / RATE, (track.first + stop) / RATE
                box = track.boxes[there[np.abs(there - (first + stop - 1) / 2).argmin()]]
                rows.append((start, end, label, score, track.number, *box))
    return unfrozen(pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS), _movements(track), list(still))


def _movements(track: Track) -> np.ndarray:
    """The seconds at which the person moves or, in the margins, something near them."""
    near, around = track.steps[:, STIR].T > 0
    return track.times[np.where(track.present, near, around)]


def found_in(tracks: Iterable[pd.DataFrame], min_score: float) -> pd.DataFrame:
    """One video's rows, from those of its tracks. An event keeps its surest row, also if two tracks are on one person.

    Rows below `min_score` are left alone.
    """
    parts = [one_row_each(own, min_score) for own in tracks if len(own)]
    if not parts:
        return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
    rows = pd.concat(parts).sort_values("score", ascending=False, ignore_index=True)
    starts, ends, labels, boxes = (rows[column].to_numpy() for column in ("start", "end", "label", CORNERS))
    kept = (rows["score"] < min_score).to_numpy(copy=True)
    for row in np.flatnonzero(~kept):
        shared = np.minimum(ends[:row], ends[row]) - np.maximum(starts[:row], starts[row])
        same = np.flatnonzero(kept[:row] & (2 * shared > ends[row] - starts[row]))
        kept[row] = not (overlaps(boxes[row, None], boxes[same[labels[same] == labels[row]]]) > 0.5).any()
    return rows[kept]


def rejoined(rows: pd.DataFrame) -> pd.DataFrame:
    """An event that runs across two pieces of a long track becomes one row again, with the surer piece's box."""
    rows = rows.sort_values(["track", "label", "start"], ignore_index=True)
    before = rows.groupby(["track", "label"])["end"].shift()
    event = rows.groupby((~np.isclose(rows["start"], before, rtol=0, atol=1e-6)).cumsum())
    return rows.loc[event["score"].idxmax()].assign(start=event["start"].min().array, end=event["end"].max().array)
