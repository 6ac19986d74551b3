import csv

import av
import numpy as np
import pytest
from numpy.random import default_rng

from gridlib.scenes import ACTIONS, WEATHERS, write_videos
from gridlib.scenes.shifts import FRAME_RATE, plan_shift
from gridlib.scenes.videos import film

SECONDS, SIZE = 12, 48


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    write_videos(folder, 2, SECONDS, SIZE)
    return folder


def read_labels(folder):
    return list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))


def planned_actions(seed, seconds):
    plan = plan_shift(default_rng(seed), round(seconds * FRAME_RATE), [-0.8, 0, 0.8], 0.2)
    return [stretch for stretch in plan if stretch.label]


def test_the_table_names_every_video_and_stays_within_it(folder):
    rows = read_labels(folder)
    names = {f"worker0{worker}_{weather}.mp4" for worker in (0, 1) for weather in WEATHERS}
    assert list(rows[0]) == ["video", "start", "end", "label", "subject", "scenario"]
    assert {row["video"] for row in rows} == {path.name for path in folder.glob("*.mp4")} == names
    for row in rows:
        assert row["video"] == f"{row['subject']}_{row['scenario']}.mp4"
        assert row["label"] in ACTIONS
        assert 0 < float(row["start"]) < float(row["end"]) < SECONDS


def test_the_file_shows_the_labelled_action_at_the_labelled_time(folder):
    plan, frames = film(0, 1, "sunny", round(SECONDS * FRAME_RATE), SIZE)
    drawn = np.array(list(frames), float)
    with av.open(str(folder / "worker01_sunny.mp4")) as video:
        decoded = {round(frame.time, 2): frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)}
    assert list(decoded) == [round(index / FRAME_RATE, 2) for index in range(150)]
    assert decoded[0].shape == (SIZE, 64, 3)

    row = next(row for row in read_labels(folder) if row["video"] == "worker01_sunny.mp4")
    during = [frame for time, frame in decoded.items() if float(row["start"]) <= time < float(row["end"])]
    action = next(stretch for stretch in plan if stretch.label)
    assert (row["label"], len(during)) == (action.label, len(action.frames))
    assert ((drawn - during[len(during) // 3]) ** 2).sum((1, 2, 3)).argmin() in action.frames


def test_a_video_depends_on_seed_and_worker_but_not_on_the_count(folder, tmp_path, contents):
    write_videos(tmp_path, 1, SECONDS, SIZE)
    again, original = contents(tmp_path), contents(folder)
    assert original["labels.csv"].startswith(again.pop("labels.csv"))
    assert again.items() <= original.items()
    assert not np.array_equal(*(next(film(seed, 0, "sunny", 1, SIZE)[1]) for seed in (0, 1)))


def test_long_videos_hold_every_action_and_short_ones_at_least_one():
    for seed in range(200):
        actions = planned_actions(seed, 40)
        assert {action.label for action in actions} == set(ACTIONS)
        assert all(3 <= len(action.frames) / FRAME_RATE <= 6 for action in actions)
        assert planned_actions(seed, 12)


def test_place_facing_length_and_time_do_not_give_the_action_away(lead_over_chance):
    actions = [action for seed in range(150) for action in planned_actions(seed, 40)]
    features = [(one.goal, abs(one.goal), one.facing, len(one.frames), one.frames.start) for one in actions]
    assert lead_over_chance(features, [action.label for action in actions]) < 0.06


def test_an_odd_height_is_refused(tmp_path):
    with pytest.raises(ValueError, match="even"):
        write_videos(tmp_path, 1, size=45)
