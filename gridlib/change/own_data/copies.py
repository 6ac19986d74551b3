"""Knowing a taught photo again, so that no score is measured on it."""

import hashlib
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from gridlib import io
from gridlib.io.boxes import CORNERS
from gridlib.training.parallel import in_threads

SIDE, MAX_LEVELS = 8, 2  # of a thumbnail; saving a photo again, or resizing it, moves none of its pixels by more


def signatures(pairs: io.Pairs) -> tuple[list[str], Tensor]:
    """For each inspection photo: a digest of its pixels, and a likeness that outlasts resizing and compression.

    A likeness is a thumbnail and the mean of the photo's boxes, which are all that tell a fixed camera's photos apart.
    """
    boxes = pairs.boxes.groupby("file")[CORNERS].mean().reindex(pairs.photos["file"], fill_value=0)

    def signature(file: Path) -> tuple[str, np.ndarray]:
        photo = io.read_image(file)
        thumbnail = cv2.resize(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        box = 255 * boxes.loc[file].to_numpy(float) / np.tile(photo.shape[1::-1], 2)
        return hashlib.sha256(photo.data).hexdigest()[:16], np.append(thumbnail, box)

    digests, likenesses = zip(*in_threads(signature, boxes.index, "Reading photos"))
    return list(digests), torch.from_numpy(np.stack(likenesses)).half()


def copies(pairs: io.Pairs, digests: list[str], likenesses: Tensor | None) -> list[Path]:
    """The inspection photos that have one of these `signatures`."""
    known, (own, alike) = set(digests), signatures(pairs)

    def is_alike(one: Tensor) -> bool:
        return likenesses is not None and bool((likenesses - one).abs().amax(1).min() <= MAX_LEVELS)

    return [file for file, digest, one in zip(pairs.photos["file"], own, alike) if digest in known or is_alike(one)]
