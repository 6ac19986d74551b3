import numpy as np
import pandas as pd
import pytest
import torch

import gridlib
from gridlib import change, io
from gridlib.change.own_data import comparison
from gridlib.change.own_data.novelty import Novelty, novelty
from gridlib.change.own_data.proposals import Proposals, looks
from gridlib.change.own_data.ranker import Example, Ranker
from gridlib.io.boxes import CORNERS
from gridlib.training.dinov2 import BACKBONE, FeatureExtractor
from gridlib.training.pretrained import ModelUnavailable


@pytest.fixture(scope="module")
def few(make, root, pretrained):
    return change.train(make.locations(root / "few", 5), backbone=pretrained(BACKBONE))


def test_the_middle_patches_are_the_middle_layers(backbone, device):
    extractor, images = FeatureExtractor.pretrained(backbone).to(device), torch.rand(2, 3, 42, 28, device=device)
    wanted = torch.nn.functional.normalize(extractor(images)[:, 0, 1:], dim=2)
    assert torch.allclose(extractor.middle_patches(images), wanted, atol=1e-2)


def test_novelty_is_the_distance_to_the_nearest_neighbour_either_way(backbone, make):
    photos = np.stack([make.yard(seed, 56, 70) for seed in (0, 1)])
    distance, (first, second), _ = novelty(FeatureExtractor.pretrained(backbone), photos, np.ones((56, 70)), 20)
    for row, column in np.ndindex(4, 5):
        near = np.s_[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2]
        nearest = (first[near] @ second[row, column]).max(), (second[near] @ first[row, column]).max()
        assert distance[row, column] == pytest.approx(1 - min(nearest), abs=1e-5)


def test_a_look_is_the_mean_of_the_patches_under_the_box():
    features = np.tile(np.eye(4, dtype=np.float32).reshape(1, 2, 2, 4), (2, 1, 1, 1))
    (look,) = looks(np.array([[0.25, 0.5, 1, 1]]), Novelty(np.ones((2, 2)), features))
    assert look == pytest.approx(np.array([0, 0, 1, 2] * 2) / 10**0.5)


def test_an_unlabelled_look_counts_against_a_proposal_and_a_new_look_does_not():
    boxes = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10.0]])

    def proposals(*kinds):
        return Proposals(boxes, pd.DataFrame({"strength": [1, 1, 0]}), np.eye(4)[list(kinds)], (99, 99))

    ranker = Ranker.fitted([Example(proposals(0, 1, 2), np.array([[0, 0, 12, 10, 0]]))] * 100, 1)
    assert ranker.find(proposals(0, 1, 2), ["nest"], 0.5)[CORNERS].to_numpy() == pytest.approx(
        np.array([[0, 0, 12, 10]])
    )
    assert list(ranker.find(proposals(1, 3, 2), ["nest"], 0.5).xmin) == [20]


def test_a_difficult_box_is_not_remembered_as_harmless():
    boxes = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10.0]])
    proposals = Proposals(boxes, pd.DataFrame({"strength": [1, 1, 0]}), np.eye(3), (99, 99))
    ranker = Ranker.fitted([Example(proposals, np.array([[0, 0, 10, 10, 0]]), boxes[1:2])] * 100, 1)
    assert list(ranker.find(proposals, ["nest"], 0.5).xmin) == pytest.approx([0, 20])


def test_what_is_ignored_does_not_set_the_usual_distance(backbone, make):
    photos, covered = np.stack([make.yard(seed, 140, 140) for seed in (0, 1)]), np.ones((140, 140))
    covered[:70] = 0
    seen = novelty(FeatureExtractor.pretrained(backbone), photos, covered, 100)
    assert seen.usual == pytest.approx(np.quantile(seen.distance[5:], 0.3))


@pytest.mark.slow
def test_a_class_at_one_place_has_no_score_and_spoils_no_other(make, pretrained, tmp_path):
    folder = make.locations(tmp_path / "locations", 3)
    for file in folder.glob("bay [12]/1.*"):
        file.unlink()
    sentence, table = change.train(folder, backbone=pretrained(BACKBONE)).summary()
    assert "one place only: blue." in sentence
    assert table.loc["all classes", "to find"] == 3 and table.loc["red", "wrong"] == 0


@pytest.mark.slow
def test_a_few_pairs_are_enough_to_find_and_name_defects_at_new_places(few, make, tmp_path):
    assert few.method == "cag-few" and "At a new place, its AP" in few.summary()[0]
    report = few.evaluate(make.locations(tmp_path / "new", 3, seed=50))
    assert report.loc["all classes", ["to find", "missed", "wrong"]].tolist() == [6, 0, 0]


@pytest.mark.slow
def test_it_is_saved_whole_and_knows_what_it_was_taught(few, root, make, tmp_path):
    few.save(tmp_path / "model")
    again, folder = change.accelerated(gridlib.load(tmp_path / "model")), make.locations(tmp_path / "new", 1, seed=50)
    assert again.predict(folder).equals(few.predict(folder)) and repr(again) == repr(few)
    with pytest.raises(io.InputError, match="taught"):
        again.evaluate(root / "few")
    with pytest.raises(ValueError, match="Only cag-lite"):
        again.export(tmp_path / "model.onnx")


@pytest.mark.slow
def test_defects_that_compare_does_not_see_go_to_cag_lite(make, backbone, tmp_path, monkeypatch):
    folder = make.locations(tmp_path / "locations", 3)
    for place in folder.iterdir():
        (place / "1.png").write_bytes((place / "reference.png").read_bytes())
    monkeypatch.setattr("gridlib.change.own_data.recipes.MAX_STEPS", 2)
    with pytest.warns(io.InputWarning, match=r"(?s)Using cag-lite.*blue"):
        assert change.train(folder, backbone=backbone).method == "cag-lite"
    with pytest.raises(io.InputError, match="too faint for cag-few"):
        change.train(folder, "cag-few", backbone=backbone)


def test_without_the_download_compare_uses_pixels_and_says_so(make, monkeypatch):
    monkeypatch.setattr(comparison, "_default_extractor", lambda: ModelUnavailable("No network"))
    today = make.yard(0)
    today[10:30, 10:30] = 220, 30, 30
    with pytest.warns(io.InputWarning, match="pixels alone.* No network"):
        assert change.compare(make.yard(0), today).equals(change.compare(make.yard(0), today, backbone=None))
