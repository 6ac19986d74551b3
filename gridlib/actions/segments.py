"""From a network's dense answers to a table of segments."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from gridlib import metrics
from gridlib.actions.clips import Clip, truth_of
from gridlib.actions.network import ActionNetwork
from gridlib.actions.windows import SCALE, STRIDE, cut, positions, stack
from gridlib.training import autocast, inference

TIOUS = (0.3, 0.4, 0.5, 0.6, 0.7)
CHUNK, CONTEXT = 1024, 128  # steps answered in one pass, and steps seen on either side of them
LEAST_SCORE = 0.02


def soft_nms(segments: np.ndarray, scores: np.ndarray, sigma: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian Soft-NMS: take the best of the (K, 2) segments, lower the scores of those it overlaps, and repeat.

    Each segment taken becomes the score-weighted mean of the candidates that nearly coincide with it.
    """
    taken, left = [], scores.copy()
    while len(left) and left.max() >= LEAST_SCORE:
        best = left.argmax()
        starts, ends = segments.T
        shared = (np.minimum(ends, ends[best]) - np.maximum(starts, starts[best])).clip(0)
        tiou = shared / (np.maximum(ends, ends[best]) - np.minimum(starts, starts[best]))
        taken.append([*np.average(segments, 0, scores * (tiou > 0.7)), left[best]])
        left *= np.exp(-(tiou**2) / sigma)
        left[best] = 0
    found = np.reshape(taken, (-1, 3))
    return found[:, :2], found[:, 2]


def dense_answers(network: ActionNetwork, clip: Clip) -> tuple[np.ndarray, np.ndarray]:
    """Each position's class scores (P, classes) and segment (P, 2) in seconds. Memory does not grow with the video."""
    length, parts = len(clip.steps), []
    with inference(network) as device, autocast(device):
        for start in range(0, length, CHUNK):
            first, last = max(0, start - CONTEXT), min(length, start + CHUNK + CONTEXT)
            outputs = network.answer(stack([cut(clip, first, -((first - last) // SCALE) * SCALE)], device))
            answers = torch.cat([outputs.step_logits[0].sigmoid(), outputs.distances[0]], 1)
            parts.append(answers[(start - first) // STRIDE :][: CHUNK // STRIDE])
    times = positions(length)
    found = torch.cat(parts)[: len(times)].cpu().numpy()
    return found[:, :-2], (times[:, None] + found[:, -2:] * (-1, 1)).clip(0, length) / clip.rate


def localize(network: ActionNetwork, clips: Sequence[Clip]) -> pd.DataFrame:
    """Every candidate segment: video, start, end, label, score."""
    rows = []
    for clip in clips:
        scores, segments = dense_answers(network, clip)
        for label, of_class in zip(clip.classes, scores.T):
            likely = (of_class >= LEAST_SCORE) & (segments[:, 1] > segments[:, 0])
            kept = soft_nms(segments[likely], of_class[likely])
            rows += [(clip.video, start, end, label, score) for (start, end), score in zip(*kept)]
    return pd.DataFrame(rows, columns=["video", "start", "end", "label", "score"])


def score(network: ActionNetwork, clips: Sequence[Clip]) -> float:
    """mAP, averaged over tIoU 0.3 to 0.7."""
    return metrics.segment_map(localize(network, clips), truth_of(clips), iou=TIOUS)
