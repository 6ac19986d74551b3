"""What every pair detector is, how it is trained, and how it is run over a set of pairs."""

from contextlib import nullcontext
from functools import partial
from itertools import product
from threading import Lock

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from gridlib.change.base.settings import Settings
from gridlib.change.data.crops import RandomCrops, Targets
from gridlib.change.data.pairs import Examples, PairSet
from gridlib.change.data.tiles import tiles
from gridlib.io.boxes import CORNERS
from gridlib.metrics import box_map
from gridlib.training import Run, autocast, fit, inference, seeded, upload
from gridlib.training.augment import as_images

PIXELS_A_BATCH = 2**20
MAX_BOXES = 100  # of a pair, when a method is scored
TILE, OVERLAP = 1024, 112  # pixels
_CARD = Lock()  # threads take turns on it, so that its memory holds one batch, and a network compiles once


class Detector(nn.Module):
    """A network that finds `n_classes` kinds of defect in a pair. Images are (N, 3, H, W) in [0, 1].

    A subclass writes `find`, and `forward(reference, inspection, targets)`, which returns named losses. `targets` has,
    for each pair, `boxes` (K, 4) as corners in pixels and `labels` (K,) from 0.
    """

    tunable = True  # whether `tuned` searches for its learning rate
    capped = True  # whether `find` may stop at `MAX_BOXES`. A user's detector gives them all

    def __init__(self, n_classes: int, settings: Settings):
        super().__init__()

    def find(self, reference: Tensor, inspection: Tensor) -> Targets:
        """For each pair: `boxes` (K, 4), `labels` (K,) and `scores` (K,)."""
        raise NotImplementedError(f"{type(self).__name__} needs a find method")

    def fused_layers(self) -> list[nn.Module]:
        """For heatmaps: at each level, the first layer whose output draws on both photos."""
        raise NotImplementedError(f"{type(self).__name__} needs a fused_layers method")


def trained[D: Detector](
    method: type[D], pairs: Examples, settings: Settings, seed: int = 0, watched: PairSet | None = None
) -> tuple[D, Run]:
    """Build a detector and train it, or fetch that training from the run store.

    `method` is a `Detector` class, and `pairs` comes from `load_pairs`. Returns the detector and its `Run`, whose
    history has the `halfway mAP` on the `watched` pairs, if there are any.
    """
    with seeded(seed):
        detector = method(len(pairs.classes), settings)
    batches, schedule = RandomCrops(pairs.pixels, pairs.targets, settings.crop, settings.batch_size), settings.schedule
    middle = max(1, schedule.length(batches) // len(batches) // 2) - 1
    watch = None if watched is None else partial(_score_at, middle, detector, watched)
    return detector, fit(detector, batches, schedule, name=method.__name__, seed=seed, after_epoch=watch)


def _score_at(middle: int, detector: Detector, pairs: PairSet, epoch: int) -> dict[str, float] | None:
    return {"halfway mAP": box_map(detect(detector, pairs), pairs.truth, 0.5)} if epoch == middle else None


def operations(detector: Detector, size: int) -> int:
    """Floating-point operations to answer one pair, at two for each multiply-add."""
    with inference(detector) as device, seeded(0), FlopCounterMode(display=False) as counter:
        detector.find(*upload(torch.rand(2, 1, 3, size, size), device))
    return counter.get_total_flops()


def detect(detector: Detector, pairs: PairSet) -> pd.DataFrame:
    """Run a detector over a set of pairs, each one whole.

    Returns a row for each candidate box, however low its score: `file`, `label`, `score`, and corners in that
    file's own pixels.
    """
    found = find_boxes(detector, pairs.pixels, pairs.pixel_sizes, pairs.classes, max(TILE, pairs.pixels.shape[2]))
    return found.set_index(pd.Index(pairs.files, name="file")[found.index]).reset_index()


def find_boxes(
    detector: Detector, pixels: np.ndarray, pixel_sizes: np.ndarray, classes: list[str], tile_side: int = TILE
) -> pd.DataFrame:
    """From aligned pairs (N, 2, H, W, 3), in batches and tiles, to rows of `label`, `score` and corners.

    The index is the pair's number. Corners are multiplied by that pair's row of `pixel_sizes` (N, 4).
    """
    batch_size, found, owners = max(1, PIXELS_A_BATCH // pixels[0, 0, ..., 0].size), [], []
    with inference(detector) as device, autocast(device), _CARD if device.type == "cuda" else nullcontext():
        for start, tile in product(range(0, len(pixels), batch_size), tiles(pixels.shape[2:4], tile_side, OVERLAP)):
            images = as_images(upload(pixels[start : start + batch_size, :, tile.rows, tile.columns], device))
            for number, answer in enumerate(detector.find(*images.unbind(1)), start):
                found.append(tile.own({key: values.cpu() for key, values in answer.items()}))
                owners += [number] * len(found[-1]["scores"])
    boxes, labels, scores = (torch.cat([one[key] for one in found]).numpy() for key in ("boxes", "labels", "scores"))
    columns = {"label": np.array(classes)[labels], "score": scores}
    return pd.DataFrame(columns | dict(zip(CORNERS, (boxes * pixel_sizes[owners]).T)), np.array(owners, int))
