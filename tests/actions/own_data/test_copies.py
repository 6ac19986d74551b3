import shutil

import av
import cv2
import numpy as np
import pandas as pd
import pytest

import gridlib
from gridlib import io
from gridlib.actions.own_data import holdout
from gridlib.actions.own_data.copies import copies, signatures
from gridlib.io import public
from gridlib.scenes.videos import save_mp4

MOVES = [(1.5, 3.6, "down"), (6, 8.1, "across")]


def saved_again(source, file, rate=25, scale=1, start=0, end=None):
    frames = [frame for _, frame in io.read_frames(source, rate)][round(start * rate) : end and round(end * rate)]
    with av.open(str(file), "w") as container:
        stream = container.add_stream("libx264", rate, {"crf": "26", "preset": "ultrafast"})
        size = stream.codec_context.width, stream.codec_context.height = [
            round(scale * n) for n in frames[0].shape[1::-1]
        ]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.resize(frame, size), "rgb24")))
        container.mux(stream.encode())
    return file


def listed(files):
    table = pd.DataFrame({"video": [file.name for file in files], "file": files})
    return io.Videos(table, table[["video"]].assign(start=1, end=2, label="down"))


@pytest.mark.parametrize("how", [{}, {"scale": 0.5}, {"scale": 2, "rate": 30}, {"start": 1.04, "end": 4}], ids=str)
def test_a_copy_is_known_either_way_round_but_not_other_work_or_another_place(how, make, tmp_path):
    original, other = make.video(tmp_path / "0.mp4", MOVES), make.video(tmp_path / "1.mp4", [(1.5, 3.6, "aslant")])
    known = signatures([original, other, make.video(tmp_path / "elsewhere.mp4", MOVES, seed=1)])
    copy = signatures([saved_again(original, tmp_path / "copy.mp4", **how)])
    assert copies(copy, known).tolist() == copies(known, copy).T.tolist() == [[True, False, False]]


def test_a_copy_that_opens_on_a_black_picture_is_known(make, tmp_path):
    frames = [frame for _, frame in io.read_frames(make.video(tmp_path / "0.mp4", MOVES), 12.5)]
    save_mp4(original := tmp_path / "late.mp4", [0 * frames[0]] * 15 + frames)
    assert copies(signatures([saved_again(original, tmp_path / "copy.mp4")]), signatures([original])).all()


def test_videos_with_no_movement_or_of_a_moment_are_no_copies(make, tmp_path):
    files = [make.video(tmp_path / "0.mp4", []), make.video(tmp_path / "1.mp4", [(0, 1, "down")], seconds=0.04)]
    marks = signatures(files)
    assert not copies(marks, marks).any() and copies(marks, []).shape == (2, 0)


def test_groups_that_share_footage_become_one(make, tmp_path):
    whole, still = make.video(tmp_path / "whole.mp4", MOVES), make.video(tmp_path / "still.mp4", [])
    cuts = [saved_again(whole, tmp_path / f"{start}.mp4", start=start, end=start + 4) for start in (1, 5)]
    files = [*cuts, whole, still, tmp_path / "renamed.mp4", make.video(tmp_path / "other.mp4", [(2, 5, "aslant")])]
    shutil.copy(still, files[4])
    assert holdout.with_copies(pd.Series([*"abcdef"]), listed(files)).tolist() == [0, 0, 0, 1, 1, 2]


def test_what_an_earlier_task_taught_is_not_held_out(make, tmp_path):
    old, new = make.video(tmp_path / "old.mp4", MOVES), make.video(tmp_path / "new.mp4", [(2, 5, "aslant")])
    files = [saved_again(old, tmp_path / "again.mp4"), new, make.video(tmp_path / "more.mp4", [(4, 9, "across")])]
    for taught, wanted in [([], True), (signatures([old]), False)]:
        held = pd.concat(holdout.assign_roles(listed(files), [], taught, seed)["held"] for seed in range(8))
        assert held["again.mp4"].any() == wanted and held.sum() == 8


@pytest.mark.slow
def test_a_saved_recognizer_is_not_scored_on_a_cut_from_what_it_was_taught(recognizer, root, make, tmp_path):
    roles = holdout.known_roles(recognizer.tasks)
    taught = next(file for file in io.video_files(root / "videos") if not roles[holdout.digest(file)])
    saved_again(taught, tmp_path / "cut.mp4", scale=0.75, start=0.6, end=9)
    make.video(tmp_path / "new.mp4", [(3, 5.1, "down")], seed=50)
    (tmp_path / "labels.csv").write_text("video,start,end,label\ncut.mp4,1,3,down\nnew.mp4,3,5.1,down")
    recognizer.save(tmp_path / "model")
    with pytest.warns(io.InputWarning, match="copies of them"):
        report = gridlib.load(tmp_path / "model").evaluate(tmp_path, tmp_path / "labels.csv")
    assert report.attrs["left out"] == [str(tmp_path / "cut.mp4")] and report.loc["all classes", "to find"] == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:KTH videos left out")
def test_real_people_on_one_path_are_told_apart_and_their_copies_known(public_data, tmp_path):
    files = list(public.kth().videos["file"][:24])
    again = [saved_again(file, tmp_path / f"{file.stem}.mp4", rate=30, start=0.5) for file in files[:6]]
    known = signatures(files)
    assert (copies(known + signatures(again), known) == np.eye(24, dtype=bool)[[*range(24), *range(6)]]).all()


def test_a_folder_of_nothing_but_copies_holds_none_out(make, tmp_path):
    old = make.video(tmp_path / "old.mp4", MOVES)
    roles = holdout.assign_roles(listed([saved_again(old, tmp_path / "again.mp4")]), [], signatures([old]), 0)
    assert roles["held"].tolist() == [False]
