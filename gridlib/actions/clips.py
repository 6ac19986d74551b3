"""A video, read once into small planes: colour and flow, of the whole frame and of the operator."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from gridlib.actions.motion import OperatorTrack, moving_box, optical_flow, without_camera_motion
from gridlib.actions.settings import Sampling
from gridlib.io import Videos, read_frames
from gridlib.training import stored_folder
from gridlib.training.parallel import in_threads
from gridlib.training.store import open_rows, write_rows

# A function of (frame, seconds, scenario, seed), such as `scenes.lay_weather`.
Overlay = Callable[[np.ndarray, float, str, int], np.ndarray]
PLANES = {
    "whole colour": slice(0, 3),
    "whole flow": slice(3, 5),
    "local colour": slice(5, 8),
    "local flow": slice(8, 10),
}


@dataclass(frozen=True)
class Clip:
    """One video's steps, and its `segments`: a row each of start and end in seconds, and an index into `classes`."""

    video: str
    folder: Path
    rate: float
    segments: np.ndarray
    classes: tuple[str, ...]

    @property
    def steps(self) -> np.ndarray:
        """Records of `planes` (10, side, side) and the operator's `box`. Opened on demand: open files are scarce."""
        return open_rows(self.folder)


def load_clips(
    videos: Videos, sampling: Sampling, classes: Sequence[str] | None = None, overlay: Overlay | None = None
) -> list[Clip]:
    """Give every split the whole set's `classes`. An `overlay` is drawn on each frame, by the video's scenario."""
    names = tuple(classes or videos.classes)
    rows = np.column_stack([videos.segments[["start", "end"]], videos.segments["label"].map(names.index)])
    of_video = videos.segments.groupby("video").indices

    def load(row: pd.Series) -> Clip:
        drawn = (overlay, row["scenario"]) if overlay else ()
        folder = stored_folder(write_rows, _read_steps, row["file"], sampling, *drawn)
        return Clip(row["video"], folder, sampling.rate, rows[of_video.get(row["video"], [])].astype(float), names)

    return list(in_threads(load, [row for _, row in videos.videos.iterrows()], "Reading videos"))


def truth_of(clips: Sequence[Clip]) -> pd.DataFrame:
    rows = [(clip.video, start, end, clip.classes[int(label)]) for clip in clips for start, end, label in clip.segments]
    return pd.DataFrame(rows, columns=["video", "start", "end", "label"])


def extract_steps(frames: Iterable[tuple[float, np.ndarray]], sampling: Sampling) -> Iterator[np.ndarray]:
    """The inputs of eq. 1 and 2, one record a frame."""
    record = np.dtype([("planes", np.uint8, (10, sampling.side, sampling.side)), ("box", np.float32, 4)])
    track, previous = OperatorTrack(patience=round(2 * sampling.rate)), None
    for seconds, frame in frames:
        grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        then, before = previous or (seconds, grey)
        elapsed, previous = seconds - then or 1, (seconds, grey)
        height, width = grey.shape
        flow = without_camera_motion(optical_flow(before, grey))
        left, top, right, bottom = box = track.follow(moving_box(before, grey, flow), width, height)
        crop = np.s_[top:bottom, left:right]
        local_flow = optical_flow(before[crop], grey[crop], side=64)
        parts = frame, flow / elapsed, frame[crop], local_flow / elapsed
        planes = np.dstack([_plane(part, sampling.side) for part in parts]).transpose(2, 0, 1)
        yield np.array((planes, np.divide(box, (width, height) * 2)), record)


def _plane(values: np.ndarray, side: int) -> np.ndarray:
    small = cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA)
    if small.dtype == np.uint8:
        return small
    # Speeds become bytes through a square root, which keeps both a raised arm and a sprint.
    return (127.5 + 90 * np.sign(small) * np.sqrt(np.abs(small))).round().clip(0, 255).astype(np.uint8)


def _read_steps(
    file: Path, sampling: Sampling, overlay: Overlay | None = None, scenario: str = ""
) -> Iterator[np.ndarray]:
    frames = read_frames(file, sampling.rate, max_side=10 * sampling.side)
    if overlay is not None:
        seed = zlib.crc32(file.name.encode())
        frames = ((seconds, overlay(frame, seconds, scenario, seed)) for seconds, frame in frames)
    return extract_steps(frames, sampling)
