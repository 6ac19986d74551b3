"""Training batches, with section 4.2's flip, rotation, crop, colour jitter and blur."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from gridlib.training import upload
from gridlib.training.augment import as_images, colour_jitter, gaussian_blur

Targets = list[dict[str, Tensor]]
MAX_DEGREES = 5  # small enough that an upright box still fits its object


@dataclass(frozen=True)
class RandomCrops:
    """Batches of references and inspections (N, 3, crop, crop), and each pair's boxes and labels."""

    pixels: np.ndarray
    targets: list[np.ndarray]
    crop: int
    batch_size: int
    separable = True

    def __len__(self) -> int:
        return max(1, round(len(self.pixels) / self.batch_size))

    def __call__(self, step: int, device: torch.device) -> tuple[Tensor, Tensor, Targets]:
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        chosen = random.integers(len(self.pixels), size=self.batch_size)
        pixels, rows = zip(*(random_crop(self.pixels[i], self.targets[i], self.crop, random) for i in chosen))
        images = as_images(upload(np.stack(pixels, axis=1), device)).flatten(0, 1)
        reference, inspection = colour_jitter(gaussian_blur(images, 0.7), 0.15).chunk(2)
        each = upload(np.concatenate(rows), device).split([len(boxes) for boxes in rows])
        return reference, inspection, [{"boxes": row[:, :4], "labels": row[:, 4].long()} for row in each]


def random_crop(
    pair: np.ndarray, targets: np.ndarray, side: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Most crops hold a defect; the rest teach what is none."""
    size = pair.shape[1]
    zoom, mirror = np.exp(random.uniform(-0.15, 0.15)), random.choice([-1, 1])
    centre = random.uniform(0, size, 2)
    if len(targets) and random.random() < 0.8:
        box = random.choice(targets)
        centre = (box[:2] + box[2:4]) / 2 + random.uniform(-0.4, 0.4, 2) * (side - (box[2:4] - box[:2])).clip(0)
    margin = min(side / zoom, size) / 2
    centre = centre.clip(margin, size - margin)

    turn = cv2.getRotationMatrix2D((0, 0), random.uniform(-MAX_DEGREES, MAX_DEGREES), zoom)
    linear = turn[:, :2] * np.array([mirror, 1])
    matrix = np.column_stack([linear, (side - 1) / 2 - linear @ (centre - 0.5)])  # OpenCV counts from pixel centres
    crops = np.stack([cv2.warpAffine(image, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE) for image in pair])

    middles = ((targets[:, :2] + targets[:, 2:4]) / 2 - centre) @ linear.T + side / 2
    halves = (targets[:, 2:4] - targets[:, :2]) * zoom / 2
    boxes = np.hstack([middles - halves, middles + halves]).clip(0, side)
    visible = (boxes[:, 2:] - boxes[:, :2]).prod(1) > 0.4 * np.minimum(2 * halves, side).prod(1)
    return crops, np.column_stack([boxes, targets[:, 4]])[visible].astype(np.float32)
