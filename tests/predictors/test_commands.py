"""`gridlib train`, `predict`, `evaluate` and `compare`."""

import io
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import gridlib
from gridlib.cli import main
from gridlib.io import InputError
from gridlib.predictors.layouts import label_table, task_of

FOLDERS = {"classifier": "photos/blue", "detector": "locations/bay 0", "recognizer": "videos/0.mp4"}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, *more):
    return main([*line.split(), *map(str, more)])


def lay_out(names):
    Path("in").mkdir()
    for name in names.split():
        Path("in", name).parent.mkdir(exist_ok=True)
        Path("in", name).touch()
    return Path("in").absolute()


@pytest.mark.slow
@pytest.mark.parametrize("kind", FOLDERS)
def test_predict_writes_the_table_and_a_picture_a_file(kind, request, root):
    (model := request.getfixturevalue(kind)).save("model")
    assert run("predict model --out out", root / FOLDERS[kind]) == 0
    written, wanted = pd.read_csv("out/predictions.csv"), model.predict(root / FOLDERS[kind])
    pd.testing.assert_frame_equal(written.iloc[:, 1:], wanted.iloc[:, 1:], atol=1e-3, check_dtype=False)
    assert len(written) and all(Image.open(f"out/marked/{name}.jpg").width >= 480 for name in written.iloc[:, 0])


@pytest.mark.slow
def test_predict_names_bad_files_keeps_the_rest_and_fails(detector, make, capsys):
    folder = make.locations(Path("round"), 3, seed=30)
    detector.save("model")
    (folder / "bay 0/0.png").write_bytes(b"broken")
    shutil.copy(folder / "bay 2/0.png", folder / "bay 1/0.png")
    shutil.copy(folder / "bay 2/0.png", folder / "stray.png")
    assert run("predict model round --out out") == 1
    errors = capsys.readouterr().err
    assert all(cause in errors for cause in ("not a photo", "the same place", "stray.png: has no reference"))
    assert list(pd.read_csv("out/predictions.csv").file) == ["bay 0/1.png", "bay 1/1.png", "bay 2/0.png", "bay 2/1.png"]
    assert len(pd.read_csv("out/problems.csv")) == 3

    assert run("predict model round --out round/out") == 1 and not (folder / "out").exists()
    assert run("predict model round --out out --reference refrence.png") == 1
    assert len(pd.read_csv("out/predictions.csv")) == 4
    assert run("predict model --out out", folder / "bay 2/0.png", "--reference", folder / "bay 2/reference.png") == 0
    assert list(pd.read_csv("out/predictions.csv").label) == ["red"] and not Path("out/problems.csv").exists()
    assert [file.name for file in Path("out/marked").iterdir()] == ["0.png.jpg"]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["compare --backbone none", "predict model"])
def test_areas_can_be_ignored(command, detector, make):
    detector.save("model")
    make.locations(Path("in"), 1, seed=30)
    assert run(f"{command} in --out out") == 0
    boxes = pd.read_csv("out/predictions.csv").set_index("file").iloc[:, 2:] + [-4, -4, 4, 4]
    assert list(boxes.index) == ["bay 0/0.png", "bay 0/1.png"]
    areas = [f"--ignore={','.join(map(str, box))}" for box in boxes.clip(0).to_numpy()]
    assert run(f"{command} in --out out --reference", "in/bay 0/reference.png", *areas) == 0
    assert pd.read_csv("out/checked.csv").query("reason.isna()").status.tolist() == [*["clean"] * 3, "reference"]
    assert Path("out/report.html").read_text(encoding="utf-8").count("Passed over in every photo") == 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::gridlib.io.InputWarning")
