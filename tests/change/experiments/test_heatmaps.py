from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from gridlib import change
from gridlib.change.experiments import heatmaps

BOX = [4.0, 4, 8, 8]


class OnePlace(change.Detector):
    """Its one box is as sure as the photos differ inside it."""

    def __init__(self):
        super().__init__(1, None)
        self.fused = nn.Conv2d(3, 1, 1, bias=False)
        nn.init.constant_(self.fused.weight, 1 / 3)

    def fused_layers(self):
        return [self.fused]

    def find(self, reference, inspection):
        scores = self.fused(inspection - reference)[:, :, 4:8, 4:8].mean((2, 3))
        return [{"boxes": one.new_tensor([BOX]), "labels": torch.zeros_like(one), "scores": one} for one in scores]


@pytest.fixture
def pairs():
    pixels = np.zeros((1, 2, 32, 32, 3), np.uint8)
    pixels[0, 1, 4:8, 4:8], pixels[0, 1, 20:28, 20:28] = 100, 255  # the defect, and a brighter change that is none
    return SimpleNamespace(pixels=pixels, targets=[np.array([[*BOX, 0]])])


def test_only_layercam_finds_the_place_that_a_score_came_from(pairs):
    right, wrong = (heatmaps.heatmaps(OnePlace(), pairs, [0], method) for method in ("LayerCAM", "GradCAM"))
    assert heatmaps.inside_share(right[0], pairs.targets[0]) == pytest.approx(1)
    assert heatmaps.inside_share(wrong[0], pairs.targets[0]) == pytest.approx(1600 / (1600 + 64 * 255), abs=1e-3)
    assert [heatmaps.deletion(OnePlace(), pairs, [0], maps).item() for maps in (right, wrong)] == [1, 0]


def test_a_randomised_copy_shares_no_weight_and_leaves_the_detector_alone():
    detector = OnePlace()
    assert (heatmaps.randomised(detector).fused.weight != 1 / 3).all() and (detector.fused.weight == 1 / 3).all()
