import numpy as np
import pandas as pd
import pytest

from gridlib import actions
from gridlib.actions.own_data import events


def table(*rows):
    return pd.DataFrame(rows, columns=["start", "end", "label", "score"]).astype({"start": float, "end": float})


def listed(found):
    return sorted(map(tuple, found.to_numpy()))


def test_the_pieces_of_a_long_action_are_joined():
    rows = [
        (0, 8, "slow", 0.7),
        (6, 15, "slow", 0.9),
        (7, 9, "slow", 0.1),
        (30, 38, "slow", 0.2),
        (1, 2, "quick", 0.8),
        (1.5, 3, "quick", 0.6),
    ]
    found = events.joined(pd.DataFrame(rows, columns=["start", "end", "label", "score"]), ["slow"], 0.5)
    assert sorted(map(tuple, found.to_numpy())) == sorted([(0, 15, "slow", 0.9), *rows[3:]])


@pytest.mark.parametrize(
    ("second", "left"),
    [
        ((11, 19, "a", 0.6), None),  # within the first
        ((0, 40, "a", 0.6), None),  # around it
        ((14, 24, "a", 0.6), None),  # mostly it
        ((11, 21, "b", 0.6), None),  # it, by another name
        ((19, 30, "a", 0.6), (20, 30, "a", 0.6)),  # the next of its kind
        ((0, 11, "a", 0.6), (0, 10, "a", 0.6)),
        ((12, 14, "b", 0.6), (12, 14, "b", 0.6)),  # a short action within it
        ((11, 19, "a", 0.1), (11, 19, "a", 0.1)),  # too weak to be looked at
    ],
)
def test_an_event_gives_one_row(second, left):
    first = 10, 20, "a", 0.9
    assert listed(events.one_row_each(table(second, first), 0.5)) == sorted(filter(None, [first, left]))


def test_frozen_ends_are_cut_off_unless_the_behaviour_is_still():
    found = table((0, 10, "walk", 1), (3.5, 4.5, "walk", 1), (6, 9, "walk", 1), (6, 9, "lie", 1))
    wanted = [(2, 6, "walk", 1), (3.5, 4.5, "walk", 1), (6, 9, "lie", 1)]
    assert listed(events.unfrozen(found, np.array([3, 3.5, 4, 4.5, 5, 7, 9]), ["lie"])) == wanted
    assert listed(events.unfrozen(found, np.array([]), ["lie"])) == wanted[2:]


def test_noise_is_no_change_but_a_slow_drift_is():
    streams, changes = np.random.default_rng(0).integers(99, 103, (60, 10, 8, 8), dtype=np.uint8), []
    streams[40:, 0, 0, 0] = 100 + np.arange(20)
    assert len(list(events.noting_changes(streams, changes))) == 60
    assert len(changes) >= 3 and min(changes) > 40


def test_a_behaviour_that_is_taught_on_a_still_picture_is_still():
    streams = np.zeros((100, 10, 8, 8), np.uint8)
    streams[:50:2] = 99
    clip = actions.Clip("", streams, 10, np.array([[0.0, 5, 0], [6, 10, 1]]), ("walk", "lie"))
    idle = actions.Clip("", streams, 10, np.empty((0, 3)), clip.classes)
    assert events.still_behaviours([clip, idle]) == {"lie"}
