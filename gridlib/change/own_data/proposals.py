"""Boxes around what may have changed, each with the evidence for it, from pixels and DINOv2 together."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
import torch
from torchvision.ops import box_iou

from gridlib.change.data.alignment import AlignedPair
from gridlib.change.own_data.change_map import SLACK, USUAL_SIDE, change_map
from gridlib.change.own_data.novelty import Novelty, novelty
from gridlib.change.own_data.regions import LEVELS, Regions
from gridlib.change.own_data.scales import scaled
from gridlib.training.dinov2 import FeatureExtractor

PATCHES, MIN_AREA, MAX_REGIONS = 500, 16, 500  # the last for each map and level
AMPLE_AREA = 800  # pixels. A larger region is no likelier a change, since uneven light makes large ones
FAMILIAR, NOVEL = 0.05, 0.25  # distances above the pair's usual one: where pixels count for a tenth, and in full


@dataclass(frozen=True)
class Proposals:
    """`boxes` (K, 4) in a photo of this `size`, width first.

    Each has a row of `evidence`, which says nothing of the place, and a unit vector for how it `looks` in both photos.
    """

    boxes: np.ndarray
    evidence: pd.DataFrame
    looks: np.ndarray
    size: tuple[int, ...]

    def only(self, kept: np.ndarray) -> Proposals:
        """Those for which `kept` is true."""
        return Proposals(self.boxes[kept], self.evidence[kept], self.looks[kept], self.size)


def propose(pair: AlignedPair, extractor: FeatureExtractor) -> Proposals:
    """The regions of two maps at several levels: the change in pixels, and the same where DINOv2 agrees."""
    pixels, back = scaled(pair.photos, min(1, USUAL_SIDE / max(pair.photos[1].shape[:2])))
    covered = pair.covered(pixels.shape[1:3])
    changes, seen = change_map(pixels[0], pixels[1], covered), novelty(extractor, pixels, covered, PATCHES)
    unlike = cv2.resize(seen.distance - seen.usual, changes.shape[::-1]).clip(0)
    agrees = ((unlike - FAMILIAR) / (NOVEL - FAMILIAR)).clip(0, 1)
    # The second term fills an object's holes, where it happens to have the colour of what it hides.
    joined = changes * (0.1 + 0.9 * agrees) + 0.8 * agrees**2 * cv2.erode(covered, SLACK)
    strength, boxes, tables = np.minimum(changes, 12) ** 0.7, [], []
    for is_joined, level in [*((False, 1.6 * level) for level in LEVELS), *((True, level) for level in LEVELS)]:
        regions = Regions(joined if is_joined else changes, level, closing=1 + is_joined)
        (inside, around), (novel, novel_around) = regions.means(strength), regions.means(unlike)
        evidence = {
            "change": np.log(inside + 0.3),
            "change around": np.log(around + 0.3),
            "novelty": np.log(novel + 0.03),
            "novelty around": novel_around,
            "area": np.log(regions.areas.clip(1, AMPLE_AREA)),
            "filled": regions.filled,
            "level": np.log(level),
            "joined": float(is_joined),
        }
        largest = np.argsort(-regions.areas, kind="stable")[: min(MAX_REGIONS, (regions.areas >= MIN_AREA).sum())]
        boxes.append(regions.boxes[largest])
        tables.append(pd.DataFrame(evidence).iloc[largest])
    corners = np.concatenate(boxes)
    overlap = ious(corners, corners)
    table = pd.concat(tables, ignore_index=True).assign(stability=np.log(np.square(overlap).sum(1)))
    return Proposals(
        corners * back, table, looks(corners / (changes.shape[::-1] * 2), seen), pair.photos[1].shape[1::-1]
    )


def looks(boxes: np.ndarray, seen: Novelty) -> np.ndarray:
    """For boxes in shares of the photo: the means of their patches, most of all the novel ones, before and after."""
    shares = [
        (
            np.minimum(boxes[:, [axis + 2]] * count, np.arange(count) + 1)
            - np.maximum(boxes[:, [axis]] * count, np.arange(count))
        ).clip(0)
        for axis, count in enumerate(seen.distance.shape[::-1])
    ]
    weights = (shares[1][:, :, None] * shares[0][:, None] * (seen.distance + 0.01)).reshape(-1, seen.distance.size)
    means = weights.astype(np.float32) @ seen.features.reshape(2, seen.distance.size, -1)
    return np.hstack([*means / np.linalg.norm(means, axis=2, keepdims=True)]) / np.float32(2**0.5)


def ious(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(K, L)."""
    return box_iou(*(torch.from_numpy(np.asarray(one, np.float32)) for one in (boxes, others))).numpy()
