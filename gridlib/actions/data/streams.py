"""A video's frames as four small streams: colour and flow, of the whole frame and of the operator."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from gridlib.actions.data.motion import OperatorTrack, moving_box, optical_flow, without_camera_motion
from gridlib.actions.data.sampling import Sampling

STREAMS = {
    "whole colour": slice(0, 3),
    "whole flow": slice(3, 5),
    "local colour": slice(5, 8),
    "local flow": slice(8, 10),
}


def step_type(side: int) -> np.dtype:
    """One step: its `streams` as bytes, and the operator's `box` as corners in shares of the frame."""
    return np.dtype([("streams", np.uint8, (10, side, side)), ("box", np.float32, 4)])


def extract_steps(
    frames: Iterable[tuple[float, np.ndarray]], sampling: Sampling, people: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """The inputs of eq. 1 and 2, one record a frame. The operator is what moves, unless `people` has a box a frame."""
    track = OperatorTrack(patience=round(2 * sampling.rate) if people is None else 0)
    for step, (frame, before, grey, elapsed) in enumerate(frame_pairs(frames, sampling)):
        height, width = grey.shape
        flow = without_camera_motion(optical_flow(before, grey))
        seen = moving_box(before, grey, flow) if people is None else None if np.isnan(people[step, 0]) else people[step]
        left, top, right, bottom = box = track.follow(seen, width, height)
        crop = np.s_[top:bottom, left:right]
        local_flow = optical_flow(before[crop], grey[crop], side=64)
        parts = frame, flow / elapsed, frame[crop], local_flow / elapsed
        yield as_step(parts, np.divide(box, (width, height) * 2), sampling.side)


def as_step(parts: Iterable[np.ndarray], box: np.ndarray, side: int) -> np.ndarray:
    """One record, from pictures (H, W, C) in the order of `STREAMS`. Flow is in shares of its picture a second."""
    return np.array((np.dstack([_as_bytes(part, side) for part in parts]).transpose(2, 0, 1), box), step_type(side))


def frame_pairs(
    frames: Iterable[tuple[float, np.ndarray]], sampling: Sampling
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, float]]:
    """Each frame, the two grey pictures that its flow is measured between, and the seconds from one to the other."""
    last, gap, waited = None, 0.0, 0.0
    for seconds, frame in frames:
        waited += 1 / sampling.rate
        # A slow video shows a frame for several steps. That is no standstill, unless the next frame is overdue.
        if not (sampling.hold_flow and last and seconds == last[0] and waited < 1.5 * gap):
            grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
            then, before = last or (seconds, grey)
            last, gap, waited = (seconds, grey), seconds - then, 0.0
        yield frame, before, grey, gap or 1


def _as_bytes(values: np.ndarray, side: int) -> np.ndarray:
    small = cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA)
    if small.dtype == np.uint8:
        return small
    # Speeds become bytes through a square root, which keeps both a raised arm and a sprint.
    return (127.5 + 90 * np.sign(small) * np.sqrt(np.abs(small))).round().clip(0, 255).astype(np.uint8)
