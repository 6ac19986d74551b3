"""The classifier that `train` gives: using, explaining and scoring it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from gridlib import io
from gridlib.fewshot.base.learner import Learner
from gridlib.fewshot.base.settings import Settings
from gridlib.fewshot.baselines.methods import METHODS
from gridlib.fewshot.own_data import heatmaps, open_set
from gridlib.fewshot.own_data.copies import copies, is_copy_by_features
from gridlib.fewshot.own_data.descriptions import Description, Network, contrast, describe, describe_files, square
from gridlib.fewshot.own_data.features import photo_features, ridge
from gridlib.fewshot.own_data.validation import share_right
from gridlib.io.depth import Levels
from gridlib.io.problems import Problems, warn_about
from gridlib.predictors.export import write_onnx
from gridlib.predictors.files import Facts, Tensors
from gridlib.predictors.marks import MAX_SIDE, mark_photo
from gridlib.predictors.model import Answers, Model, listed, readable
from gridlib.training import inference, upload
from gridlib.training.dinov2 import FeatureExtractor, patch_features
from gridlib.training.parallel import in_threads

OURS, UNSURE = "dinov2-ridge", "unsure"
OUTCOMES = ["right", UNSURE, "wrong"]
MAX_SHOTS = 20  # of each class, for a method that compares a photo with every shot
MIN_CONTRAST = 5.0  # grey levels; a photo that spans fewer is blank


@dataclass(repr=False, eq=False)
class Classifier(Model):
    """Names a photo's class, or says `unsure`. `fewshot.train` makes one, and `gridlib.load` opens a saved one.

    A photo's score, from 0 to 1, is the probability of its nearest class times its open-set score, which says how
    near it lies to the photos that were taught. Below `threshold`, the label is `unsure`. A blank photo scores 0,
    as does a thermal photo that is much hotter than all of those.
    """

    kind = "classifier"
    columns = ["file", "label", "score"]  # noqa: RUF012

    method: str
    network: Network
    settings: Settings
    classes: list[str]
    features: Tensor  # of the training photos
    labels: Tensor
    threshold: float
    backbone: dict[str, Any] | None  # the shape of a pretrained network
    levels: Levels | None = None  # the one scale on which 16-bit and float photos are read
    min_contrast: float = MIN_CONTRAST
    thumbnails: Tensor | None = None  # of the training photos
    memory: Tensor | None = None  # some of their patches
    # From cross-validation, where there were photos enough:
    usual_distances: Tensor | None = None  # of a new photo from those taught, for each class
    usual_worst: float = 0.0  # the distance of a new photo's worst patches from the memory
    held_out: pd.DataFrame = field(default_factory=pd.DataFrame)  # a row a photo: label, group, and `OUTCOMES`

    def predict(
        self, photos: io.ImageSource | Iterable[io.ImageSource], min_score: float | None = None
    ) -> pd.DataFrame:
        """A row a photo: `file`, `label` and `score`.

        `photos` is a folder, a file, a PIL image, an array (H, W, 3), or a list of photos. `min_score` replaces the
        `threshold`: with 0, the label is always the nearest class.
        """
        if isinstance(photos, str | Path):
            return self.predict_files(photos, min_score)
        is_one = isinstance(photos, Image.Image) or (isinstance(photos, np.ndarray) and photos.ndim < 4)
        each: list[Any] = [photos] if is_one else list(photos)  # type: ignore[arg-type]
        return self.table(in_threads(self._namer(min_score), each, "Naming"))

    def explain(self, photo: io.ImageSource) -> Image.Image:
        """The photo in grey, with its label and score, under a heatmap that runs from red to yellow.

        The heat is on what decided its class. If it is `unsure`, or the model has one class, the heat is on the patches
        that are unlike all that were taught.
        """
        if self.memory is None:
            raise ValueError("This model keeps no patches to explain with. Train it again, with the default method")
        seen = self._describe(photo)
        row = self._row(photo, seen, None)
        if row["label"][0] == UNSURE or len(self.classes) == 1:
            heat = heatmaps.unfamiliar(open_set.patch_distances(seen.patches, self.memory), self.usual_worst)
        else:
            heat = heatmaps.evidence(seen.tokens, self._logits)  # type: ignore[arg-type]
        return mark_photo(heatmaps.heat_over(io.read_image(photo, MAX_SIDE, self.levels), heat), row, self.classes)

    def evaluate(self, folder: str | Path, min_score: float | None = None) -> pd.DataFrame:
        """On a folder of classes: the shares named rightly, left unsure and named wrongly, for each class and all.

        Photos that were taught, and their copies, are left out. A warning names them, as does `attrs["left out"]`.
        """
        truth, named, taught = io.read_class_folders(folder), [], []
        described = describe_files(self.network, list(truth["file"]), self.settings.size, self.levels)
        for file, label, photo in zip(truth["file"], truth["label"], described):
            named.append(self._row(file, photo, min_score)["label"][0])
            taught.append(self._was_taught(photo, label))
        left_out, new = list(map(str, truth["file"][taught])), truth.assign(named=named).drop(truth.index[taught])
        warn_about("Photos left out of the scores, because the model was taught them or copies of them", left_out)
        known = new["label"].isin(self.classes)
        shares = outcomes(known & (new["named"] == new["label"]), new["named"] == UNSURE)
        report = by_class(shares, new["label"].where(known, new["label"] + " (not taught)"))
        report = pd.concat([report, shares[known].mean().to_frame("all taught classes").T.assign(photos=known.sum())])
        report.attrs["left out"] = left_out
        return report

    def export(self, file: str | Path) -> None:
        """Write the classifier as ONNX: from a `photo` of (size, size, 3) bytes to its `label`'s index and `score`.

        The metadata has `classes`, `threshold`, `size` and `levels`. Below the threshold, the answer is `unsure`.
        """
        if isinstance(self.network, Learner):
            raise ValueError(f"Only the default method can be exported, and this classifier is {self.method}")
        photo = torch.zeros(self.settings.size, self.settings.size, 3, dtype=torch.uint8)
        (graph := Graph(self, self.network.cpu()))(photo)  # so that the ridge is solved now, and not in the graph
        facts = {"classes": self.classes, "threshold": self.threshold, "size": len(photo), "levels": self.levels}
        write_onnx(file, graph, {"photo": photo}, ["label", "score"], facts)

    def answers(self, source: Path, problems: Problems, min_score: float | None) -> Answers:
        """Each photo of a folder, or the one file, with its row."""
        files = listed(source, io.image_files, "photos")
        return readable(self._namer(min_score), dict(zip(files, files)), problems, "Naming")

    def mark(self, file: Path, rows: pd.DataFrame) -> Image.Image:
        """The photo with its label and score."""
        return mark_photo(io.read_image(file, levels=self.levels), rows, self.classes)

    def summary(self) -> tuple[str, pd.DataFrame]:
        """The cross-validated score in a sentence, and for each class in a table."""
        what = f"classifier of {len(self.classes)} classes" if len(self.classes) > 1 else "detector of anomalies"
        sentence = f"A {what} ({self.method}), unsure below {self.threshold:.2g}. "
        table = pd.DataFrame({"photos taught": self.labels.bincount().numpy()}, self.classes)
        if len(self.held_out):
            shares = by_class(self.held_out[OUTCOMES], self.held_out["label"])
            table = table.join(shares[OUTCOMES])
            sentence += f"Cross-validated, the percentage named rightly is {share_right(self.held_out)}. "
            if untested := table.index[table["right"].isna()].tolist():
                sentence += f"For {len(untested)} of the classes it is unknown: they have too few distinct photos. "
            if len(self.classes) == 1:
                sentence += "How many faults it finds is unknown until you evaluate it on some."
        else:
            sentence += "Its score is unknown: evaluate it on other photos. "
            if self.usual_distances is None:
                sentence += "With no cross-validated threshold, it may give a new fault a known class."
        return sentence.strip(), table

    @classmethod
    def build(cls, method: str, classes: list[str], settings: Settings) -> Learner:
        """A paper's method, untrained."""
        return METHODS[method](settings)

    @classmethod
    def network_from(cls, facts: Facts, weights: Tensors) -> nn.Module:
        """The feature extractor or the paper's method that a file holds."""
        if facts["backbone"]:
            return FeatureExtractor(facts["backbone"], weights)
        return super().network_from(facts, weights)

    def _describe(self, photo: io.ImageSource) -> Description:
        return describe(self.network, square(photo, self.settings.size, self.levels))

    def _namer(self, min_score: float | None) -> Callable[[io.ImageSource], pd.DataFrame]:
        self._logits(self.features[:1])  # so that the ridge is solved once, and not in each thread
        return lambda photo: self._row(photo, self._describe(photo), min_score)

    def _row(self, source: io.ImageSource, photo: Description, min_score: float | None) -> pd.DataFrame:
        label, certainty = self.nearest(photo.features, photo.tokens)
        is_legible = photo.contrast >= self.min_contrast and not open_set.is_off_scale(source, self.levels)
        score = float(certainty) if is_legible else 0.0
        name = self.classes[label] if score >= self.least_score(min_score) else UNSURE
        file = io.folders.absolute(source) if isinstance(source, str | Path) else None
        return pd.DataFrame([(file, name, score)], columns=self.columns)

    def nearest(self, features: Tensor, tokens: Tensor | None) -> tuple[Tensor, Tensor]:
        """For one photo: the index of its nearest class, and its score if it is legible. Both are (1,)."""
        probability, label = self._logits(features[None]).softmax(1).max(1)
        if self.memory is None or self.usual_distances is None or tokens is None:
            return label, probability * open_set.token_score(self.class_tokens(features[None]), *self._reaches)
        worst = open_set.worst_patches(open_set.patch_distances(patch_features(tokens[None])[0], self.memory))
        distance = open_set.photo_distance(worst, features, self.features)
        return label, probability * open_set.open_set_score(distance, self.usual_distances[label])

    def _was_taught(self, photo: Description, label: str) -> bool:
        """A copy under another label stays in: that does not flatter, and a small fault may be all that differs."""
        if label not in self.classes:
            return False
        of_its_class = self.labels == self.classes.index(label)
        if self.thumbnails is None:
            return is_copy_by_features(F.normalize(photo.features.flatten(), dim=0), self._unit_features, of_its_class)
        return bool(copies(photo.thumbnail[None], self.thumbnails[of_its_class]).any())

    def class_tokens(self, features: Tensor) -> Tensor:
        """The part of photos' features that says what scene they show, as unit vectors. For a paper's method, all."""
        return F.normalize(
            features.flatten(1) if isinstance(self.network, Learner) else features[:, : self.network.width]
        )

    @cached_property
    def _unit_features(self) -> Tensor:
        return F.normalize(self.features.flatten(1))

    @cached_property
    def _reaches(self) -> tuple[Tensor, Tensor]:
        known = self.class_tokens(self.features)
        return known, open_set.token_reaches(known, self.labels, pretrained=self.method == OURS)[self.labels]

    @cached_property
    def _logits(self) -> Callable[[Tensor], Tensor]:
        learner = self.network
        if not isinstance(learner, Learner):
            return ridge(self.features, self.labels)
        shots = min(MAX_SHOTS, int(self.labels.bincount().max()))  # smaller classes repeat their photos
        members = [(self.labels == label).nonzero()[:, 0] for label in range(len(self.classes))]
        support = self.features[torch.stack([own[torch.arange(shots) * len(own) // shots] for own in members])]

        def score(queries: Tensor) -> Tensor:
            with inference(learner) as device:
                return learner.score(upload(support[None], device), upload(queries[None], device))[0].float().cpu()

        return score


class Graph(nn.Module):
    """What `export` writes."""

    def __init__(self, classifier: Classifier, extractor: FeatureExtractor):
        super().__init__()
        self.classifier, self.tokens = classifier, extractor.tokens
        self.layers = nn.ModuleList(extractor.children())  # the extractor's own `state_dict` has other names
        self.embeddings = nn.ParameterList(extractor.parameters(recurse=False))

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        images = photo.permute(2, 0, 1)[None] / 255
        tokens = self.tokens(images)
        label, score = self.classifier.nearest(photo_features(tokens)[0], tokens[0])
        return label, score * (contrast(images) >= self.classifier.min_contrast)


def outcomes(right: pd.Series, unsure: pd.Series) -> pd.DataFrame:
    """A row a photo, in which one of `OUTCOMES` is true."""
    return pd.DataFrame(dict(zip(OUTCOMES, (right & ~unsure, unsure, ~right & ~unsure))))


def by_class(shares: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """A row a label: its number of `photos`, and the share of each outcome."""
    rows = shares.groupby(labels)
    return rows.mean().assign(photos=rows.size())[["photos", *OUTCOMES]]
