import json
from pathlib import Path

import numpy as np
import pytest
import torch

import gridlib
from gridlib import change, io
from gridlib.change.base.detector import find_boxes
from gridlib.fewshot.own_data.descriptions import square
from gridlib.io.boxes import CORNERS

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.slow


@pytest.fixture
def exported(tmp_path, monkeypatch):
    """The graph is in float32, so the library is asked for the same."""
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)

    def session(model):
        model.export(file := tmp_path / "model.onnx")
        assert str(Path(gridlib.__file__).parent).encode() not in file.read_bytes()
        opened = onnxruntime.InferenceSession(file)
        return opened, {name: json.loads(text) for name, text in opened.get_modelmeta().custom_metadata_map.items()}

    return session


@pytest.mark.parametrize("released", [False, True])
def test_a_classifier_gives_the_same_labels_and_scores(released, classifier, exported, make, tmp_path):
    model = gridlib.load(Path(__file__).parent / "format-1/classifier.safetensors") if released else classifier
    session, facts = exported(model)
    assert (facts["classes"], facts["threshold"]) == (model.classes, model.threshold)
    photos = [*make.classes(tmp_path / "new", {"red": 2, "blue": 2, "green": 2}, seed=100).glob("*/*")]
    photos += [
        np.random.default_rng(0).integers(256, size=(90, 70, 3), dtype=np.uint8),
        np.full((50, 50, 3), 90, np.uint8),
    ]
    wanted = model.predict(photos, min_score=0)
    labels, scores = np.hstack([session.run(None, {"photo": square(one, facts["size"])}) for one in photos])
    assert [facts["classes"][int(label)] for label in labels] == list(wanted.label)
    assert scores == pytest.approx(wanted.score, abs=1e-3) and scores[-1] == 0 < scores.max()


def test_a_detector_gives_the_same_boxes_at_any_size(detector, exported, make, tmp_path):
    session, facts = exported(detector)
    place = make.locations(tmp_path / "new", 1, seed=50) / "bay 0"
    pair, counts = np.stack([io.read_image(place / name) for name in ("reference.png", "0.png")]), []
    for pixels in (pair, pair[:, 3:, :-7], np.tile(pair, (1, 3, 2, 1)), pair[[0, 0]]):
        boxes, scores, labels = session.run(None, dict(zip(["reference", "photo"], pixels)))
        wanted = find_boxes(detector.network, pixels[None], np.ones((1, 4)), detector.classes)
        wanted = wanted[wanted.score >= facts["threshold"]]
        found = np.column_stack([boxes, scores, labels])
        rows = np.column_stack([wanted[[*CORNERS, "score"]], wanted.label.map(facts["classes"].index)]).astype(float)
        np.testing.assert_allclose(*(one[np.lexsort(one[:, :2].round().T)] for one in (found, rows)), atol=1e-2)
        counts.append(len(boxes))
    assert counts[2] >= 6 and counts[3] == 0


def test_another_method_or_a_folder_is_refused_by_name(detector, make, tmp_path):
    with pytest.raises(IsADirectoryError, match=r"model\.onnx"):
        detector.export(tmp_path)
    other = change.train(make.locations(tmp_path / "locations", 3), method="CAG-Net", steps=2)
    with pytest.raises(ValueError, match="this detector is CAG-Net"):
        other.export(tmp_path / "model.onnx")