@pytest.mark.parametrize("kind", FOLDERS)
def test_from_a_folder_to_a_model_to_its_scores(kind, make, request):
    for name, seed in ((Path("taught"), 0), (Path("new"), 50)):
        if kind == "classifier":
            make.classes(name, {"red": 3, "blue": 3}, seed)
        else:
            (make.locations if kind == "detector" else make.videos)(name, 2, seed=seed)
    options = ["--backbone", request.getfixturevalue("backbone")] if kind == "classifier" else ["--steps", 3]
    options += ["--method", "isas-lite"] * (kind == "recognizer")
    assert run("train taught --out models/model", *options) == 0
    model = gridlib.load("models/model")
    assert model.kind == kind and run("evaluate models/model new --out out") == 0
    wanted = model.evaluate("new", *["new/labels.csv"] * (kind == "recognizer"))
    written = pd.read_csv("out/scores.csv", index_col=0)
    pd.testing.assert_frame_equal(written, wanted, atol=1e-3, check_dtype=False, check_names=False)
    assert "Scores against your labels" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("names", "task"),
    [
        ("rust/1.jpg normal/1.jpg about.txt", "photos"),
        ("bay/reference.jpg bay/1.jpg bay/1.xml", "pairs"),
        ("A/1.jpg B/1.jpg", "pairs"),
        ("1.mp4 labels.csv", "videos"),
        ("1.mp4 1.jpg", "both photos and videos"),
        ("bay1/1.jpg bay1/1.xml bay2/1.jpg", "no reference photos"),
        ("ok/x_normal.jpg ok/x_1.jpg rust/1.jpg rust/2.jpg", "only some have a reference"),
        ("notes.txt", "no photos and no videos"),
    ],
)
def test_the_folder_tells_the_task_or_is_refused(names, task):
    if " " in task:
        with pytest.raises(InputError, match=task):
            task_of(lay_out(names))
    else:
        assert task_of(lay_out(names)) == task


@pytest.mark.parametrize(
    ("names", "table"),
    [("1.mp4 x.xlsx", "x.xlsx"), ("1.mp4 a.csv Labels.csv", "Labels.csv"), ("climb/1.mp4", None)],
)
def test_the_label_table_is_found(names, table):
    assert label_table(folder := lay_out(names)) == (table and folder / table)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train in --out in", "is a folder"),
        ("train in --out in/a.csv", "is not a model to replace"),
        ("train in --out in/a.csv/model", "cannot be written"),
        ("train missing --out model", "missing"),
        ("train in --out model", "name one with --labels"),
        ("train in --out model --task pairs --detector detr", "--detector is not for pairs"),
        ("train in --out model --task pairs --labels a.csv", "--labels is for videos"),
        ("predict model in --out out --ignore 0,0,9,9", "for a detector"),
        ("predict model in --out in/a.csv/..", "lies in the input folder"),
        ("predict model in/1.mp4 --out in/a.csv", "not a folder that can be written"),
        ("predict model in --out out --min-score 50", "from 0 to 1"),
    ],
)
def test_a_mistake_gets_one_line(line, cause, model, capsys):
    lay_out("1.mp4 a.csv b.csv")
    assert run(line) == 1
    (said,) = capsys.readouterr().err.splitlines()
    assert cause in said and [path.name for path in Path().iterdir()] == ["in"]


def test_output_in_a_narrow_code_page_is_no_failure(photos, predict, monkeypatch):
    photos({"a.png": 200})
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252", write_through=True))
    assert predict(out="结果") == 0 and b"??" in printed.getvalue()


BUSY = """
import signal, sys, time
from concurrent.futures import ThreadPoolExecutor
from gridlib import cli

def watch_a_long_video(options):
    with ThreadPoolExecutor() as threads:
        threads.submit(time.sleep, 600)
        signal.raise_signal(signal.SIGTERM)

cli._data, cli.GRACE = watch_a_long_video, 0.1
sys.exit(cli.main())
"""


@pytest.mark.slow
def test_a_stopped_command_does_not_wait_for_its_threads():
    ended = subprocess.run([sys.executable, "-c", BUSY, "data"], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (143, "gridlib: stopped before the end\n")
