"""What changed between two photos, with no training."""

import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from gridlib.change.data.alignment import AlignedPair
from gridlib.change.own_data.change_map import USUAL_SIDE, change_map
from gridlib.change.own_data.colours import comparable
from gridlib.change.own_data.novelty import novelty
from gridlib.change.own_data.overlaps import distinct, is_nested
from gridlib.change.own_data.pair_model import PairModel
from gridlib.change.own_data.proposals import NOVEL, PATCHES, ious, propose
from gridlib.change.own_data.regions import LEVELS, Regions
from gridlib.change.own_data.scales import scaled
from gridlib.io import ImageSource, InputWarning
from gridlib.io.boxes import CORNERS
from gridlib.training.dinov2 import BACKBONE, FeatureExtractor
from gridlib.training.pretrained import ModelUnavailable

THRESHOLD = 0.45
MAX_SIDE = 2800  # at which a change of 30 pixels in 24 megapixels still spans 14
FAINT = 1.1  # what is left of uneven light is wide, but no stronger than this
# The log-odds that a proposal is a change, fitted on the design scenes. Most telling is its stability: an object
# gives the same box at every level of both maps, and leaves or a shadow do not.
WEIGHTS, BIAS = {"stability": 2.6, "area": 0.87, "novelty": 0.55}, -8.0
CLOSE_UP_PATCHES, MIN_CLOSE_UP = 49, 0.35  # the second is the score from pixels that earns a close-up


def compare(
    reference: ImageSource,
    inspection: ImageSource | None = None,
    min_score: float | None = None,
    ignore: ArrayLike = (),
    backbone: str | Path | None = BACKBONE,
) -> pd.DataFrame:
    """Box what changed between two photos, a reference and a folder of photos, or in a folder of locations.

    A photo is a path, a PIL image or an (H, W, 3) array. `min_score`, from 0 to 1, takes the threshold's place.
    `ignore` has the `(xmin, ymin, xmax, ymax)` of each area to pass over, in the inspection photo's pixels.
    `backbone` is a DINOv2's name or folder. With None, or if the default cannot be had, only pixels are compared.

    Returns a row a box: `label` (always "change"), `score` and corners in those pixels, and `file` for a folder.
    `attrs["problems"]` lists what was not checked.

    >>> from gridlib import scenes
    >>> reference = scenes.draw_intrusions(0)[0]
    >>> today = reference.copy()
    >>> today[100:140, 60:120] = 255, 0, 255
    >>> [len(compare(reference, today, ignore=areas, backbone=None)) for areas in ([], [(50, 90, 130, 150)])]
    [1, 0]
    """
    return Comparison(extractor_or_none(backbone)).predict(reference, inspection, min_score, ignore)


def extractor_or_none(backbone: str | Path | None = BACKBONE) -> FeatureExtractor | None:
    """The default is loaded once. That it cannot be had is only a warning."""
    if backbone != BACKBONE:
        return None if backbone is None else FeatureExtractor.pretrained(backbone)
    if isinstance(found := _default_extractor(), ModelUnavailable):
        warnings.warn(
            f"Going on without DINOv2, from pixels alone, so leaves and light count for more. {found}", InputWarning, 3
        )
        return None
    return found


@cache
def _default_extractor() -> FeatureExtractor | ModelUnavailable:
    try:
        return FeatureExtractor.pretrained()
    except ModelUnavailable as error:
        return error


