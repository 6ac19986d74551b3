"""cag-few, our detector for scarce data: it learns which of `compare`'s proposals are defects, and of which kind."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

from gridlib.change.own_data.overlaps import distinct, is_nested
from gridlib.change.own_data.proposals import Proposals, ious
from gridlib.io.boxes import CORNERS

MIN_SCORE, MAX_REMEMBERED = 0.02, 2000
MIN_LIKENESS = 0.5  # below this, a proposal is like nothing that was taught, and its look has no say


@dataclass(frozen=True, eq=False)
class Example:
    """One pair's proposals, and its true boxes: (K, 5), corners and class."""

    proposals: Proposals
    truth: np.ndarray
    difficult: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))

    @cached_property
    def overlaps(self) -> np.ndarray:
        """(proposals, true boxes + 1): the IoU, and a last column of zeros."""
        return np.pad(ious(self.proposals.boxes, self.truth[:, :4]), ((0, 0), (0, 1)))

    def taught(self) -> Example:
        """Without the proposals on a `difficult` box, which are neither defects to learn nor harmless."""
        is_clear = ious(self.proposals.boxes, self.difficult).max(1, initial=0) <= self.overlaps.max(1)
        return Example(self.proposals.only(is_clear), self.truth)


@dataclass(frozen=True, eq=False)
class Ranker:
    """Linear functions of a proposal's evidence and look.

    The look only ever counts against one: that it is more like an unlabelled change, such as a passing van, than like
    any defect. So a defect of a new look, at a new place, is still found.
    """

    weights: np.ndarray  # of the evidence and of that likeness, and a bias
    naming: np.ndarray  # (look + 1, classes)
    margins: np.ndarray  # (4,): how far the true corners usually lie from a proposal's, in its sides
    defects: np.ndarray  # looks, as unit vectors
    harmless: np.ndarray

    @classmethod
    def fitted(cls, examples: Sequence[Example], n_classes: int) -> Self:
        """At least one proposal must match a true box."""
        examples = [example.taught() for example in examples]
        boxes, evidence, looks = (
            np.concatenate([getattr(one.proposals, part) for one in examples])
            for part in ("boxes", "evidence", "looks")
        )
        photo = np.repeat(np.arange(len(examples)), [len(one.proposals.boxes) for one in examples])
        overlap = np.concatenate([one.overlaps.max(1) for one in examples])
        truth = np.concatenate([np.pad(one.truth, ((0, 1), (0, 0)))[one.overlaps.argmax(1)] for one in examples])
        quality, matched = ((overlap - 0.3) / 0.4).clip(0, 1), overlap >= 0.5
        unlabelled = (overlap == 0) & (_scores(evidence, _logistic(evidence, quality)) > 0.1)
        defects, harmless = (np.flatnonzero(own)[:: 1 + own.sum() // MAX_REMEMBERED] for own in (matched, unlabelled))
        against = np.zeros(len(looks))
        for number in np.unique(photo):  # a proposal is not compared with those of its own photo
            others = (looks[rows[photo[rows] != number]] for rows in (defects, harmless))
            against[photo == number] = _against(looks[photo == number], *others)
        labels = truth[matched, 4].astype(int)
        namer = Ridge(0.1).fit(looks[matched], np.eye(n_classes)[labels], 1 / np.bincount(labels)[labels] ** 0.5)
        sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
        return cls(
            _logistic(np.column_stack([evidence, against]), quality),
            np.vstack([namer.coef_.reshape(n_classes, -1).T, namer.intercept_]),
            np.median(((truth[:, :4] - boxes) / sides)[matched], axis=0),
            looks[defects].astype(np.float16),
            looks[harmless].astype(np.float16),
        )

    def find(self, proposals: Proposals, classes: Sequence[str], min_score: float) -> pd.DataFrame:
        """`label`, `score` and corners, best first. A box is the mean of those that nearly coincide with it."""
        against = _against(proposals.looks, self.defects, self.harmless)
        scores = _scores(np.column_stack([proposals.evidence, against]), self.weights)
        votes = (ious(proposals.boxes, proposals.boxes) > 0.6) * scores
        boxes = votes @ proposals.boxes / votes.sum(1, keepdims=True)
        boxes = (boxes + self.margins * np.tile(boxes[:, 2:] - boxes[:, :2], 2)).clip(0, proposals.size * 2)
        rows = pd.DataFrame({"label": "", "score": scores} | dict(zip(CORNERS, boxes.T)))
        rows = distinct(rows[scores >= max(min_score, MIN_SCORE)], is_nested)
        kinds = (proposals.looks[rows.index] @ self.naming[:-1] + self.naming[-1]).argmax(1)
        return rows.assign(label=np.array(classes)[kinds])


def _against(looks: np.ndarray, defects: np.ndarray, harmless: np.ndarray) -> np.ndarray:
    defect, other = (
        (looks @ known.T.astype(looks.dtype)).max(1, initial=MIN_LIKENESS) for known in (defects, harmless)
    )
    return (other - defect).clip(0)


def _logistic(inputs: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The weights and the bias, for targets between 0 and 1."""
    mean, spread = inputs.mean(0), inputs.std(0) + 1e-6
    both, labels = np.tile((inputs - mean) / spread, (2, 1)), np.repeat([1, 0], len(inputs))
    model = LogisticRegression(alpha=30).fit(both, labels, np.concatenate([chances, 1 - chances]) + 1e-3)
    weights = model.coef_[0] / spread
    return np.append(weights, model.intercept_[0] - weights @ mean)


def _scores(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return expit(inputs @ weights[:-1] + weights[-1])
