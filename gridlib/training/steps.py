"""One optimisation step: everything in training that decides the weights."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from gridlib.training import distributed
from gridlib.training.device import autocast, precision, seeded

AfterEpoch = Callable[[int], dict[str, float] | None]


class Batches(Protocol):
    """A source of batches. Random choices come from torch's generator, which `fit` seeds anew at each step.

    Set `separable = True` if the examples lie along the first axis and no loss compares two of them. A batch is then
    shared out among processes and `pieces`. Else the method shares the work itself, with `distributed.gathered`.
    """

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
    pieces: int = 1  # passes that a batch is split into, to need less memory

    def length(self, batches: Batches) -> int:
        return self.epochs * len(batches) if self.steps is None else self.steps

    def times(self, factor: int) -> "Schedule":
        """The same schedule, stretched over more steps."""
        return replace(self, epochs=factor * self.epochs, steps=self.steps and factor * self.steps)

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
        self.model: nn.Module = method
        if distributed.processes() > 1:
            self.model = DistributedDataParallel(method, find_unused_parameters=True)
        self.separable = getattr(batches, "separable", False)
        if schedule.pieces > 1 and not self.separable:
            raise ValueError("These losses compare the examples of a batch, so it cannot be split into pieces")
        self.stateful: dict[str, Any] = {"method": method, "optimizer": self.optimizer, "scaler": self.scaler}

    def __call__(self, step: int) -> dict[str, Tensor]:
        for group in self.optimizer.param_groups:
            group["lr"] = self.schedule.rate_at(step, self.steps)
        with seeded(self.seed, step, device=self.device), distributed.shared_statistics(self.method):
            pieces = [self._backward(piece) for piece in self._pieces(self.batches(step, self.device), step)]
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.parameters, self.schedule.clip)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        losses = {name: distributed.averaged(torch.stack([one[name] for one in pieces]).mean()) for name in pieces[0]}
        return losses | self._measure(step)

    def _pieces(self, batch: tuple[Any, ...], step: int) -> Iterator[tuple[Any, ...]]:
        """This process's part of the batch. Each share gets its own random masks."""
        own, count = self.schedule.pieces, self.schedule.pieces * distributed.processes()
        if count == 1 or not self.separable:
            yield batch
            return
        for index in range(distributed.rank() * own, (distributed.rank() + 1) * own):
            with seeded(self.seed, step, 2 + index, device=self.device):
                yield distributed.share(batch, index, count)

    def _backward(self, piece: tuple[Any, ...]) -> dict[str, Tensor]:
        with autocast(self.device):
            losses = {name: loss.float() for name, loss in self.model(*piece).items()}
        self.scaler.scale(torch.stack(list(losses.values())).sum() / self.schedule.pieces).backward()
        return {name: loss.detach() for name, loss in losses.items()}

    def _measure(self, step: int) -> dict[str, Tensor]:
        epochs, rest = divmod(step + 1, len(self.batches))
        if self.after_epoch is None or rest:
            return {}
        with seeded(self.seed, step, 1, device=self.device):
            measured = self.after_epoch(epochs - 1) or {}
        self.method.train()
        return {name: torch.tensor(value) for name, value in measured.items()}