@dataclass(repr=False, eq=False)
class Comparison(PairModel):
    """`compare` with the interface of a trained model, so that the same commands and reports serve it."""

    kind = "comparison"
    classes = ["change"]  # noqa: RUF012
    threshold = THRESHOLD

    extractor: FeatureExtractor | None = None

    def align(self, *job: Any) -> AlignedPair:
        """The aligned pair, without any colour that only one photo has."""
        return comparable(super().align(*job))

    def find(self, pair: AlignedPair, min_score: float) -> pd.DataFrame:
        """The regions of the change map, at several scales and levels. DINOv2 has a say in each, if it is there."""
        side, found = max(pair.photos[1].shape[:2]), []
        coarsest, finest = min(1, USUAL_SIDE / side), min(1, MAX_SIDE / side)
        for scale in np.geomspace(coarsest, finest, 1 + round(np.log(finest / coarsest) / np.log(3))):
            pixels, back = scaled(pair.photos, scale)
            changes = change_map(pixels[0], pixels[1], pair.covered(pixels.shape[1:3]))
            found += [patches(changes, level) * [*back, 1] for level in LEVELS]
        boxes = np.concatenate(found)
        if self.extractor is None:
            return self._distinct(boxes, min_score)
        proposals = propose(pair, self.extractor)
        chances = expit(proposals.evidence[list(WEIGHTS)] @ pd.Series(WEIGHTS) + BIAS)
        judged, boxes = np.column_stack([proposals.boxes, chances]), boxes[boxes[:, 4] >= MIN_CLOSE_UP]
        # What is too small or too thin to judge in the whole photo gets a close-up, unless it is part of a sure find.
        is_small = (boxes[:, 2:4] - boxes[:, :2]).prod(1) < pair.photos[1][..., 0].size / PATCHES
        is_missed = ious(boxes[:, :4], proposals.boxes).max(1, initial=0) < 0.3
        sure = judged[chances >= THRESHOLD] + np.array([0, 0, 0, 0, 1])  # so that they go first
        alone = self._distinct(np.vstack([sure, boxes[is_small | is_missed]]), 0).query("score <= 1")
        close = (close_up(self.extractor, pair, box) for box in alone[[*CORNERS, "score"]].to_numpy(float))
        return self._distinct(np.vstack([judged, *close]), min_score)

    def _distinct(self, boxes: np.ndarray, min_score: float) -> pd.DataFrame:
        rows = pd.DataFrame(boxes, columns=[*CORNERS, "score"]).assign(label="change")
        return distinct(rows.loc[rows["score"] >= min_score, self.columns[1:]], is_nested)

    def summary(self) -> tuple[str, pd.DataFrame]:
        """A sentence, and an empty table: nothing was trained, so nothing was held out."""
        what = "pixels" if self.extractor is None else "pixels and of DINOv2's features"
        return f"A comparison of {what}, with no training and a threshold of {self.threshold:.2f}.", pd.DataFrame()

    @classmethod
    def build(cls, *_: object) -> NoReturn:
        """There is no network, and so no model file."""
        raise TypeError("A comparison has no network")


def patches(changes: np.ndarray, level: float) -> np.ndarray:
    """(K, 5): the corners and score of each patch above `level`. Large, solid ones in calm surroundings score best."""
    regions = Regions(changes, level)
    inside, around = regions.means(changes**0.7)
    # Dividing by the level favours a whole object over its most striking part.
    strength = (inside - around.clip(FAINT)).clip(0) * (np.minimum(regions.areas, 3000) * regions.filled / level) ** 0.3
    return np.column_stack([regions.boxes, strength / (strength + 9)])


def close_up(extractor: FeatureExtractor, pair: AlignedPair, box: np.ndarray) -> np.ndarray:
    """The corners and score of a small patch of change, with less score if it looks to DINOv2 as it did before."""
    centre, reach = (box[:2] + box[2:4]) / 2, max(16, 2 * (box[2:4] - box[:2]).max())
    (left, top), (right, bottom) = (centre - reach).clip(0).astype(int), (centre + reach).astype(int)
    photos = np.stack([photo[top:bottom, left:right] for photo in pair.photos])
    seen = novelty(extractor, photos, np.ones(photos.shape[1:3]), CLOSE_UP_PATCHES)
    odds = box[4] / (1 - box[4]) * min(1, (seen.distance.max() - seen.usual) / NOVEL) ** 2
    return np.append(box[:4], odds / (1 + odds))
