import numpy as np
import pytest
from sklearn import metrics as sklearn

from gridlib import metrics


def sklearn_scores(truth, predicted, **options):
    scores = sklearn.precision_recall_fscore_support(truth, predicted, zero_division=0, **options)
    return {"accuracy": sklearn.accuracy_score(truth, predicted), **dict(zip(("precision", "recall", "f1"), scores))}


def test_each_episode_agrees_with_sklearn():
    # Few queries, so that some classes are never true or never predicted.
    truth, predicted = np.random.default_rng(0).choice([-1, 2, 3, 7, 900], size=(2, 30, 6))
    together = metrics.classification_scores(truth, predicted)
    for episode, labels in enumerate(zip(truth, predicted)):
        expected = pytest.approx(sklearn_scores(*labels, average="macro"))
        assert {name: values[episode] for name, values in together.items()} == expected
        assert metrics.classification_scores(*labels) == expected


def test_binary_scores_take_normal_as_positive():
    truth, predicted = np.random.default_rng(0).random((2, 30, 5)) < 0.5
    together = metrics.binary_scores(truth, predicted)
    for episode, (abnormal, alarm) in enumerate(zip(truth, predicted)):
        expected = sklearn_scores(~abnormal, ~alarm, average="binary")
        expected["false_alarm_rate"] = alarm[~abnormal].mean() if not abnormal.all() else 0
        expected["miss_rate"] = (~alarm[abnormal]).mean() if abnormal.any() else 0
        assert {name: values[episode] for name, values in together.items()} == pytest.approx(expected)
        assert metrics.binary_scores(abnormal, alarm) == pytest.approx(expected)


def test_confusion_agrees_with_sklearn_for_narrow_integers():
    truth, predicted = np.random.default_rng(0).integers(20, size=(2, 300), dtype=np.uint8)
    assert np.array_equal(
        metrics.confusion(truth, predicted, 22), sklearn.confusion_matrix(truth, predicted, labels=range(22))
    )


def test_unusable_labels_are_explained():
    with pytest.raises(ValueError, match="one shape"):
        metrics.classification_scores([0, 1], [0])
    with pytest.raises(ValueError, match="from 0 to 1"):
        metrics.confusion([0, 2], [0, 1], classes=2)
