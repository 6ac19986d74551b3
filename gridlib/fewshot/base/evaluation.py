"""Scoring episodes: each photo is embedded once, and episodes are scored in batches."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gridlib import metrics
from gridlib.fewshot.base.learner import Learner
from gridlib.fewshot.data.episodes import affordable_queries, class_members, draw_episodes, way_labels
from gridlib.fewshot.data.photos import Photos
from gridlib.training import inference, seeded, upload

VALUES_A_BATCH = 2**21


@dataclass(frozen=True)
class Outcome:
    """`truth` and `predicted` are (episodes, queries) ways; `labels` (episodes, n_way) gives each way's class."""

    truth: np.ndarray
    predicted: np.ndarray
    labels: np.ndarray
    classes: list[str]

    def scores(self) -> pd.DataFrame:
        """Accuracy and macro precision, recall and F1: a row an episode."""
        return pd.DataFrame(metrics.classification_scores(self.truth, self.predicted))

    def accuracy(self) -> metrics.Interval:
        """The mean over episodes, with its 95% interval."""
        return metrics.interval(self.scores()["accuracy"], over="episodes")

    def intervals(self) -> dict[str, metrics.Interval]:
        """The same for each of the `scores`."""
        return _intervals(self.scores())

    def minus(self, other: Outcome) -> metrics.Interval:
        """How much more accurate than `other`, paired episode by episode."""
        return metrics.paired_interval(self.scores()["accuracy"], other.scores()["accuracy"], over="episodes")

    def binary_intervals(self, normal: list[str]) -> dict[str, metrics.Interval]:
        """Eq. 8 to 11 and the false-alarm rate, where the `normal` classes stand against all others."""
        abnormal = ~np.isin(self.classes, normal)
        return _intervals(pd.DataFrame(metrics.binary_scores(*(abnormal[labels] for labels in self._as_classes()))))

    def confusion(self) -> pd.DataFrame:
        """The share of each true class (row) given each name (column)."""
        truth, predicted = self._as_classes()
        counts = metrics.confusion(truth.ravel(), predicted.ravel(), len(self.classes))
        return pd.DataFrame(counts / counts.sum(1, keepdims=True).clip(1), self.classes, self.classes)

    def _as_classes(self) -> tuple[np.ndarray, np.ndarray]:
        return np.take_along_axis(self.labels, self.truth, 1), np.take_along_axis(self.labels, self.predicted, 1)


def _intervals(scores: pd.DataFrame) -> dict[str, metrics.Interval]:
    return {str(name): metrics.interval(values, over="episodes") for name, values in scores.items()}


def embed_photos(learner: Learner, photos: Photos) -> Tensor:
    """The features (N, ...) of all photos, in float32: rounding in lower precision would depend on the batch."""
    with inference(learner) as device:
        return torch.cat(
            [learner.embed(photos.whole(chosen, device)) for chosen in torch.arange(len(photos)).split(64)]
        )


def evaluate(
    learner: Learner, photos: Photos, n_shot: int, *, n_way: int = 5, n_query: int = 15, episodes: int = 600
) -> Outcome:
    """The learner's answers to `episodes` of `n_way` classes, each with `n_shot` support and `n_query` query photos.

    Every learner gets the same episodes, so differences between learners can be paired.
    """
    n_way, n_query = min(n_way, len(photos.classes)), affordable_queries(photos, n_shot, n_query)
    with seeded(0):
        chosen = draw_episodes(class_members(photos), episodes, n_way, n_shot + n_query)
    features = embed_photos(learner, photos)
    predicted = []
    with inference(learner) as device:
        for batch in upload(chosen, device).split(max(1, VALUES_A_BATCH // features[chosen[0]].numel())):
            support, queries = features[batch[:, :, :n_shot]], features[batch[:, :, n_shot:].flatten(1)]
            predicted.append(learner.score(support, queries).argmax(-1))
    truth = way_labels(n_way, n_query).repeat(episodes, 1)
    labels = photos.labels[chosen[:, :, 0]]
    return Outcome(truth.numpy(), torch.cat(predicted).cpu().numpy(), labels.numpy(), photos.classes)
