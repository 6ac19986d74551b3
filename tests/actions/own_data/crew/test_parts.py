import numpy as np
import pandas as pd
import pytest
import torch

from gridlib import io
from gridlib.actions.own_data import holdout
from gridlib.actions.own_data.crew import descriptions as step
from gridlib.actions.own_data.crew import events, network, passages, teaching
from gridlib.actions.own_data.crew.descriptions import Track
from gridlib.actions.own_data.crew.passages import CrewTask, Passage

COLUMNS = step.LOOK.start + 4


def track(first, count, number=1, box=(0.1, 0.1, 0.3, 0.9)):
    steps = np.zeros((count, COLUMNS), np.float16)
    steps[:, step.VISIBLE] = steps[:, step.STIR] = 1
    return Track(number, first, np.tile(box, (count, 1)), steps)


def passage(segments, tracks=(), video="a", recording="0"):
    return Passage(video, recording, np.reshape(segments, (-1, 3)).astype(float), list(tracks))


def test_a_stretch_reaches_to_half_of_its_peak_and_a_flank_is_none():
    chances = np.repeat([0, 0.3, 0.8, 0.6, 0.1, 0.05, 0.2, 0], 10)
    assert list(events.stretches(chances)) == [(20, 40, pytest.approx(0.7)), (60, 70, pytest.approx(0.2))]


@pytest.mark.parametrize("seed", range(10))
def test_stretches_never_overlap(seed):
    found = np.array(sorted(events.stretches(np.random.default_rng(seed).random(60).repeat(5))))
    assert len(found) > 1 and (found[1:, 0] >= found[:-1, 1]).all() and (found[:, 1] > found[:, 0]).all()


def test_two_tracks_on_one_person_give_one_row_and_two_people_two():
    tracks = [track(0, 30), track(2, 28, 2, (0.12, 0.1, 0.3, 0.8)), track(0, 30, 3, (0.6, 0.1, 0.8, 0.9))]
    rows = (events.events(one, np.full((len(one.steps), 1), 1 - one.number / 10), ["dig"], []) for one in tracks)
    assert list(events.found_in(rows, 0.5)["track"]) == [1, 3]


def test_only_a_still_behaviour_is_found_in_someone_who_does_not_move():
    (still := track(0, 30)).steps[:, step.STIR] = 0
    assert list(events.events(still, np.ones((30, 2)), ["dig", "lie"], ["lie"])["label"]) == ["lie"]


def test_the_statistics_of_a_steady_fall_and_of_a_bounce():
    steps = torch.from_numpy(track(0, 60).steps).float().repeat(2, 1, 1)
    steps[0, :, step.CELLS : 2 * step.CELLS] = 0.5
    steps[1, :, step.CELLS : 2 * step.CELLS] = 0.5 * (-1) ** torch.arange(60.0)[:, None]
    fall, bounce = (dict(zip(network.SHAKE, one[1, :, 30].tolist())) for one in network.statistics(steps))
    assert fall["trunk's speed down"] == pytest.approx(np.arcsinh(4), abs=0.01)
    assert fall["quick bounce"] == pytest.approx(fall["across"], abs=0.05) == pytest.approx(np.log(0.02) + 2, abs=0.1)
    assert bounce["quick bounce"] == pytest.approx(np.log(0.5 - 0.5 / 5 + 0.02) + 2, abs=0.01)


def test_mirroring_changes_no_statistic_and_twice_is_none():
    steps = torch.rand(2, 30, COLUMNS)
    network.mirror(mirrored := steps.clone())
    assert not torch.allclose(mirrored, steps)
    assert torch.allclose(network.statistics(mirrored), network.statistics(steps), atol=1e-4)
    network.mirror(mirrored)
    assert torch.equal(mirrored, steps)


def test_the_loss_is_cross_entropy_and_passes_over_padding(device):
    model, steps = network.TrackNetwork(3, 4).to(device).eval(), torch.rand(2, 11, COLUMNS, device=device)
    labels = torch.randint(4, (2, 11), device=device)
    allowed = torch.nn.functional.one_hot(labels, 4).bool()
    allowed[:, 8:] = True
    wanted = torch.nn.functional.cross_entropy(model.logits(steps)[:, :8].mT, labels[:, :8])
    assert model(steps, allowed)["behaviour"].item() == pytest.approx(wanted.item(), abs=1e-4)


def test_it_trains_on_any_device(device):
    examples = teaching.examples_of([CrewTask(["dig"], {"a": False}, [passage([0, 1, 0], [track(0, 30)])])], ["dig"])
    assert teaching.trained(examples, 1, 3, 0).chances(track(0, 7).steps).shape == (7, 1)


