"""All that a classifier needs to know of a photo, from one pass of its network."""

from collections.abc import Iterator
from dataclasses import dataclass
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


def describe(network: Network, pixels: np.ndarray) -> Description:
    """Of one `square`. Photos go through the network alone, so that no answer depends on the photos around it."""
    with inference(network) as device:
        images = as_images(upload(pixels[None], device))
        if isinstance(network, Learner):
            tokens, features = None, network.embed(images)[0].float().cpu()
        else:
            tokens = network(images)[0].cpu()
            features = photo_features(tokens[None])[0]
    thumbnail = cv2.resize(pixels.astype(np.float32), (16, 16), interpolation=cv2.INTER_AREA).mean(2)
    return Description(features, tokens, torch.from_numpy(thumbnail).flatten().half(), contrast(images).item())


def describe_files(
    network: Network, files: list[Path], size: int = SIZE, levels: Levels | None = None
) -> Iterator[Description]:
    """The same for files, on all cores."""
    return in_threads(lambda file: describe(network, square(file, size, levels)), files, "Describing photos")
