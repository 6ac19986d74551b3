"""Some of oneDNN's bfloat16 gradients read memory that they never wrote. With that memory set to NaN, it shows."""

import ctypes
import platform
from dataclasses import replace

import numpy as np
import pytest
import torch

from gridlib import actions, change
from gridlib.actions.data.windows import RandomWindows
from gridlib.change.data.crops import RandomCrops
from gridlib.training import autocast, fit

pytestmark = [pytest.mark.slow, pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's M_PERTURB")]


@pytest.fixture(autouse=True)
def poisoned_memory():
    mallopt, perturb = ctypes.CDLL(None).mallopt, -6
    mallopt(perturb, 256)
    yield
    mallopt(perturb, 0)


def gradients_are_finite(model, output):
    output.float().sum().backward()
    return all(parameter.grad.isfinite().all() for parameter in model.parameters() if parameter.grad is not None)


@pytest.mark.parametrize("window", [16, 32, 96])
def test_isas(window):
    model = actions.ISAS(2, actions.profile_settings())
    with autocast(torch.device("cpu")):
        output = model.encode(torch.randn(2, window, 10, 32, 32))
    assert gradients_are_finite(model, output)


@pytest.mark.parametrize("side", [32, 96])
def test_cag_lite(side):
    model = change.CAGLite(2, change.lite_settings())
    with autocast(torch.device("cpu")):
        output = model.features(*torch.rand(2, 16, 3, side, side))
    assert gradients_are_finite(model, output)


@pytest.mark.parametrize(("width", "side"), [(16, 64), (24, 128)])
def test_cagnet(width, side):
    model = change.CAGNet(2, replace(change.profile_settings(), widths=(width, 32, 48, 64)))
    with autocast(torch.device("cpu")):
        levels = model.features(*torch.rand(2, 8, 3, side, side))
    assert gradients_are_finite(model, sum(level.square().mean() for level in levels))


@pytest.mark.parametrize("name", [f"{family}-{form}" for family in change.BASELINES for form in "cd"])
def test_change_baselines(name):
    method, settings = change.named(name, change.profile_settings().scheduled(steps=2))
    pixels = np.random.default_rng(0).integers(256, size=(1, 2, 128, 128, 3), dtype=np.uint8)
    try:
        detector = method(2, settings)
    except change.MissingExtra as missing:
        pytest.skip(str(missing))
    fit(detector, RandomCrops(pixels, [np.float32([[30, 30, 70, 80, 1]])], 128, 2), settings.schedule)
    assert all(parameter.isfinite().all() for parameter in detector.parameters())


@pytest.mark.parametrize("network", [*dict.fromkeys(network for network, _ in actions.METHODS.values()), actions.Plain])
def test_action_networks(network):
    streams = np.random.default_rng(0).integers(256, size=(96, 10, 32, 32), dtype=np.uint8)
    clip, settings = actions.Clip("", streams, 10, np.array([[1.0, 4, 0]]), ("a", "b")), actions.profile_settings()
    model = network(2, settings)
    fit(model, RandomWindows([clip], 96, 2, 1), settings.schedule)
    assert all(parameter.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("method", list(actions.ONE_TASK.values()), ids=list(actions.ONE_TASK))
def test_action_networks_at_the_thermal_size(method):
    streams = np.random.default_rng(0).integers(256, size=(70, 10, 16, 16), dtype=np.uint8)
    clip = actions.Clip("", streams, 5, np.array([[2.0, 4, 0]]), ("a", "b"))
    settings = replace(actions.thermal_settings(), steps_an_epoch=1).scheduled(epochs=2)
    learned = actions.learn_in_turn(*method, {"all": [clip]}, settings)
    assert all(parameter.isfinite().all() for parameter in learned.network.parameters())