def test_a_long_video_is_cut_between_its_actions_and_nothing_is_lost():
    whole = passage([[10, 20, 0], [115, 130, 1], [300, 310, 0]], [track(0, 5000), track(1400, 300, 2)])
    parts = list(passages.passages(whole, 400))
    assert [part.segments.tolist() for part in parts] == [[[10, 20, 0], [115, 130, 1]], [], [[300, 310, 0]]]
    assert [(one.number, one.first, len(one.steps)) for part in parts for one in part.tracks] == [
        (1, 0, 1625),
        (2, 1400, 225),
        (1, 1625, 1500),
        (2, 1625, 75),
        (1, 3125, 1875),
    ]


def test_a_full_memory_keeps_every_task_and_every_behaviour(monkeypatch):
    monkeypatch.setattr(passages, "MAX_KEPT", 1000)
    every = [passage([0, 1, number == 7], [track(0, 100)]) for number in range(30)]
    for task in passages.trimmed([CrewTask([], {}, every)] * 2):
        assert len(task.passages) == 4 and {one.segments[0, 2] for one in task.passages} == {0, 1}


def test_an_action_goes_to_who_does_it_and_stays_with_a_broken_track():
    shown = passage([0, 4, 0], [track(0, 25), track(25, 25, 2), track(0, 50, 3)])
    example = teaching.Example(shown, 0, [], False, shown.candidates())
    assert example.is_ambiguous
    chances = [np.full((25, 1), 0.9), np.full((25, 1), 0.8), np.full((50, 1), 0.1)]
    assert example.assigned(chances).actors.tolist() == [[True, True, False]]


def test_a_later_table_does_not_deny_a_behaviour_that_it_never_names():
    first = CrewTask(["dig"], {"a": False}, [passage([0, 1, 0], [track(0, 25)])])
    later = [
        *passages.passages(passage([0, 1, 1], [track(0, 2500)], "b"), 200),
        *passages.passages(passage([], [track(0, 25)], "c"), 2),
    ]
    examples = teaching.examples_of([first, CrewTask(["lie"], {"b": False, "c": False}, later)], ["dig", "lie"])
    at_the_end = [next(example.allowed(2))[-1].tolist() for example in examples]
    assert at_the_end == [[False, False, True], [True, False, True], [True, False, True], [False, False, True]]


def test_a_new_table_has_the_last_word_on_its_behaviours_and_its_times():
    earlier = passage([[0, 2, 0], [4, 6, 0], [8, 10, 1]])
    assert passages.relabelled(np.array([[0, 2.2, 2], [12, 14, 1]]), [earlier], [1, 2])[2:].tolist() == [[4, 6, 0]]


def test_a_small_task_leaves_its_room_to_a_large_one(monkeypatch):
    monkeypatch.setattr(passages, "MAX_KEPT", 1200)
    large, small = (CrewTask([], {}, [passage([0, 1, 0], [track(0, 88)]) for _ in range(n)]) for n in (30, 1))
    assert [len(task.passages) for task in passages.trimmed([large, small, small])] == [10, 1, 1]


def test_an_event_across_two_pieces_of_a_track_is_one_row():
    pieces = [track(0, 50), track(50, 50), track(0, 50, 2, (0.6, 0.1, 0.8, 0.9))]
    rows = events.found_in((events.events(one, np.ones((50, 1)), ["lie"], []) for one in pieces), 0.5)
    assert events.rejoined(rows)[["track", "start", "end"]].to_numpy().tolist() == [[1, 0, 8], [2, 0, 4]]


def test_folds_keep_a_recording_whole_and_spread_each_behaviour():
    every = [passage([0, 1, number % 8 // 4], recording=str(number % 8)) for number in range(24)]
    folds = teaching.folds([teaching.Example(one, 0, [], False, one.candidates()) for one in every], seed=0)
    recordings = [sorted({int(example.passage.recording) for example in fold}) for fold in folds]
    assert sorted(one for fold in recordings for one in fold) == list(range(8))
    assert all([one // 4 for one in fold] == [0, 1] for fold in recordings)


@pytest.mark.parametrize(
    ("names", "what", "count"),
    [
        ("run/Run_3_1 run/Run_3_2 run/Run_4_1 sit/Sit_3_9 sit/Sit_5_1", "recordings", 3),
        ("run/ana/1 run/ana/2 run/bo/1 sit/ana/1 sit/bo/7", "recordings", 2),
        ("run/1 run/2 sit/3 sit/4", "videos", 4),
        ("run/a1 run/a2 sit/b1 sit/b2", "videos", 4),  # else no behaviour could be both taught and held out
    ],
)
def test_recordings_are_told_by_the_videos_names(names, what, count):
    videos = pd.DataFrame({"video": [f"{name}.mp4" for name in names.split()]})
    groups, said = holdout.recordings(io.Videos(videos, videos.assign(start=0, end=1, label=videos["video"].str[:3])))
    assert (said, groups.nunique()) == (what, count)
