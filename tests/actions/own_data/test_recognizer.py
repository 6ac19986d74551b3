import os
import shutil
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch

import gridlib
from gridlib import actions, io
from gridlib.actions.base import continual
from gridlib.actions.data.windows import cut, stack
from gridlib.actions.own_data import teaching
from gridlib.cli import main

MOVES = [(1.5, 3.6, "down"), (6, 8.1, "across")]


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr("gridlib.actions.own_data.recipes.slim_settings", actions.profile_settings)


def spans(found):
    return found[["start", "end"]].to_numpy()


@pytest.mark.slow
def test_raw_video_in_seconds_out_in_any_container(recognizer, make, tmp_path):
    for name in ("a.mp4", "b.MKV", "sub/c.avi", "d.mov"):
        make.video(tmp_path / name, MOVES, seed=40)
    found = recognizer.predict(tmp_path)
    assert list(found.columns) == ["video", "start", "end", "label", "score"]
    assert list(found.video[::2]) == ["a.mp4", "b.MKV", "d.mov", "sub/c.avi"]
    assert list(found.label) == ["down", "across"] * 4
    assert spans(found) == pytest.approx(np.array([move[:2] for move in MOVES] * 4), abs=0.45)
    assert recognizer.predict(str(tmp_path / "a.mp4")).equals(found[:2])


@pytest.mark.slow
def test_an_action_across_two_chunks_of_a_long_video_is_found_once(recognizer, make, tmp_path):
    found = recognizer.predict(make.video(tmp_path / "long.mp4", [(40, 42.1, "down")], seconds=50, seed=41))
    assert spans(found) == pytest.approx(np.array([[40, 42.1]]), abs=0.45)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0.04, 1, 12])
def test_a_short_video_or_one_with_no_action_gives_an_empty_table(recognizer, make, tmp_path, seconds):
    found = recognizer.predict(make.video(tmp_path / "idle.mp4", [], seconds))
    assert found.empty and list(found.columns) == recognizer.columns


@pytest.mark.slow
def test_a_far_slower_video_is_not_checked_until_its_like_is_taught(recognizer, make, tmp_path):
    for rate in (1, 5):
        make.video(tmp_path / f"videos/{rate}.mp4", MOVES, rate=rate)
    recognizer.save(tmp_path / "model")
    model = gridlib.load(tmp_path / "model")
    with pytest.warns(io.InputWarning, match=r"1\.mp4: has too few frames a second \(1\) .* taught at 25"):
        assert set(model.predict(tmp_path / "videos", min_score=0).video) == {"5.mp4"}
    rows = [f"{rate}.mp4,{start},{end},{label}" for rate in (1, 5) for start, end, label in MOVES]
    (tmp_path / "labels.csv").write_text("\n".join(["video,start,end,label", *rows]))
    model.update(tmp_path / "videos", tmp_path / "labels.csv", steps=1)
    assert model.predict(tmp_path / "videos").attrs["problems"] == []


@pytest.mark.slow
def test_a_table_from_excel_gives_the_same_model(recognizer, root, shared_store, tmp_path):
    rows = pd.read_csv(root / "videos/labels.csv").rename(columns=lambda name: f" {name.title()}")
    text = "Shift log;;;\r\n;;;\r\n" + rows.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    (tmp_path / "excel.csv").write_text(text.replace(".mp4", ""), "utf-8-sig", newline="")
    again = shared_store(actions.train, root / "videos", tmp_path / "excel.csv", "isas-lite", steps=120)
    assert again.predict(root / "videos/0.mp4").equals(recognizer.predict(root / "videos/0.mp4"))


@pytest.mark.slow
def test_a_loaded_model_learns_a_new_behaviour_and_keeps_the_old_even_where_they_are_unlabelled(
    recognizer, make, tmp_path
):
    recognizer.save(tmp_path / "model")
    model = gridlib.load(tmp_path / "model")
    report = model.update(*make.videos(tmp_path / "more", 7, ("aslant", "down"), 20, unlisted=["down"]), steps=120)
    assert list(report.index) == [("task 1", "across"), ("task 1", "down"), ("more", "aslant")]
    assert report["AP before"].tolist()[2] == 0 and report["AP after"].min() > 0.7
    moves = [(1, 3.1, "aslant"), (5, 7.1, "down"), (9, 11.1, "across")]
    assert list(model.predict(make.video(tmp_path / "all.mp4", moves, 13, 60)).label) == [name for *_, name in moves]


