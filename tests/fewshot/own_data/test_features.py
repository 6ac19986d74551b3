import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from gridlib.fewshot.own_data.features import RIDGE, SHARPNESS, ridge
from gridlib.training.dinov2 import FeatureExtractor


@pytest.mark.parametrize("count", [6, 40])
def test_ridge_matches_scikit_learn(count):
    features, labels, queries = torch.randn(count, 12), (torch.arange(count) % 5).clamp(max=2), torch.randn(4, 12)
    weights = (1 / (3 * labels.bincount()[labels])).numpy()
    spread = weights @ np.square(features.numpy() - weights @ features.numpy()).sum(1)
    wanted = Ridge(RIDGE * spread / 3).fit(features, np.eye(3)[labels], weights).predict(queries) - 1 / 3
    np.testing.assert_allclose(ridge(features, labels)(queries) / SHARPNESS, wanted, atol=1e-5)


@pytest.mark.slow
def test_a_backbone_with_other_weights_is_refused_not_left_random(backbone):
    network = FeatureExtractor.pretrained(backbone)
    weights = {f"other.{name}": value for name, value in network.checkpoint.items()}
    with pytest.raises(ValueError, match="not the weights of a DINOv2"):
        FeatureExtractor(network.config, weights)
