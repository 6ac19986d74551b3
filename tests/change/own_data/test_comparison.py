import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib import colormaps
from torchvision.ops import batched_nms, box_iou

from gridlib import io, scenes
from gridlib.change.own_data.overlaps import distinct
from gridlib.io.boxes import CORNERS


@pytest.fixture(scope="module")
def day():
    return scenes.draw_intrusions(3)[1]


def grey(photo):
    return cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)


def painted(photo, palette):
    return colormaps[palette](grey(photo), bytes=True)[..., :3]


@pytest.mark.parametrize("colour", [(40, 70, 160), (120, 120, 120)])
@pytest.mark.parametrize("right", [128, 220])
def test_a_sheet_over_much_of_the_view_is_one_change(day, colour, right, compare):
    today = day.copy()
    today[:, :right] = colour
    found = compare(day, today)
    assert len(found) == 1
    assert box_iou(torch.tensor(found[CORNERS].to_numpy()), torch.tensor([[0, 0, right, 320]])) > 0.7


@pytest.mark.parametrize("tint", [(0.6, 0.6, 0.6), (0.6, 0.55, 0.65)])
def test_colour_that_a_night_photo_lacks_is_no_change(day, tint, compare):
    day = day.copy()
    day[100:150, 200:240] = 200, 40, 30
    night = (grey(day)[..., None] * tint).astype(np.uint8)
    assert compare(day, night).empty and compare(night, day).empty
    night[40:70, 50:90] = np.multiply(380, tint)
    assert compare(day, night)[CORNERS].to_numpy() == pytest.approx(np.array([[50, 40, 90, 70]]), abs=3)


def test_another_palette_is_no_change_or_is_refused(day, compare):
    assert compare(grey(day), painted(day, "inferno")).empty
    with pytest.raises(io.InputError, match="palette differs"):
        compare(painted(day, "viridis"), painted(day, "inferno"))
    hot = day.copy()
    hot[40:70, 50:90] = 0
    assert len(compare(painted(day, "inferno"), painted(hot, "inferno"))) == 1


def test_suppression_by_cells_is_torchvisions():
    corners, scores, labels = 600 * torch.rand(900, 2) - 50, torch.rand(900), torch.randint(2, (900,))
    boxes = torch.cat([corners, corners + 5 + 300 * torch.rand(900, 2) ** 3], 1)
    rows = pd.DataFrame(boxes.numpy(), columns=CORNERS).assign(score=scores.numpy(), label=labels.numpy())
    kept = distinct(rows, lambda shared, first, second: shared > 0.2 * (first + second - shared))
    assert 100 < len(kept) < 800
    assert list(kept.index) == batched_nms(boxes, scores, labels, 0.2).tolist()


def test_suppression_compares_a_box_only_with_its_neighbours():
    corners, asked = 40 * np.indices((60, 60)).reshape(2, -1).T, []
    rows = pd.DataFrame(np.hstack([corners, corners + 20]), columns=CORNERS).assign(score=1.0, label="change")
    assert len(distinct(rows, lambda *areas: asked.append(areas))) == 3600
    assert len(asked) < 10 * 3600
