from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gridlib
from gridlib import actions, io
from gridlib.cli import main
from gridlib.io.boxes import CORNERS
from gridlib.scenes.videos import save_mp4
from gridlib.training import pretrained

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("red_suits")]
AT_ONCE = {60: [(1, 3, "jump")], 130: [], 200: [(2, 4, "pace")]}


@pytest.mark.parametrize("sway", [0, 3])
def test_it_says_who_does_what_though_no_label_did(taught, crew, tmp_path, sway):
    found = taught.predict(crew.video(tmp_path / "new.mp4", AT_ONCE, seed=50, sway=sway))
    assert list(found.columns) == ["video", "start", "end", "label", "score", "track", *CORNERS]
    assert list(found.label) == ["jump", "pace"] and found.track.nunique() == 2
    assert found[["start", "end"]].to_numpy() == pytest.approx(np.array([[1, 3], [2, 4]]), abs=0.45)
    assert list((found.xmin + found.xmax) / 2) == pytest.approx([60, 200], abs=16)


def test_boxes_are_in_the_videos_own_pixels(taught, crew, tmp_path):
    save_mp4(tmp_path / "large.mp4", (frame.repeat(4, 0).repeat(4, 1) for _, frame in crew.frames(AT_ONCE, 5, 50)))
    found = taught.predict(tmp_path / "large.mp4")
    assert list((found.xmin + found.xmax) / 2) == pytest.approx([240, 800], abs=64)


def test_nobody_there_means_no_action(taught, make, tmp_path):
    found = taught.predict(make.video(tmp_path / "a grey thing shakes.mp4", [(1, 4, "down")], 5), min_score=0)
    assert found.empty and list(found.columns) == taught.columns


