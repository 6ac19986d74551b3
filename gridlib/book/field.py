"""DeepPCB-field: DeepPCB with the troubles of an inspection round. Clean, it is too easy to tell detectors apart.

The strengths were fixed before any method was run on it.
"""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from gridlib.io import Pairs, public, read_image
from gridlib.scenes.camera import grain, save_jpeg
from gridlib.training import stored_folder

TRAINING_PAIRS = 100
MAX_SHIFT, MAX_DEGREES = 5, 0.6  # pixels, at 640
MAX_BLUR, UNEVENNESS, NOISE = 1.6, 0.2, 10  # pixels; a share of the light; grey levels
CLEAN_EVERY = 5  # held-out locations, of which one also gets a defect-free pair


def deeppcb_field(draw: int = 0) -> Pairs:
    """Each `draw` has other training pairs, until DeepPCB's run out, and the same held-out ones.

    The shift stands for what a registration left over, so the pairs are marked as `registered`.
    """
    clean = public.deeppcb()
    train = clean.photos[clean.photos["split"] == "train"].sample(frac=1, random_state=0)
    train = train.iloc[(draw * TRAINING_PAIRS + np.arange(TRAINING_PAIRS)) % len(train)]
    held_out = clean.photos[clean.photos["split"] != "train"]
    held_out = pd.concat([held_out, held_out[::CLEAN_EVERY].assign(file=held_out["reference"])])
    parts = _in_the_field(train, 10_000 * draw), _in_the_field(held_out, TRAINING_PAIRS)
    photos = pd.concat(parts, ignore_index=True)
    new_names = photos.set_index(photos.pop("source"))["file"]
    boxes = clean.where(file=new_names.index).boxes
    return Pairs(photos, boxes.assign(file=boxes["file"].map(new_names)))


def _in_the_field(photos: pd.DataFrame, first_seed: int) -> pd.DataFrame:
    folder = stored_folder(write_field, list(zip(photos["reference"], photos["file"])), first_seed)
    reference, file = ([folder / f"{i}_{kind}.jpg" for i in range(len(photos))] for kind in ("normal", "1"))
    return photos.assign(source=photos["file"], reference=reference, file=file, registered=True)


def write_field(folder: Path, pairs: list[tuple[Path, Path]], first_seed: int = 0) -> None:
    """Write each pair degraded, with its reference nudged."""
    for i, (reference, inspection) in enumerate(pairs):
        random = np.random.default_rng(first_seed + i)
        shift, degrees = random.uniform(-MAX_SHIFT, MAX_SHIFT, 2), random.uniform(-MAX_DEGREES, MAX_DEGREES)
        save_jpeg(folder / f"{i}_normal.jpg", degraded(nudged(read_image(reference), shift, degrees), random))
        save_jpeg(folder / f"{i}_1.jpg", degraded(read_image(inspection), random))


def nudged(photo: np.ndarray, shift: np.ndarray, degrees: float = 0) -> np.ndarray:
    """The photo moved by `shift`, which is x and y in pixels, and turned about its centre."""
    height, width = photo.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1) + np.column_stack([np.zeros((2, 2)), shift])
    return cv2.warpAffine(photo, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)


def degraded(board: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Softer, duller, unevenly lit and noisy."""
    height, width = board.shape[:2]
    soft = cv2.GaussianBlur(board[..., 0].astype(np.float32), (0, 0), random.uniform(0.5, MAX_BLUR))
    corners = random.normal(random.uniform(0.7, 1.1), UNEVENNESS, (3, 3)).clip(0.3).astype(np.float32)
    lit = (50 + 0.55 * soft) * cv2.resize(corners, (width, height), interpolation=cv2.INTER_CUBIC)
    return cv2.cvtColor((lit + NOISE * grain(random, height, width)).clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)
