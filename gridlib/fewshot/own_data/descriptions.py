"""All that a classifier needs to know of a photo, from one pass of its network."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gridlib import io
from gridlib.fewshot.base.learner import Learner
from gridlib.fewshot.own_data.features import SIZE, photo_features
from gridlib.io.depth import Levels
from gridlib.training import inference, upload
from gridlib.training.augment import as_images
from gridlib.training.dinov2 import FeatureExtractor, patch_features
from gridlib.training.parallel import in_threads

Network = Learner | FeatureExtractor


@dataclass(frozen=True)
class Description:
    """One photo, as a network saw it."""

    features: Tensor
    tokens: Tensor | None  # (3, 1 + patches, width), from a feature extractor
    thumbnail: Tensor  # 16 x 16 grey levels in a row, by which a copy is known
    contrast: float  # the grey levels that the photo spans, once its noise is averaged away

    @property
    def patches(self) -> Tensor:
        """A unit vector a patch, row by row."""
        assert self.tokens is not None
        return patch_features(self.tokens[None])[0]


def square(photo: io.ImageSource, size: int, levels: Levels | None = None) -> np.ndarray:
    """The photo squeezed to (size, size, 3) bytes. `levels` are those of `io.read_image`."""
    pixels = io.read_image(photo, enough=4 * size, levels=levels)
    how = cv2.INTER_AREA if min(pixels.shape[:2]) >= size else cv2.INTER_CUBIC
    return cv2.resize(pixels, (size, size), interpolation=how)


def contrast(images: Tensor) -> Tensor:
    """For images (N, 3, H, W) in 0 to 1: the grey levels that each spans, once its noise is averaged away."""
    small = F.adaptive_avg_pool2d(images, 56).flatten(2)
    return 255 * (small.amax(2) - small.amin(2)).amax(1)


def describe(network: Network, squares: Iterable[np.ndarray]) -> Iterator[Description]:
    """Each photo's description. On a CPU, one at a time is as fast, and cannot depend on the photos around it."""
    squares = iter(squares)
    with inference(network) as device:
        size = 1 if device.type == "cpu" else 64
    while batch := list(islice(squares, size)):
        with torch.no_grad():
            images = as_images(upload(np.stack(batch), device))
            if isinstance(network, Learner):
                tokens, features = None, network.embed(images).float().cpu()
            else:
                tokens = network(images).cpu()
                features = photo_features(tokens)
            contrasts = contrast(images).tolist()
        for number, pixels in enumerate(batch):
            thumbnail = torch.from_numpy(_shrunk(pixels, 16).mean(2)).flatten().half()
            yield Description(
                features[number], None if tokens is None else tokens[number], thumbnail, contrasts[number]
            )


def describe_files(
    network: Network, files: list[Path], size: int = SIZE, levels: Levels | None = None
) -> Iterator[Description]:
    """The same for files, which are read on all cores."""
    return describe(network, in_threads(lambda file: square(file, size, levels), files, "Describing photos"))


def _shrunk(pixels: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(pixels.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
