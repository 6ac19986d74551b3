"""Some of oneDNN's bfloat16 gradients read memory that they never wrote. With that memory set to NaN, it shows."""

import ctypes
import platform
from dataclasses import replace

import pytest
import torch

from gridlib import actions, change
from gridlib.training import autocast

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's M_PERTURB")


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
