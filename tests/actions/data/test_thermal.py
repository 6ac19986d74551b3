import numpy as np
import pytest
import torch

from gridlib import actions
from gridlib.actions.data import thermal
from gridlib.actions.data.windows import RandomWindows


def walker(file):
    """A warm person crosses a room with a warm radiator, at 2 pixels a second, while the sensor drifts."""
    time, (down, across) = np.arange(60)[:, None, None] / 10, np.mgrid[:16, :16]
    degrees = 20 + time + 3 * (down == 0) + 2 * np.exp(-((across - 2 - 2 * time) ** 2 + (down - 9) ** 2) / 4)
    rows = np.column_stack([np.zeros((60, 2)), degrees.reshape(60, -1)])
    np.savetxt(file, rows, "%.2f", ",", header="date\nnames")
    return file


def test_the_streams_show_the_person_and_their_speed_and_not_the_room(tmp_path):
    steps = list(thermal.thermal_steps(walker(tmp_path / "a.csv"), 0, 60, actions.thermal_settings().sampling))
    assert len(steps) == 30
    streams, box = steps[15]["streams"], steps[15]["box"]  # at 3 s, the person is in column 8
    assert np.unravel_index(streams[0].argmax(), (16, 16)) == (9, 8) and not streams[0, 0].any()
    assert (16 * box).tolist() == [3, 4, 13, 14]
    sideways = 16 * ((streams[3, 9, [6, 10]] - 127.5) / 90) ** 2  # at the person's two edges
    assert (streams[3, 9, [6, 10]] > 128).all() and sideways == pytest.approx(2, rel=0.3)


@pytest.mark.parametrize("mirror", [True, False])
def test_windows_are_mirrored_only_if_the_settings_say_so(mirror):
    streams = np.zeros((32, 10, 16, 16), np.uint8)
    streams[:, 0, :, 0] = 255
    clip = actions.Clip("", streams, 5, np.empty((0, 3)), ("walk",))
    (windows,) = RandomWindows([clip], 32, 40, 1, mirror=mirror)(0, torch.device("cpu"))
    assert windows.streams[:, :, 0, :, -1].any() == mirror
