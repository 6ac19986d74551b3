"""Classification scores. Labels of shape (queries,) give one value; (episodes, queries) give one value an episode."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# A float for one set of queries, an array for many episodes.
Scores = dict[str, Any]


def confusion(truth: ArrayLike, predicted: ArrayLike, classes: int) -> np.ndarray:
    """Counts of shape (..., classes, classes): a row for each true class, a column for each predicted one."""
    truth, predicted = _alike(truth, predicted)
    for labels in (truth, predicted):
        if labels.dtype.kind not in "biu" or labels.min() < 0 or labels.max() >= classes:
            raise ValueError(f"labels must be integers from 0 to {classes - 1}")
    episodes = truth.shape[:-1]
    episode = np.arange(np.prod(episodes, dtype=int)).reshape(*episodes, 1)
    cell = (episode * classes + truth.astype(int)) * classes + predicted.astype(int)
    return np.bincount(cell.ravel(), minlength=episode.size * classes**2).reshape(*episodes, classes, classes)


def classification_scores(truth: ArrayLike, predicted: ArrayLike) -> Scores:
    """`accuracy`, and `precision`, `recall` and `f1` averaged over the classes that are true or predicted."""
    both = np.stack(_alike(truth, predicted))
    labels, codes = np.unique(both, return_inverse=True)
    true_codes, predicted_codes = codes.reshape(both.shape)
    counts = confusion(true_codes, predicted_codes, len(labels))
    right, actual, called = counts.diagonal(axis1=-2, axis2=-1), counts.sum(-1), counts.sum(-2)
    classes_present = (actual + called > 0).sum(-1)
    return _plain(
        accuracy=right.sum(-1) / actual.sum(-1),
        precision=_share(right, called).sum(-1) / classes_present,
        recall=_share(right, actual).sum(-1) / classes_present,
        f1=_share(2 * right, actual + called).sum(-1) / classes_present,
    )


def binary_scores(truth_is_abnormal: ArrayLike, predicted_abnormal: ArrayLike) -> Scores:
    """2-SCL's eq. 8 to 11, and the two rates that an operator asks for.

    As in that paper, *normal* is the positive class of `precision`, `recall` and `f1`. `false_alarm_rate` is the share
    of normal photos called abnormal, and `miss_rate` the share of abnormal photos called normal.
    """
    counts = confusion(truth_is_abnormal, predicted_abnormal, classes=2)
    passed, false_alarms, missed, caught = (counts[..., row, column] for row in (0, 1) for column in (0, 1))
    return _plain(
        accuracy=(passed + caught) / counts.sum((-2, -1)),
        precision=_share(passed, passed + missed),
        recall=_share(passed, passed + false_alarms),
        f1=_share(2 * passed, 2 * passed + missed + false_alarms),
        false_alarm_rate=_share(false_alarms, passed + false_alarms),
        miss_rate=_share(missed, missed + caught),
    )


def _alike(truth: ArrayLike, predicted: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    if truth.shape != predicted.shape or truth.ndim == 0 or truth.size == 0:
        raise ValueError(f"truth and predicted need one shape, not empty: got {truth.shape} and {predicted.shape}")
    return truth, predicted


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """A share of nothing is 0, as in scikit-learn."""
    return part / np.maximum(whole, 1)


def _plain(**scores: np.ndarray) -> Scores:
    return {name: value if np.ndim(value) else float(value) for name, value in scores.items()}
