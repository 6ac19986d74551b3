"""What the tests in tests/ and the examples in gridlib's docstrings share."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

os.environ["MPLBACKEND"] = "Agg"
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1")

import torch

pytest_plugins = ["users_folders"]


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch):
    """Each test gets the smallest profile, the CPU, an empty run store and the same random numbers."""
    monkeypatch.setenv("GRIDLIB_PROFILE", "smoke")
    monkeypatch.setenv("GRIDLIB_DEVICE", "cpu")
    monkeypatch.setenv("GRIDLIB_RUNS", str(tmp_path / "store"))
    torch.manual_seed(0)
    if isinstance(request.node, pytest.DoctestItem):  # an example may write files
        (tmp_path / "example").mkdir()
        monkeypatch.chdir(tmp_path / "example")


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    monkeypatch.setenv("GRIDLIB_DEVICE", request.param)
    return torch.device(request.param)


@pytest.fixture
def full_disk():
    """Within `with full_disk():`, writing fails past a file's first 500 bytes."""
    resource = pytest.importorskip("resource")

    @contextmanager
    def limited():
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return limited


@pytest.fixture
def public_data():
    if not os.environ.get("GRIDLIB_DATA"):
        pytest.skip("needs the public data sets in GRIDLIB_DATA")
    return Path(os.environ["GRIDLIB_DATA"])
