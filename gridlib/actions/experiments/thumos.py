"""Table 4's protocol: THUMOS-14, from the I3D features that ActionFormer and OpenTAD distribute."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gridlib import metrics
from gridlib.actions.base.network import ActionNetwork
from gridlib.actions.base.segments import TIOUS, localize
from gridlib.actions.data.clips import Clip, truth_of
from gridlib.io import InputError
from gridlib.io.folders import files_under
from gridlib.io.public.thumos import thumos14_labels, thumos14_rates

FRAMES_A_STEP, FRAMES_A_CLIP = 4, 16


def load_thumos(features: str | Path, labels: str | Path | None = None) -> tuple[list[Clip], list[Clip]]:
    """Training and test clips, told apart by the videos' names, since the label files disagree on "validation"."""
    table, rates = thumos14_labels(labels), thumos14_rates(labels)
    files, classes = {file.stem: file for file in files_under(features, {".npy"})}, tuple(sorted(set(table["label"])))
    if missing := sorted(set(table["video"]) - set(files)):
        raise InputError(*(f"{features}: has no {video}.npy" for video in missing))
    clips = []
    for video, rows in table.groupby("video"):
        segments = np.column_stack([rows[["start", "end"]], rows["label"].map(classes.index)])
        rate = rates[str(video)]
        clips.append(
            Clip(str(video), files[str(video)], rate / FRAMES_A_STEP, segments, classes, FRAMES_A_CLIP / 2 / rate)
        )
    if wrong := [clip for clip in clips if clip.steps.ndim != 2 or clip.steps.shape[1] != clips[0].steps.shape[-1]]:
        raise InputError(*(f"{clip.source}: has shape {clip.steps.shape}; expected steps x channels" for clip in wrong))
    return [one_name_each(clip) for clip in clips if "test" not in clip.video], [c for c in clips if "test" in c.video]


def one_name_each(clip: Clip) -> Clip:
    """A cliff dive is listed as Diving too. A step has one class, so it trains as CliffDiving and is scored as both."""
    names = np.array(clip.classes)[clip.segments[:, 2].astype(int)]
    middles, cliffs = clip.segments[:, :2].mean(1, keepdims=True), clip.segments[names == "CliffDiving"]
    twice = (names == "Diving") & ((middles > cliffs[:, 0]) & (middles < cliffs[:, 1])).any(1)
    return replace(clip, segments=clip.segments[~twice])


def thumos_scores(network: ActionNetwork, clips: list[Clip]) -> dict[str, float]:
    """mAP at table 4's three thresholds, their mean, and the mean over the benchmark's usual five."""
    found = localize(network, clips)
    found = pd.concat([found, found[found["label"] == "CliffDiving"].assign(label="Diving")])
    at = {tiou: metrics.segment_map(found, truth_of(clips), tiou) for tiou in TIOUS}
    printed = {f"mAP at {tiou}": at[tiou] for tiou in (0.3, 0.5, 0.7)}
    return printed | {"mean of the three": sum(printed.values()) / 3, "mean of the usual five": sum(at.values()) / 5}