def test_seconds_that_are_too_dark_are_named(taught, crew, tmp_path):
    save_mp4(tmp_path / "dusk.mp4", (frame // (31 if time >= 2 else 1) for time, frame in crew.frames(AT_ONCE, 6)))
    with pytest.warns(io.InputWarning, match="too dark from 2.0 to 6.0 s"):
        taught.predict(tmp_path / "dusk.mp4")


def test_the_report_is_on_whole_subjects(taught, root):
    sentence, table = taught.summary()
    assert "Each of the 3 subjects" in sentence and (table["AP"] > 0.7).all()
    with pytest.raises(io.InputError, match="taught every one"):
        taught.evaluate(root / "Secret yard", root / "Secret yard/labels.csv")


def test_a_saved_file_answers_alike_and_holds_no_name_and_no_pixel(taught, crew, tmp_path):
    taught.save(tmp_path / "model")
    again, video = gridlib.load(tmp_path / "model"), crew.video(tmp_path / "new.mp4", AT_ONCE, seed=50)
    assert again.predict(video).equals(taught.predict(video)) and repr(again) == repr(taught)
    assert (
        b"Secret" not in (tmp_path / "model").read_bytes() and b'"U8"' not in (tmp_path / "model").read_bytes()[:99999]
    )


def test_update_learns_a_still_pose_and_keeps_the_rest_once_the_videos_are_gone(taught, crew, tmp_path):
    taught.save(tmp_path / "model")
    model = gridlib.load(tmp_path / "model")
    report = model.update(*crew.videos(tmp_path / "later", 4, ("lie", "jump"), seed=20), steps=100)
    assert list(report.index) == [("task 1", "jump"), ("task 1", "pace"), ("later", "jump"), ("later", "lie")]
    assert report.loc[("later", "lie"), "AP before"] == 0 and (report["AP after"] > 0.6).all()
    found = model.predict(crew.video(tmp_path / "new.mp4", {60: [(0, 8, "lie")], 200: [(2, 4, "pace")]}, seed=50))
    assert list(found.label) == ["lie", "pace"] and found.end[0] > 7


def test_from_one_video_of_a_crew_it_learns_who_acts(crew, backbone, tmp_path):
    acts = {70: [(1, 3, "jump"), (9, 11, "lie")], 180: [(5, 7, "pace")]}
    rows = (f"shift.mp4,{start},{end},{name}" for own in acts.values() for start, end, name in own)
    video = crew.video(tmp_path / "shift.mp4", acts, 13)
    (tmp_path / "labels.csv").write_text("\n".join(["video,start,end,label", *rows]))
    with pytest.warns(io.InputWarning, match="score is unknown"):
        model = actions.train(tmp_path, tmp_path / "labels.csv", steps=200, backbone=backbone)
    found = model.predict(video)
    assert model.still == ["lie"] and list(zip(found.label, found.xmin > 128)) == [
        ("jump", False),
        ("pace", True),
        ("lie", False),
    ]


def test_videos_that_are_taught_again_take_their_new_labels(taught, root, tmp_path):
    model, rows = deepcopy(taught), pd.read_csv(root / "Secret yard/labels.csv")
    rows.replace({"jump": "hop"}).query("label == 'hop'").to_csv(tmp_path / "hops.csv")
    report = model.update(root / "Secret yard", tmp_path / "hops.csv", steps=2)
    assert np.isnan(report["AP before"].iloc[-1]) and not model.tasks[0].passages
    assert {model.classes[int(label)] for one in model.tasks[1].passages for label in one.segments[:, 2]} == {
        "hop",
        "pace",
    }


def test_an_update_in_which_nobody_is_found_changes_nothing(taught, make, tmp_path):
    model = deepcopy(taught)
    with pytest.raises(io.InputError, match=r'Nobody is found .* "across", "down"'):
        model.update(*make.videos(tmp_path, 2))
    assert model.classes == taught.classes and len(model.tasks) == 1


def test_validation_videos_are_never_taught_and_one_video_has_no_score(crew, backbone, tmp_path):
    folder, table = crew.videos(tmp_path, 2)
    rows = pd.read_csv(table)
    rows.assign(split=rows.video.map({"0.mp4": "train", "1.mp4": "validation"})).to_csv(table)
    with pytest.warns(io.InputWarning, match="was taught them"):
        report = actions.train(folder, table, steps=2, backbone=backbone).evaluate(folder, table)
    assert report.attrs["left out"] == [str(folder / "0.mp4")]
    (folder / "1.mp4").unlink()
    rows[:2].to_csv(table)
    with pytest.warns(io.InputWarning, match="score is unknown"):
        assert "score is unknown" in repr(actions.train(folder, table, steps=2, backbone=backbone))


def test_without_people_or_without_the_download_it_uses_isas_lite_and_says_so(make, backbone, tmp_path, monkeypatch):
    data = make.videos(tmp_path, 2)
    with pytest.warns(io.InputWarning, match="Using isas-lite.* Nobody is found"):
        assert actions.train(*data, steps=2, backbone=backbone).method == "isas-lite"
    with pytest.raises(io.InputError, match="Nobody is found"):
        actions.train(*data, "isas-crew", backbone=backbone)
    with pytest.raises(pretrained.ModelUnavailable):
        actions.train(*data, backbone=tmp_path)

    def offline(source):
        raise pretrained.ModelUnavailable(f"{source} could not be downloaded")

    monkeypatch.setattr("gridlib.training.dinov2.model_folder", offline)
    with pytest.warns(io.InputWarning, match="Using isas-lite.* could not be downloaded"):
        assert actions.train(*data, steps=2).method == "isas-lite"


def test_the_command_writes_who_and_a_still_of_each_event(taught, crew, tmp_path):
    taught.save(tmp_path / "model")
    crew.video(tmp_path / "in/new.mp4", AT_ONCE, seed=50)
    assert main(["predict", str(tmp_path / "model"), str(tmp_path / "in"), "--out", str(tmp_path / "out")]) == 0
    assert pd.read_csv(tmp_path / "out/predictions.csv").track.nunique() == 2
    stills = np.array(Image.open(tmp_path / "out/marked/new.mp4.jpg"), int)[-160:-40, :798].reshape(120, 6, 133, 3)
    assert list((stills[..., 0] - stills[..., 2] > 60).mean((0, 2)) > 0.08) == [True, True] + [False] * 4
