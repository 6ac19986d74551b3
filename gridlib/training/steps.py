"""One optimisation step: everything in training that decides the weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import torch
from torch import Tensor, nn

from gridlib.training.device import autocast, precision, seeded

AfterEpoch = Callable[[int], dict[str, float] | None]


class Batches(Protocol):
    """A source of batches. Random choices come from torch's generator, which `fit` seeds anew at each step."""

    def __len__(self) -> int:
        """Steps in an epoch."""

    def __call__(self, step: int, device: torch.device) -> tuple[Any, ...]:
        """The arguments of the method's `forward`, on the device."""


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train. `steps`, when given, takes the place of `epochs`."""

    optimizer: Literal["sgd", "adamw"] = "adamw"
    rate: float = 1e-3
    epochs: int = 1
    steps: int | None = None
    momentum: float = 0.9
    weight_decay: float = 0.0
    warmup: float = 0.05  # the share of all steps
    decay: Literal["cosine", "linear"] = "cosine"
    clip: float = 10.0

    def length(self, batches: Batches) -> int:
        return self.epochs * len(batches) if self.steps is None else self.steps

    def rate_at(self, step: int, steps: int) -> float:
        rising = round(self.warmup * steps)
        if step < rising:
            return self.rate * (step + 1) / rising
        done = (step - rising) / (steps - rising)
        return self.rate * {"cosine": (1 + math.cos(math.pi * done)) / 2, "linear": 1 - done}[self.decay]

    def optimize(self, parameters: list[nn.Parameter], fused: bool) -> torch.optim.Optimizer:
        if self.optimizer == "sgd":
            return torch.optim.SGD(parameters, self.rate, self.momentum, weight_decay=self.weight_decay, fused=fused)
        return torch.optim.AdamW(
            parameters, self.rate, (self.momentum, 0.999), weight_decay=self.weight_decay, fused=fused
        )


class Stepper:
    """Takes step `i` of a run. A step depends only on the seed, `i` and the saved state, so a run can resume."""

    def __init__(
        self,
        method: nn.Module,
        batches: Batches,
        schedule: Schedule,
        seed: int,
        device: torch.device,
        after_epoch: AfterEpoch | None = None,
    ):
        self.method, self.batches, self.schedule, self.seed, self.device = method, batches, schedule, seed, device
        self.after_epoch = after_epoch
        self.steps = schedule.length(batches)
        method.to(device).train()
        self.parameters = [parameter for parameter in method.parameters() if parameter.requires_grad]
        scaled = precision(device) == torch.float16
        # When the scaler skips the first step, fused SGD is left with uninitialised momentum.
        self.optimizer = schedule.optimize(self.parameters, fused=not scaled)
        self.scaler = torch.amp.GradScaler(device.type, enabled=scaled)
        self.stateful: dict[str, Any] = {"method": method, "optimizer": self.optimizer, "scaler": self.scaler}

    def __call__(self, step: int) -> dict[str, Tensor]:
        for group in self.optimizer.param_groups:
            group["lr"] = self.schedule.rate_at(step, self.steps)
        with seeded(self.seed, step, device=self.device):
            batch = self.batches(step, self.device)
            with autocast(self.device):
                losses = self.method(*batch)
        self.scaler.scale(torch.stack([loss.float() for loss in losses.values()]).sum()).backward()
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.parameters, self.schedule.clip)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return {name: loss.detach().float() for name, loss in losses.items()} | self._measure(step)

    def _measure(self, step: int) -> dict[str, Tensor]:
        epochs, rest = divmod(step + 1, len(self.batches))
        if self.after_epoch is None or rest:
            return {}
        with seeded(self.seed, step, 1, device=self.device):
            measured = self.after_epoch(epochs - 1) or {}
        self.method.train()
        return {name: torch.tensor(value) for name, value in measured.items()}
