"""From a folder of locations to a defect detector that can be used, scored and saved."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from gridlib import io, metrics
from gridlib.change.base.detector import Detector
from gridlib.change.base.settings import Settings
from gridlib.change.data.alignment import AlignedPair
from gridlib.change.data.pairs import photo_files
from gridlib.change.own_data.copies import copies
from gridlib.change.own_data.graph import Graph
from gridlib.change.own_data.lite import CAGLite
from gridlib.change.own_data.methods import named
from gridlib.change.own_data.pair_model import Jobs, PairModel
from gridlib.change.own_data.scales import scan
from gridlib.io.problems import warn_about
from gridlib.metrics.matching import Thresholds
from gridlib.predictors.export import write_onnx
from gridlib.predictors.packing import UNSAVED
from gridlib.training.folding import folded

MIN_PLACES = 5  # held out, for an interval


@dataclass(repr=False, eq=False)
class ChangeDetector(PairModel):
    """What `train` gives: a network that finds and names defects, with all that `predict` and `evaluate` need.

    Photos are read at each of the `scales`. `held_out` is the report on the locations that set the `threshold`.
    """

    kind = "detector"

    method: str
    network: Detector
    settings: Settings
    classes: list[str]
    scales: list[float]
    usual_side: int  # the longer side of the training photos
    threshold: float
    held_out: pd.DataFrame
    taught: list[str] = field(default_factory=list)  # a digest of each inspection photo that it was trained on
    likenesses: torch.Tensor | None = None  # of those photos, by which a copy is known
    reliability: str = ""  # a sentence on how far `held_out` can be trusted
    fast_network: Detector | None = field(default=None, metadata=UNSAVED)  # what `accelerated` made of `network`

    def __post_init__(self) -> None:
        self.network.capped = False

    def evaluate(self, folder: str | Path) -> pd.DataFrame:
        """Score the detector on a folder of labelled locations.

        Returns a row a class and one for all: AP, and the errors at the model's threshold, as shares. Photos that it
        was taught, and their copies, are left out, and named in a warning and in `attrs["left out"]`.
        """
        pairs = io.read_locations(folder)
        files, taught = list(pairs.photos["file"]), copies(pairs, self.taught, self.likenesses)
        if taught == files:
            raise io.InputError(f"{folder}: the detector was taught all these photos; score it on others")
        warn_about("Photos left out because the detector was taught them", taught)
        pairs = pairs.where(file=set(files) - set(taught))
        report = self._report(self.candidates(photo_files(pairs)), pairs)
        report.attrs["left out"] = list(map(str, taught))
        return report

    def export(self, file: str | Path) -> None:
        """Write the detector as ONNX: from an aligned `reference` and `photo` to `boxes`, `scores` and `labels`.

        Both are (H, W, 3) bytes of any size. The metadata has `classes`, `threshold`, `scales` and `usual_side`.
        """
        if not isinstance(self.network, CAGLite):
            raise ValueError(
                f"Only cag-lite can be exported, and this detector is {self.method}; train with that method"
            )
        pair = {name: torch.zeros(150, 200, 3, dtype=torch.uint8) for name in ("reference", "photo")}
        facts = {name: getattr(self, name) for name in ("classes", "threshold", "scales", "usual_side")}
        write_onnx(file, Graph(self.network, self.threshold), pair, ["boxes", "scores", "labels"], facts, any_size=True)

    def find(self, pair: AlignedPair, min_score: float) -> pd.DataFrame:
        """A photo of unusual size may show more of the place, or the same in other pixels. All readings are tried."""
        ratio = min(4, self.usual_side / max(pair.photos[1].shape[:2]))
        most = max(1, 0.5 / self.scales[0]) if ratio < 0.5 else 1  # a small defect in a huge photo is not shrunk away
        readings = np.geomspace(most, ratio, 1 + round(abs(np.log2(most / ratio))))
        scales = {round(scale * reading, 3) or scale * reading for scale in self.scales for reading in readings}
        network = self.fast_network or self._folded
        return scan(network, pair.photos, sorted(scales, reverse=True), self.classes, min_score)

    def calibrate(self, found: pd.DataFrame, tested: io.Pairs, place: pd.Series, is_new: bool) -> None:
        """Set the threshold and the report, from what was `found` in pairs that were held out.

        `place` has every photo's, and `is_new` says that their places were held out whole.
        """
        if tested.boxes["difficult"].all():
            warn_about("Too few defects to hold one out, so the detector's score is unknown", place.index)
            return
        self.threshold, held = metrics.best_threshold(found, tested.boxes), place[tested.photos["file"]]
        self.held_out = self._report(found, tested)
        if not is_new:
            self.reliability = "It was taught other photos of the same places, so its score at a new place is unknown."
        elif (count := held.nunique()) < MIN_PLACES:
            self.reliability = f"They show too few places ({count}) to tell how far its score at another may differ."
        else:
            interval = metrics.map_interval(found, tested.boxes, 0.5, held, "places")
            self.reliability = f"At a new place, its AP at 0.5, in percent, is {interval}."

    def candidates(self, jobs: Jobs) -> pd.DataFrame:
        """Every box in these pairs, however low its score."""
        return self._to_score(self._answers, jobs, "Photos that were checked only in part")

    @cached_property
    def _folded(self) -> Detector:
        return folded(deepcopy(self.network))

    def _report(self, found: pd.DataFrame, pairs: io.Pairs) -> pd.DataFrame:
        ious: dict[str, Thresholds] = {"AP at 0.33": 0.33, "AP at 0.5": 0.5}
        return metrics.report(found, pairs.boxes, pairs.photos["file"], self.threshold, ious)

    def summary(self) -> tuple[str, pd.DataFrame]:
        """A sentence, and the report on the pairs that were held out."""
        what = f"A detector ({self.method}) with a threshold of {self.threshold:.2f}."
        if self.held_out.empty:
            return (
                f"{what} Its score is unknown, and so is its best threshold: evaluate it on other pairs.",
                self.held_out,
            )
        return f"{what} The table is on pairs that it held out. {self.reliability}".strip(), self.held_out

    @classmethod
    def build(cls, method: str, classes: list[str], settings: Settings) -> Detector:
        """The untrained network that a file's weights are loaded into."""
        design, settings = named(method, replace(settings, encoder_weights=None))  # a model file names no file to open
        return design(len(classes), settings)
