"""A video, read once into the run store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from gridlib.actions.data import pretrained, thermal
from gridlib.actions.data.features import Overlay, read_pretrained_steps, read_steps
from gridlib.actions.data.sampling import Sampling
from gridlib.io import Videos
from gridlib.training import stored_folder
from gridlib.training.parallel import in_threads
from gridlib.training.store import open_rows, write_rows

MAX_OPEN_FILES = 64  # macOS lets a process hold 256


@dataclass(frozen=True, eq=False)
class Clip:
    """One video's steps and its labelled actions.

    Attributes:
        video: its name in tables.
        source: a folder of the run store, a .npy file of features (T, C), or the array (T, 10, side, side) of bytes.
        rate: steps a second.
        segments: (K, 3), a row an action: start and end in seconds, and an index into `classes`.
        classes: the names of all behaviours, also of those that this video lacks.
        origin: the first step's time, in seconds.
    """

    video: str
    source: Path | np.ndarray
    rate: float
    segments: np.ndarray
    classes: tuple[str, ...]
    origin: float = 0.0

    @property
    def steps(self) -> np.ndarray:
        """Records of `streams` (10, side, side) and the operator's `box`, mapped from disk."""
        if isinstance(self.source, np.ndarray):
            return self.source
        return np.load(self.source, mmap_mode="r") if self.source.suffix == ".npy" else _opened(self.source)

    @property
    def streams(self) -> np.ndarray:
        """(T, C, H, W): bytes of colour and flow, or features as floats."""
        steps = self.steps
        return steps["streams"] if steps.dtype.names else steps[:, :, None, None] if steps.ndim == 2 else steps

    def exemplar(self, first: int, last: int) -> Clip:
        """A copy of those steps, with the actions that reach into them. It has no name, since model files hold it."""
        start, end = (self.origin + step / self.rate for step in (first, last))
        segments = self.segments[(self.segments[:, 1] > start) & (self.segments[:, 0] < end)]
        segments[:, :2] = segments[:, :2].clip(start, end)
        steps = np.array(self.streams[first:last])
        return replace(self, video="", source=steps, segments=segments, origin=start)


@lru_cache(MAX_OPEN_FILES)
def _opened(folder: Path) -> np.ndarray:
    return np.asarray(open_rows(folder))


def load_clips(
    videos: Videos,
    sampling: Sampling,
    classes: Sequence[str] | None = None,
    overlay: Overlay | None = None,
    every: int = 1,
) -> list[Clip]:
    """Read each video into the run store, once, and give a `Clip` a video.

    Args:
        videos: what `io.read_videos` gives, or a part of it.
        sampling: the rate, the size and the route to features.
        classes: the whole set's, so that every split numbers them alike. By default, those of `videos`.
        overlay: is drawn on each frame, by the video's scenario.
        every: for slow actions, one step of this many is kept. Its flow still spans one step.
    """
    names = tuple(classes or videos.classes)
    rows = segment_rows(videos, names)
    read = read_pretrained_steps if sampling.person_detector or sampling.imagenet else read_steps
    if sampling.person_detector:  # each thread would miss the cache at once, and load a copy of its own
        pretrained.person_detector(sampling.person_detector)
    if sampling.imagenet:
        pretrained.imagenet_networks(sampling.imagenet)

    def load(row: pd.Series) -> Clip:
        drawn = (overlay, row["scenario"]) if overlay else ()
        if row["file"].suffix in thermal.SUFFIXES:
            folder = stored_folder(write_rows, thermal.thermal_steps, row["file"], row["first"], row["stop"], sampling)
        else:
            folder = stored_folder(write_rows, read, row["file"], sampling, every, *drawn)
        return Clip(row["video"], folder, sampling.rate / every, rows[row["video"]], names)

    return list(in_threads(load, [row for _, row in videos.videos.iterrows()], "Reading videos"))


def segment_rows(videos: Videos, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """Each video's actions, as `Clip.segments` has them."""
    rows = np.column_stack([videos.segments[["start", "end"]], videos.segments["label"].map(classes.index)])
    of_video = videos.segments.groupby("video").indices
    return {video: rows[of_video.get(video, [])].astype(float) for video in videos.videos["video"]}


def truth_of(clips: Sequence[Clip]) -> pd.DataFrame:
    """The clips' labelled actions: `video`, `start` and `end` in seconds, and `label`."""
    rows = [(clip.video, start, end, clip.classes[int(label)]) for clip in clips for start, end, label in clip.segments]
    return pd.DataFrame(rows, columns=["video", "start", "end", "label"])
