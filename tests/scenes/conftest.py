import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


@pytest.fixture
def lead_over_chance():
    """How far a linear classifier on these features beats guessing, in cross-validated balanced accuracy."""

    def lead(features, labels):
        model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=500))
        scores = cross_val_score(model, np.array(features, float), labels, scoring="balanced_accuracy", cv=3)
        return scores.mean() - 1 / len(set(labels))

    return lead


@pytest.fixture
def contents():
    """The bytes of every file under a folder, by relative path."""
    return lambda folder: {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
