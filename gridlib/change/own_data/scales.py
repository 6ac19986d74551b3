"""Defects of any size, for a detector that knows 10 to 100 pixels: a photo is read at several scales."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch

from gridlib.change.base.detector import OVERLAP, Detector, find_boxes
from gridlib.change.data.alignment import align
from gridlib.change.data.pairs import Examples, box_rows, photo_files, resized
from gridlib.change.data.tiles import Tile, tiles
from gridlib.change.own_data.overlaps import distinct
from gridlib.io import Pairs
from gridlib.io.boxes import CORNERS
from gridlib.io.problems import Problems, warn_about
from gridlib.predictors.model import readable
from gridlib.training import stored_rows

MIN_SIDE, MAX_SIDE, MIN_AREA = 10, 110, 16  # pixels, after scaling
TRAINING_TILE, EMPTY_TILES = 320, 3
RECORD = np.dtype([("pixels", np.uint8, (2, TRAINING_TILE, TRAINING_TILE, 3)), ("pair", int), ("window", float, 4)])


def size_range(boxes: pd.DataFrame) -> tuple[float, float]:
    """The sides of the small or thin defects, and of the large ones, of any class."""
    sides = boxes[CORNERS[2:]].to_numpy() - boxes[CORNERS[:2]].to_numpy()
    sizes = pd.DataFrame({"small": np.minimum(np.sqrt(sides.prod(1)), 2.5 * sides.min(1)), "large": sides.max(1)})
    by_class = sizes.groupby(boxes["label"].to_numpy())
    return by_class["small"].quantile(0.03).min(), by_class["large"].quantile(0.97).max()


def choose_scales(boxes: pd.DataFrame) -> list[float]:
    """The first shrinks as far as every class's small defects allow. Each next one is a quarter."""
    small, large = size_range(boxes)
    scales = [min(1.0, float(2 ** np.ceil(np.log2(MIN_SIDE / small))))]
    while large * scales[-1] > MAX_SIDE:
        scales.append(scales[-1] / 4)
    lost = boxes[(boxes["xmax"] - boxes["xmin"]) * (boxes["ymax"] - boxes["ymin"]) * scales[0] ** 2 <= MIN_AREA]
    warn_about("Boxes left out as too small to learn, or far smaller than the rest of their class", lost["file"])
    return scales


def scaled(photos: Sequence[np.ndarray], scale: float) -> tuple[np.ndarray, np.ndarray]:
    """The pair as (2, H, W, 3), and the factors that take its corners back to the photo's own pixels."""
    return resized(photos, np.multiply(photos[1].shape[1::-1], scale))


def training_tiles(pairs: Pairs, classes: list[str], scales: list[float]) -> Examples:
    """A pair gives the tiles with a defect and a few more, however large it is."""
    boxes = box_rows(pairs, classes)
    records = stored_rows(_records, list(photo_files(pairs).values()), boxes, scales)
    targets = []
    for pair, (left, top, across, down) in zip(records["pair"], records["window"]):
        moved = boxes[pair][:, :4] / np.tile((across, down), 2) - np.tile((left, top), 2)
        inside = moved.clip(0, TRAINING_TILE)
        seen, whole = (np.prod(one[:, 2:] - one[:, :2], 1) for one in (inside, moved))
        taught = (seen > 0.4 * np.minimum(whole, MAX_SIDE**2)) & (whole > MIN_AREA)
        targets.append(np.column_stack([inside, boxes[pair][:, 4]])[taught].astype(np.float32))
    return Examples(records["pixels"], targets, classes)


def _records(files: list[tuple[Path, Path]], boxes: list[np.ndarray], scales: list[float]) -> Iterator[np.ndarray]:
    def cut(index: int) -> list[np.ndarray]:
        pair, records = align(*files[index]).photos, []
        for scale in scales:
            pixels, back = scaled(pair, scale)
            for rows, columns, _ in _instructive(pixels, boxes[index][:, :4] / back, index):
                part = pixels[:, rows, columns]
                padding = (0, 0), (0, TRAINING_TILE - part.shape[1]), (0, TRAINING_TILE - part.shape[2]), (0, 0)
                window = columns.start, rows.start, *back[:2]
                records.append(np.array((np.pad(part, padding, constant_values=128), index, window), RECORD))
        return records

    problems = Problems()
    for _, records in readable(cut, {file: index for index, (_, file) in enumerate(files)}, problems, "Aligning pairs"):
        yield from records
    problems.raise_any()


def _instructive(pixels: np.ndarray, boxes: np.ndarray, seed: int) -> list[Tile]:
    """The tiles that own a defect; of the others, those that change most, and one at random."""
    chosen, empty = list[Tile](), list[Tile]()
    for tile in tiles(pixels.shape[1:3], TRAINING_TILE, OVERLAP):
        (chosen if tile.owns(torch.from_numpy(boxes)).any() else empty).append(tile)
    empty.sort(key=lambda tile: -cv2.norm(*pixels[:, tile.rows, tile.columns]))
    rest = empty[EMPTY_TILES - 1 :]
    return chosen + empty[: EMPTY_TILES - 1] + ([rest[np.random.default_rng(seed).integers(len(rest))]] if rest else [])


def scan(
    detector: Detector, photos: Sequence[np.ndarray], scales: list[float], classes: list[str], min_score: float
) -> pd.DataFrame:
    """One aligned pair's boxes, from each of the `scales`, finest first. Each answers for its own range of sizes."""
    found = []
    for scale in scales:
        pixels, back = scaled(photos, scale)
        rows = find_boxes(detector, pixels[None], back[None], classes)
        side = np.diff((rows[CORNERS].to_numpy() / back).reshape(-1, 2, 2), axis=1).max((1, 2))
        least, most = 0 if scale == scales[0] else MIN_SIDE, np.inf if scale == scales[-1] else 0.8 * MAX_SIDE
        found.append(rows[(side > least) & (side < most) & (rows["score"] >= min_score)].astype({"score": float}))
    return distinct(pd.concat(found), lambda shared, first, second: shared > 0.4 * (first + second - shared))