@pytest.mark.slow
def test_videos_listed_with_no_action_teach_what_is_none(recognizer, make, tmp_path):
    for number in range(2):
        make.video(tmp_path / f"{number}.mp4", [(2, 4.1, "aslant"), (6, 8.1, "aslant")], seed=number)
    (tmp_path / "labels.csv").write_text("video,start,end,label\n0.mp4\n1.mp4")
    model = deepcopy(recognizer)
    before = model.predict(tmp_path, min_score=0).score.max()
    with pytest.warns(io.InputWarning, match="optimistic"):
        model.update(tmp_path, tmp_path / "labels.csv", steps=48)
    assert not (model.predict(tmp_path, min_score=0).score > before / 2).any()


@pytest.mark.slow
def test_a_failed_update_leaves_the_model_as_it_was(recognizer, make, tmp_path, monkeypatch):
    def interrupted(network, *_):
        next(network.parameters()).data.zero_()
        raise KeyboardInterrupt

    model, (folder, table) = deepcopy(recognizer), make.videos(tmp_path, 2, ("aslant", "down"))
    monkeypatch.setattr("gridlib.actions.own_data.recognizer.teach", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.update(folder, table)
    assert model.predict(folder, min_score=0).equals(recognizer.predict(folder, min_score=0))


@pytest.mark.slow
@pytest.mark.parametrize("method", actions.METHODS)
def test_every_method_trains_is_saved_and_updates_with_a_new_class(method, tiny, make, tmp_path, monkeypatch):
    monkeypatch.setattr("gridlib.actions.baselines.ewc.FISHER_WINDOWS", 1)
    actions.train(*make.videos(tmp_path / "first", 2), method=method, steps=2).save(tmp_path / "model")
    shutil.rmtree(tmp_path / "first"), shutil.rmtree(tmp_path / "store")
    model = gridlib.load(tmp_path / "model")
    assert len(model.update(*make.videos(tmp_path / "second", 2, ("aslant", "down")), steps=2)) == 4
    assert model.classes == ["across", "down", "aslant"]


@pytest.mark.parametrize("network", [*dict.fromkeys(network for network, _ in actions.METHODS.values())])
def test_a_grown_network_answers_as_before_for_what_it_knew(network):
    settings, streams = (
        actions.profile_settings(),
        np.random.default_rng(0).integers(256, size=(32, 10, 32, 32), dtype=np.uint8),
    )
    windows = stack([cut(actions.Clip("", streams, 1, np.empty((0, 3)), ("a",)), 0, 32)], torch.device("cpu"))
    old, new = network(2, settings).eval(), network(4, settings).eval()
    for name, bias in new.named_parameters():
        bias.data -= 50 * name.startswith("score.2.bias")  # TriDet's choice of level listens to every class
    before, after = old.answer(windows), teaching.grown(old, new).answer(windows)
    torch.testing.assert_close(after.window_logits[:, [0, 1, 4]], before.window_logits)
    torch.testing.assert_close((after.step_logits[..., :2], after.distances), (before.step_logits, before.distances))


@pytest.mark.slow
def test_slow_actions_are_read_at_a_lower_rate(make, tmp_path):
    for name in "ab":
        make.video(tmp_path / f"{name}.mp4", [(2, 22, "down")], 24)
    (tmp_path / "labels.csv").write_text("video,start,end,label\na,2,22,down\nb,0:02,0:22,down")
    model = actions.train(tmp_path, tmp_path / "labels.csv", method="isas-lite", steps=36)
    assert model.every == 4
    assert spans(model.predict(tmp_path / "a.mp4", min_score=0).nlargest(1, "score")) == pytest.approx(
        np.array([[2, 22]]), abs=2.5
    )


@pytest.mark.slow
def test_the_tables_split_is_honoured_and_a_held_out_video_stays_so(make, tmp_path, monkeypatch):
    def teach(network, strategy, clips, *_):
        taught.append({clip.video for clip in clips})
        return []

    (folder, table), taught = make.videos(tmp_path / "videos", 5), []
    monkeypatch.setattr("gridlib.actions.own_data.recognizer.teach", teach)
    rows = pd.read_csv(table)
    rows.assign(
        split=rows.video.map({"0.mp4": "testing", "1.mp4": "Validation", "4.mp4": "holdout"}).fillna("train")
    ).to_csv(marked := tmp_path / "split.csv")
    model = actions.train(folder, marked, method="isas-lite")
    assert model.evaluate(folder, marked).loc["all classes", "to find"] == 4
    model.save(tmp_path / "model")
    gridlib.load(tmp_path / "model").update(folder, table, seed=5)
    assert taught[0] == {"2.mp4", "3.mp4"} < taught[1] and "1.mp4" not in taught[1]


@pytest.mark.slow
def test_a_broken_video_is_named_and_the_others_are_kept(recognizer, make, tmp_path):
    make.video(tmp_path / "good.mp4", MOVES)
    (tmp_path / "bad.mp4").write_bytes(b"not a video")
    (tmp_path / "camera.xyz").write_bytes(b"another format")
    with pytest.warns(io.InputWarning) as caught:
        assert set(recognizer.predict(tmp_path).video) == {"good.mp4"}
    assert "camera.xyz" in str(caught[0].message) and "bad.mp4" in str(caught[1].message)


@pytest.mark.slow
def test_lost_stretches_are_problems_and_the_rest_is_checked(recognizer, make, tmp_path):
    short, damaged = (make.video(tmp_path / "in" / name, MOVES) for name in ("short.mkv", "damaged.ts"))
    short.write_bytes(short.read_bytes()[: short.stat().st_size * 2 // 3])
    content = bytearray(damaged.read_bytes())
    content[len(content) * 3 // 4 : len(content) * 7 // 8] = bytes(len(content) * 7 // 8 - len(content) * 3 // 4)
    damaged.write_bytes(content)
    with pytest.warns(io.InputWarning, match="only in part") as caught:
        found = recognizer.predict(tmp_path / "in")
    first, second = found.attrs["problems"]
    assert len(caught) == 1 and "damaged.ts: damaged" in first and "short.mkv: cut short" in second
    assert list(found.groupby("video").label.first()) == ["down", "down"]
    recognizer.save(tmp_path / "model")
    assert main(["predict", str(tmp_path / "model"), str(short), "--out", str(tmp_path / "out")]) == 1
    (tmp_path / "labels.csv").write_text("video,start,end,label\nshort.mkv,1.5,3.6,down\ndamaged.ts,1.5,3.6,down")
    with pytest.warns(io.InputWarning) as caught:
        assert recognizer.evaluate(tmp_path / "in", tmp_path / "labels.csv").loc["down", "missed"] == 0
    assert "counts as missed" in str(caught[-1].message)


@pytest.mark.slow
def test_a_locked_subfolder_is_a_problem_and_the_rest_is_checked(recognizer, make, tmp_path, monkeypatch):
    def iterdir(folder):
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied")
        return (folder / name for name in os.listdir(folder))  # noqa: PTH208

    for name in ("gate.mp4", "locked/yard.mp4"):
        make.video(tmp_path / name, MOVES[:1], 5)
    monkeypatch.setattr(type(tmp_path), "iterdir", iterdir)
    with pytest.warns(io.InputWarning):
        found = recognizer.predict(tmp_path)
    (problem,) = found.attrs["problems"]
    assert list(found.video) == ["gate.mp4"] and "locked: cannot be read" in problem


@pytest.mark.slow
def test_a_saved_file_names_no_folder_and_no_video(tiny, make, tmp_path):
    folder, table = make.videos(tmp_path / "Secret Substation", 2)
    for video in folder.glob("*.mp4"):
        video.rename(folder / f"Secret crew {video.name}")
    rows = pd.read_csv(table)
    rows.assign(video="Secret crew " + rows.video).to_csv(table)
    model = actions.train(folder, table, method="isas-lite", steps=2)
    tasks = model.update(folder, table, steps=2).index.unique("task")
    assert list(tasks) == ["Secret Substation", "Secret Substation (2)"]
    model.save(tmp_path / "model")
    assert b"Secret" not in (tmp_path / "model").read_bytes()
    tasks = gridlib.load(tmp_path / "model").update(folder, table, steps=2).index.unique("task")
    assert list(tasks) == ["task 1", "task 2", "Secret Substation"]


@pytest.mark.slow
def test_joint_training_goes_on_with_the_old_exemplars(tiny, make, tmp_path, monkeypatch):
    model, sources = actions.train(*make.videos(tmp_path / "first", 2), method="joint", steps=2), []
    old, fit = [clip.source for clip in model.tasks[0].memory], continual.fit

    def spy(method, batches, *arguments, **options):
        sources.extend(clip.source for clip in batches.clips)
        return fit(method, batches, *arguments, **options)

    monkeypatch.setattr(continual, "fit", spy)
    model.update(*make.videos(tmp_path / "second", 2, seed=9), steps=2)
    assert old and all(any(one is source for source in sources) for one in old)
    assert len(sources) == 2 * len(old)  # the one new video is drawn as often as all of them


@pytest.mark.slow
def test_evaluate_leaves_out_taught_videos_under_any_name(recognizer, root, tmp_path):
    with pytest.warns(io.InputWarning, match=r"was taught them or copies of them \(7\)"):
        report = recognizer.evaluate(root / "videos", root / "videos/labels.csv")
    assert report.loc["all classes", "to find"] == 2
    shutil.copy(report.attrs["left out"][0], tmp_path / "copy.mp4")
    (tmp_path / "labels.csv").write_text("video,start,end,label\ncopy.mp4,1,3,down")
    with pytest.raises(io.InputError, match="taught every one"):
        recognizer.evaluate(tmp_path, tmp_path / "labels.csv")


@pytest.mark.slow
def test_a_video_that_had_to_be_both_taught_and_held_out_counts_as_taught(tiny, make, tmp_path):
    folder, table = make.videos(tmp_path, 1)
    pd.read_csv(table).assign(split="validation").to_csv(table)
    with pytest.warns(io.InputWarning, match="optimistic"):
        model = actions.train(folder, table, method="isas-lite", steps=2)
    with pytest.raises(io.InputError, match="taught every one"):
        model.evaluate(folder, table)


@pytest.mark.slow
def test_a_folder_a_class_gives_one_row_an_event_and_none_on_a_frozen_picture(make, tmp_path):
    for number in range(8):
        label, seconds = ("across", "down")[number % 2], 3 + number / 4
        make.video(tmp_path / f"clips/{label}/{number}.mp4", [(0, seconds, label)], seconds, number)
    with pytest.warns(io.InputWarning, match="no footage without an action"):
        model = actions.train(tmp_path / "clips", method="isas-lite", steps=60)
    assert model.classes == ["across", "down"]
    for label in model.classes:
        make.video(tmp_path / f"new/{label}/0.mp4", [(0, 4, label)], 4, 50)
    assert list(model.predict(tmp_path / "new").label) == model.classes
    assert model.evaluate(tmp_path / "new").loc["all classes", "missed"] == 0

    frozen = make.video(tmp_path / "frozen.mp4", [], seed=51)
    assert model.predict(frozen, min_score=0).empty
    model.still = model.classes
    assert len(model.predict(frozen, min_score=0))  # the network itself has never seen a picture without an action


@pytest.mark.slow
def test_only_new_models_thin_their_rows_and_hold_a_slow_videos_flow(recognizer, root, request):
    old = gridlib.load(request.config.rootpath / "tests/predictors/format-1/recognizer.safetensors")
    assert old.still == old.classes and not old.settings.sampling.hold_flow and recognizer.settings.sampling.hold_flow
    for model in (old, recognizer):
        found = model.predict(root / "videos/0.mp4", min_score=0.02)
        overlap = any((rows.start < rows.end.shift()).any() for _, rows in found.groupby("label"))
        assert overlap == (model is old)
