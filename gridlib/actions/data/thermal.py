"""The four streams of a ceiling sensor's recording. At 16 x 16 noisy pixels, the operator is what is warm."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from gridlib.actions.data.sampling import Sampling
from gridlib.actions.data.streams import as_step
from gridlib.io.public.ceiling import FIR_FRAME_RATE, fir_frames

SUFFIXES = (".csv", ".gz")
NOISE, HOTTEST = 0.25, 2.0  # degrees above the room that are shown as black, and as white
OPERATOR_SIDE = 10  # pixels: enough for someone who lies on the floor


def warmth(degrees: np.ndarray) -> np.ndarray:
    """Frames (T, H, W) in degrees above the empty room, with the sensor's drift taken out."""
    level = degrees - np.median(degrees, axis=(1, 2), keepdims=True)
    room = np.quantile(level, 0.2, axis=0)  # a low quantile, since a person may lie in one place for long
    return level - room + np.median(room)


def normal_flow(frames: np.ndarray) -> np.ndarray:
    """(T, H, W, 2) in pixels a step: the motion along the gradient. Methods that match patches follow the noise."""
    in_time, down, across = np.gradient(gaussian_filter(frames, (0, 0.8, 0.8)))
    return np.stack([across, down], -1) * (-in_time / (across**2 + down**2 + 0.003))[..., None]


def thermal_steps(file: Path, first: int, stop: int, sampling: Sampling) -> Iterator[np.ndarray]:
    """Those frames of a recording, as `extract_steps` gives a video's. A step is the mean of the frames in it."""
    frames = warmth(fir_frames(file)[first:stop])
    count, side = round(len(frames) * sampling.rate / FIR_FRAME_RATE), frames.shape[1]
    steps = cv2.resize(frames.reshape(len(frames), -1), (side**2, count), interpolation=cv2.INTER_AREA)
    steps = ((steps.reshape(count, side, side) - NOISE) / (HOTTEST - NOISE)).clip(0, 1)
    patches = gaussian_filter(steps, (1, 2, 2), mode="constant")
    for step, patch, flow in zip(steps, patches, normal_flow(steps) * sampling.rate):
        left, top = corner = (np.array(cv2.minMaxLoc(patch)[3]) - OPERATOR_SIDE // 2).clip(0, side - OPERATOR_SIDE)
        crop = np.s_[top : top + OPERATOR_SIDE, left : left + OPERATOR_SIDE]
        colour = np.dstack([255 * step] * 3).astype(np.uint8)
        parts = colour, flow / side, colour[crop], flow[crop] / OPERATOR_SIDE
        yield as_step(parts, np.append(corner, corner + OPERATOR_SIDE) / side, sampling.side)
