"""Model files."""

import json
import pickle
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

import gridlib
from gridlib import io
from gridlib.predictors import files

RELEASED = Path(__file__).parent / "format-1"
pytestmark = pytest.mark.slow
INPUTS = {"classifier": "photos/blue", "detector": "locations/bay 0", "recognizer": "videos/0.mp4"}
each_kind = pytest.mark.parametrize("kind", INPUTS)


@each_kind
def test_a_saved_model_answers_and_shows_itself_as_before(kind, request, root, tmp_path):
    model = request.getfixturevalue(kind)
    model.save(str(file := tmp_path / "new folder/模型.safetensors"))
    loaded = gridlib.load(file)
    file.unlink()
    assert loaded.predict(root / INPUTS[kind], min_score=0).equals(model.predict(root / INPUTS[kind], min_score=0))
    assert repr(loaded) == repr(model) and loaded.classes[0] in loaded._repr_html_()


@each_kind
def test_a_file_of_format_1_still_gives_its_answers(kind, request, root):
    request.getfixturevalue(kind)  # writes the inputs
    found = gridlib.load(RELEASED / f"{kind}.safetensors").predict(root / INPUTS[kind])
    wanted = pd.read_csv(RELEASED / f"{kind}.csv")
    assert len(wanted) and list(found.label) == list(wanted.label)
    numbers = wanted.columns.drop("label")
    assert found[numbers].to_numpy() == pytest.approx(wanted[numbers].to_numpy(), rel=0.05, abs=0.05)


def test_a_recognizer_of_format_1_still_learns(make, tmp_path):
    report = gridlib.load(RELEASED / "recognizer.safetensors").update(*make.videos(tmp_path, 2), steps=6)
    assert report["AP before"].iloc[0] > 0.5


class Payload:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


def test_damaged_foreign_and_newer_files_are_refused_clearly(detector, tmp_path, monkeypatch):
    detector.save(file := tmp_path / "model")
    whole = file.read_bytes()
    cases = [
        b"",
        whole[:-9],
        whole[:-9] + b"\x07" * 9,
        whole.replace(b"blue", b"glue"),
        pickle.dumps(Payload(tmp_path / "ran")),
    ]
    for content in cases:
        file.write_bytes(content)
        with pytest.raises(io.InputError, match="damaged"):
            gridlib.load(file)
    assert not (tmp_path / "ran").exists()
    save_file({"weights": torch.ones(1)}, file)
    with pytest.raises(io.InputError, match="not a model that gridlib saved"):
        gridlib.load(file)
    with monkeypatch.context() as patch:
        patch.setattr(files, "MODEL_FORMAT", 3)
        detector.save(file)
    with pytest.raises(io.InputError, match=r"newer gridlib \(format 3\)"):
        gridlib.load(file)


def test_a_backbones_settings_cannot_name_code(classifier, tmp_path):
    classifier.save(tmp_path / "model")
    *_, facts, tensors = files.read_model(tmp_path / "model")
    facts["backbone"] = facts["backbone"] | {"attn_implementation": "nobody/kernel", "auto_map": {"AutoModel": "x.Y"}}
    files.write_model(tmp_path / "model", "classifier", facts, tensors)
    assert "nobody" not in json.dumps(gridlib.load(tmp_path / "model").network.config)


def test_a_failed_save_leaves_the_earlier_file(detector, tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    detector.save(file := tmp_path / "models/model")
    monkeypatch.setattr(files.os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        detector.save(file)
    assert list(file.parent.iterdir()) == [file] and gridlib.load(file).classes == detector.classes
