"""Which videos a recognizer is not taught, so that they can set its threshold and show what it forgets."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gridlib.actions.data.clips import Clip
from gridlib.actions.own_data.copies import copies, signatures, within
from gridlib.actions.own_data.exemplars import exemplars
from gridlib.actions.own_data.labelled import IDLE
from gridlib.actions.own_data.tasks import MAX_HELD_OUT, Task
from gridlib.io import InputError, Videos
from gridlib.io.problems import warn_about
from gridlib.training.holdout import hold_out


def digest(file: Path) -> str:
    """Knows a video again under another name, without reading hours of it."""
    with file.open("rb") as stream:
        return hashlib.sha256(stream.read(2**20) + str(file.stat().st_size).encode()).hexdigest()[:16]


def known_roles(tasks: Sequence[Any]) -> dict[str, bool]:
    """For the digest of each video in these tasks, whether it is held out."""
    return {key: held for task in tasks for key, held in task.roles.items()}


def recordings(videos: Videos) -> tuple[pd.Series, str]:
    """For each video, the group that it is held out with; and whether those are subjects, recordings or videos.

    Names that differ only in their behaviour and their last number, as `walk/gate_3_1` and `run/gate_3_7` do, are one
    recording, unless that leaves a behaviour in one recording alone.
    """
    table = videos.videos.set_index("video", drop=False)
    if "subject" in table and table["subject"].nunique() > 1:
        return table["subject"], "subjects"
    labels = "|".join(map(re.escape, sorted([*videos.classes, *IDLE], key=len, reverse=True)))
    stems = [re.sub(labels, "", name.rpartition(".")[0] or name, flags=re.IGNORECASE) for name in table["video"]]
    groups = pd.Series([re.sub(r"\d+(\D*)$", r"\1", stem) for stem in stems], table.index)

    def spread(groups: pd.Series) -> pd.Series:
        return videos.segments["video"].map(groups).groupby(videos.segments["label"]).nunique().clip(upper=2)

    if 1 < groups.nunique() < len(groups) and spread(groups).equals(spread(table["video"])):
        return groups, "recordings"
    return table["video"], "videos"


def with_copies(groups: pd.Series, videos: Videos) -> pd.Series:
    """The videos' groups, of which any that share footage have become one."""
    own, numbers = signatures(videos.videos["file"]), groups.factorize()[0]
    digests = videos.videos["file"].map(digest).factorize()[0]  # a signature cannot tell a video in which nothing moves
    first, second = (within(own, own) | (digests[:, None] == digests)).nonzero()
    links = coo_array((np.ones(len(first)), (numbers[first], numbers[second])), (len(own), len(own)))
    return pd.Series(connected_components(links, directed=False)[1][numbers], groups.index)


def assign_roles(videos: Videos, tasks: Sequence[Task], taught: Sequence[np.ndarray], seed: int) -> pd.DataFrame:
    """Each video's `digest`, and whether it is `held` out. An earlier task's choice stands, and then the table's own.

    Otherwise a few videos are drawn, or whole subjects or recordings if there are more than five, each with its copies.
    None is drawn that repeats footage whose signature is among the `taught`.
    """
    table, earlier = videos.videos.set_index("video", drop=False), known_roles(tasks)
    digests = table["file"].map(digest)
    new = table[~digests.isin(list(earlier))]
    if "split" in new and (new["split"] == "validation").any():
        held = new.index[new["split"] == "validation"]
    else:
        unseen = videos.where(video=new.index[~copies(signatures(new["file"]), taught).any(1)])
        groups = recordings(videos)[0][unseen.videos["video"]]
        groups = with_copies(groups if groups.nunique() > 5 else groups.index.to_series(), unseen)
        held = hold_out(groups, unseen.segments.set_index("video")["label"], MAX_HELD_OUT, seed)
    return digests.to_frame("digest").assign(held=[earlier.get(key, video in held) for video, key in digests.items()])


def split(clips: list[Clip], held: pd.Series, window: int) -> tuple[list[Clip], list[Clip]]:
    """The videos to train on, and exemplars of the others."""
    taught, tested = ([clip for clip in clips if held[clip.video] == wanted] for wanted in (False, True))
    if not taught or not any(len(clip.segments) for clip in tested):
        warn_about("Too few videos to hold out an action, so the threshold and the report are optimistic", held.index)
        taught = tested = clips
    return taught, exemplars(tested, MAX_HELD_OUT, 2 * window)


def untaught(videos: Videos, tasks: Sequence[Any], taught: Sequence[np.ndarray]) -> tuple[Videos, list[str]]:
    """The videos that the tasks did not train on, by digest or signature, and the others' files, with a warning."""
    roles, table = known_roles(tasks), videos.videos
    fresh = table["file"].map(lambda file: roles.get(digest(file), True))
    if taught:
        fresh.loc[fresh] = ~copies(signatures(table["file"][fresh]), taught).any(1)
    if not fresh.any():
        raise InputError("The model was taught every one of these videos, so a score would say nothing; give it others")
    left_out = list(map(str, table["file"][~fresh]))
    warn_about("Videos left out of the score because the model was taught them or copies of them", left_out)
    return videos.where(video=table["video"][fresh]), left_out
