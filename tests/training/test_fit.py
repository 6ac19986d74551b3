import json
import signal
import subprocess
import sys
import textwrap
from dataclasses import replace

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from gridlib.training import Schedule, fit, open_run, profile, seeded, store_folder
from gridlib.training import device as device_module
from gridlib.training import steps as steps_module
from gridlib.training.store import run_folder

SCHEDULE = Schedule(rate=0.05, steps=60)


def squared_error(predicted, wanted):
    return F.mse_loss(predicted.float(), wanted)


class Regression(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2, 16), nn.BatchNorm1d(16), nn.Dropout(0.1), nn.Linear(16, 1))

    def forward(self, x, y):
        return {"error": squared_error(self.layers(x), y)}


class Points:
    def __init__(self, slope=2.0):
        self.slope = slope

    def __len__(self):
        return 10

    def __call__(self, step, device):
        x = torch.randn(64, 2, device=device)
        return x, self.slope * x[:, :1]


def train(batches=None, schedule=SCHEDULE, start=0, name="line", **options):
    with seeded(start):
        method = Regression()
    return method, fit(method, batches or Points(), schedule, name=name, **options)


def test_learns(device):
    method, run = train()
    assert run.history["error"].tail(5).mean() < 0.1 * run.history["error"].iloc[0]
    assert len(run.history) == 60
    assert not method.training


def test_a_finished_run_comes_back_whole_without_training():
    first, first_run = train()
    second, second_run = train()
    assert (second_run.name, second_run.seconds) == (first_run.name, first_run.seconds)
    pd.testing.assert_frame_equal(first_run.history, second_run.history)
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"start": 1}, {"batches": Points(3.0)}, {"schedule": replace(SCHEDULE, rate=0.01)}]
)
def test_any_change_trains_anew(change):
    assert not train()[1].history.equals(train(**change)[1].history)


def test_an_edited_loss_trains_anew(monkeypatch):
    before = train()[1]
    monkeypatch.setitem(globals(), "squared_error", lambda predicted, wanted: F.l1_loss(predicted.float(), wanted))
    assert not before.history.equals(train()[1].history)


def test_a_killed_run_resumes_to_the_same_result(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        textwrap.dedent(f"""
            import os, runpy, sys
            test = runpy.run_path({__file__!r})
            class Fatal(test["Points"]):
                def __call__(self, step, device):
                    print(step, flush=True)
                    if str(step) == os.getenv("DIE_AT"):
                        os.kill(os.getpid(), {int(signal.SIGTERM)})
                    return super().__call__(step, device)
            print(test["train"](Fatal(), checkpoint_seconds=0)[1].name)
        """)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIE_AT", "47")
        assert subprocess.run([sys.executable, script], capture_output=True).returncode != 0
    *steps, name = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout.split()
    assert steps == [str(step) for step in range(40, 60)]

    resumed, (unbroken, run) = Regression(), train(name=None)
    pd.testing.assert_frame_equal(open_run(name, resumed).history, run.history, check_exact=True)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    assert not list((store_folder() / "checkpoints").iterdir())


def test_a_non_finite_loss_is_named_and_never_stored():
    with pytest.raises(FloatingPointError, match="error loss is nan at step 0"):
        train(Points(float("nan")))
    assert not store_folder().exists()


def test_float16_survives_an_overflow_on_the_first_step(monkeypatch):
    for module in (device_module, steps_module):
        monkeypatch.setattr(module, "precision", lambda device: torch.float16)
    monkeypatch.setattr(torch, "empty_like", lambda like, **options: torch.full_like(like, torch.nan))
    history = train(Points(slope=50), Schedule("sgd", 0.05, steps=120))[1].history["error"]
    assert history.tail(5).mean() < 0.1 * history.iloc[0]


def test_after_epoch_joins_the_history():
    history = train(after_epoch=lambda epoch: {"epoch": float(epoch)})[1].history
    assert history["epoch"].dropna().to_dict() == {10 * epoch + 9: epoch for epoch in range(6)}


def test_the_callers_random_numbers_are_left_alone():
    before = torch.get_rng_state()
    train()
    assert torch.equal(torch.get_rng_state(), before)


def test_schedules():
    cosine, linear = Schedule(rate=1, warmup=0.2), Schedule(rate=1, warmup=0, decay="linear")
    assert [cosine.rate_at(step, 10) for step in (0, 1, 2, 6)] == pytest.approx([0.5, 1, 1, 0.5])
    assert [linear.rate_at(step, 4) for step in range(4)] == [1, 0.75, 0.5, 0.25]
    assert Schedule(epochs=3).length(Points()) == 30


def test_a_run_from_a_newer_release_is_refused():
    name = train()[1].name
    (run_folder(name) / "run.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(ValueError, match="newer gridlib"):
        open_run(name)


def test_an_unknown_profile_is_named(monkeypatch):
    monkeypatch.setenv("GRIDLIB_PROFILE", "fast")
    with pytest.raises(ValueError, match=r"'fast'.*smoke, quick, study, paper"):
        profile()
