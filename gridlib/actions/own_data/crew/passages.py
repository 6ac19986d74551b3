"""What isas-crew learns from, and keeps for `update`: passages of labelled video, with their tracks and no pixels."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, zip_longest

import numpy as np
import pandas as pd

from gridlib.actions.own_data.crew.descriptions import Track
from gridlib.actions.own_data.crew.footage import RATE
from gridlib.metrics.overlaps import shared
from gridlib.predictors.packing import UNSAVED

SECONDS = 120  # of a passage, unless an action runs on past that
MAX_KEPT = 60_000  # steps of tracks in a model file: 80 minutes of one person, in 70 MB


@dataclass(frozen=True, eq=False)
class Passage:
    """A short video, or a part of a long one. `segments` (K, 3) has each action's start, end and class."""

    video: str  # its digest
    recording: str  # passages of one subject or recording share this, and are held out together
    segments: np.ndarray
    tracks: list[Track]
    is_idle: bool = False  # whether the whole video has no action

    def truth(self, classes: Sequence[str]) -> pd.DataFrame:
        """A row an action."""
        rows = [(start, end, classes[int(label)]) for start, end, label in self.segments]
        return pd.DataFrame(rows, columns=["start", "end", "label"]).astype({"start": float, "end": float})

    def candidates(self) -> np.ndarray:
        """(segments, tracks): whether each person is there during each action."""
        there = [[track.during(start, end).any() for track in self.tracks] for start, end, _ in self.segments]
        return np.reshape(there, (len(self.segments), len(self.tracks))).astype(bool)


@dataclass(frozen=True)
class CrewTask:
    """One folder that was taught."""

    behaviours: list[str]  # those that its table names
    roles: dict[str, bool]  # for each video's digest, whether it is never trained on
    passages: list[Passage]
    name: str = field(default="", metadata=UNSAVED)  # the folder's, which may be a secret


def passages(whole: Passage, seconds: float) -> Iterator[Passage]:
    """A video of this length, cut between its actions."""
    cuts = [0.0]
    while (cut := cuts[-1] + SECONDS) < seconds - SECONDS / 2:
        for start, end, _ in whole.segments[whole.segments[:, 0].argsort()]:
            cut = end if start < cut < end < cuts[-1] + 2 * SECONDS else cut
        cuts.append(cut)
    for start, end in pairwise([*cuts, np.inf]):
        segments = whole.segments[(whole.segments[:, 0] < end) & (whole.segments[:, 1] > start)]
        segments[:, :2] = segments[:, :2].clip(start, end)
        parts = ((track, np.flatnonzero((track.times >= start) & (track.times < end))) for track in whole.tracks)
        tracks = [
            Track(track.number, track.first + int(own[0]), track.boxes[own], track.steps[own])
            for track, own in parts
            if track.present[own].any()
        ]
        yield replace(whole, segments=segments, tracks=tracks, is_idle=not len(whole.segments))


def trimmed(tasks: Sequence[CrewTask]) -> list[CrewTask]:
    """So that the model's file stays bounded. Small tasks keep all, and large ones some of every behaviour."""
    room, kept = MAX_KEPT, list(tasks)
    for turn, number in enumerate(sorted(range(len(tasks)), key=lambda at: _steps(tasks[at].passages))):
        if _steps(tasks[number].passages) > (share := room // (len(tasks) - turn)):
            kept[number] = replace(tasks[number], passages=_spread(tasks[number].passages, share))
        room -= _steps(kept[number].passages)
    return kept


def relabelled(segments: np.ndarray, earlier: Iterable[Passage], named: Collection[int]) -> np.ndarray:
    """A video's new segments, with those earlier ones of which the new table neither names the class nor the time."""
    old = np.vstack([segments[:0], *(passage.segments for passage in earlier)])
    common = shared(old[:, :2], segments[:, :2])
    spanned = np.maximum(old[:, None, 1], segments[:, 1]) - np.minimum(old[:, None, 0], segments[:, 0])
    return np.vstack([segments, old[~np.isin(old[:, 2], list(named)) & (2 * common <= spanned).all(1)]])


def _spread(every: list[Passage], room: int) -> list[Passage]:
    by_class: dict[float, list[Passage]] = {}
    for index in np.random.default_rng(0).permutation(len(every)):
        for label in set(every[index].segments[:, 2]) or {-1}:
            by_class.setdefault(label, []).append(every[index])
    kept: dict[Passage, None] = {}
    for turn in zip_longest(*by_class.values()):
        new = dict.fromkeys(passage for passage in turn if passage and passage not in kept)
        if (room := room - _steps(new)) < 0 and kept:
            break
        kept |= new
    return list(kept)


def _steps(every: Iterable[Passage]) -> int:
    """A passage with nobody in it counts as a second, so that their number is bounded too."""
    return sum(round(RATE) + sum(len(track.steps) for track in passage.tracks) for passage in every)
