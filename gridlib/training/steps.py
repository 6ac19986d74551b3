"""One optimisation step: everything in training that decides the weights."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from gridlib.training import distributed
from gridlib.training.device import autocast, precision, random_state, seeded, set_random_state
from gridlib.training.muon import Muon

AfterEpoch = Callable[[int], dict[str, float] | None]


class Batches(Protocol):
    """A source of batches. Random choices come from torch's generator, which `fit` seeds anew at each step.

    Set `separable = True` if the examples lie along the first axis and no loss compares two of them. A batch is then
    shared out among processes and `pieces`. Else the method shares the work itself, with `distributed.gathered`.

    On CUDA each batch is drawn a step ahead. It may depend on what `after_epoch` did, but not on the latest weights.
    """

    def __len__(self) -> int:
        """Steps in an epoch."""

    def __call__(self, step: int, device: torch.device) -> tuple[Any, ...]:
        """The arguments of the method's `forward`, on the device."""


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train. `steps`, when given, takes the place of `epochs`."""

    optimizer: Literal["sgd", "adamw", "muon"] = "adamw"
    rate: float = 1e-3  # the learning rate at its peak
    epochs: int = 1
    steps: int | None = None
    momentum: float = 0.9  # for AdamW, its first beta
    weight_decay: float = 0.0
    warmup: float = 0.05  # the share of all steps
    decay: Literal["cosine", "linear"] = "cosine"
    clip: float = 10.0  # the largest norm of the gradient
    pieces: int = 1  # passes that a batch is split into, to need less memory

    def length(self, batches: Batches) -> int:
        """The number of steps in all."""
        return self.epochs * len(batches) if self.steps is None else self.steps

    def times(self, factor: int) -> Schedule:
        """The same schedule, stretched over more steps."""
        return replace(self, epochs=factor * self.epochs, steps=self.steps and factor * self.steps)

    def rate_at(self, step: int, steps: int) -> float:
        """The learning rate at one of `steps` steps."""
        rising = round(self.warmup * steps)
        if step < rising:
            return self.rate * (step + 1) / rising
        done = (step - rising) / (steps - rising)
        return self.rate * {"cosine": (1 + math.cos(math.pi * done)) / 2, "linear": 1 - done}[self.decay]

    def optimize(self, parameters: list[nn.Parameter], scaled: bool) -> torch.optim.Optimizer:
        """The optimizer. `scaled` says that a loss scaler may skip steps."""
        fused = None if scaled else True  # only fused AdamW can skip a step by itself, and keep its state whole
        if self.optimizer == "sgd":
            return torch.optim.SGD(parameters, self.rate, self.momentum, weight_decay=self.weight_decay, fused=fused)
        betas = self.momentum, 0.999
        if self.optimizer == "muon":
            return Muon(parameters, self.rate, betas, weight_decay=self.weight_decay, fused=fused)
        return torch.optim.AdamW(parameters, self.rate, betas, weight_decay=self.weight_decay, fused=True)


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
        self.optimizer = schedule.optimize(self.parameters, scaled)
        self.scaler = torch.amp.GradScaler(device.type, enabled=scaled)
        self.model: nn.Module = method
        if distributed.processes() > 1:
            self.model = DistributedDataParallel(method, find_unused_parameters=True)
        self.separable = getattr(batches, "separable", False)
        if schedule.pieces > 1 and not self.separable:
            raise ValueError("These losses compare the examples of a batch, so it cannot be split into pieces")
        self.stateful: dict[str, Any] = {"method": method, "optimizer": self.optimizer, "scaler": self.scaler}
        self.looks_ahead = None if device.type == "cuda" else False  # on CUDA, the first backward pass decides
        self.ahead: dict[int, Any] = {}  # the next step's batch, and the random state after it was drawn

    def __call__(self, step: int) -> dict[str, Tensor]:
        for group in self.optimizer.param_groups:
            group["lr"] = self.schedule.rate_at(step, self.steps)
        with seeded(self.seed, step, device=self.device), distributed.shared_statistics(self.method):
            pieces = [self._learn(piece, step) for piece in self._pieces(self._batch(step), step)]
        self.scaler.unscale_(self.optimizer)
        self._clip()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        losses = pieces[0]
        if len(pieces) > 1:
            losses = {name: torch.stack([one[name] for one in pieces]).mean() for name in losses}
        return {name: distributed.averaged(loss) for name, loss in losses.items()} | self._measure(step)

    def _batch(self, step: int) -> tuple[Any, ...]:
        if step not in self.ahead:
            self.ahead.clear()
            return self.batches(step, self.device)
        batch, state = self.ahead.pop(step)
        set_random_state(state, self.device)  # the method goes on from the numbers that the batch drew
        return batch

    def _pieces(self, batch: tuple[Any, ...], step: int) -> Iterator[tuple[Any, ...]]:
        """This process's part of the batch. Each share gets its own random masks."""
        own, count = self.schedule.pieces, self.schedule.pieces * distributed.processes()
        if count == 1 or not self.separable:
            yield batch
            return
        for index in range(distributed.rank() * own, (distributed.rank() + 1) * own):
            with seeded(self.seed, step, 2 + index, device=self.device):
                yield distributed.share(batch, index, count)

    def _learn(self, piece: tuple[Any, ...], step: int) -> dict[str, Tensor]:
        with autocast(self.device):
            losses = {name: loss.float() for name, loss in self.model(*piece).items()}
        self._backward(self.scaler.scale(torch.stack(list(losses.values())).sum() / self.schedule.pieces), step)
        return {name: loss.detach() for name, loss in losses.items()}

    def _backward(self, loss: Tensor, step: int) -> None:
        """torch's generators serve all threads, so the next batch is drawn during this pass, if it needs none."""
        if self.looks_ahead is None:
            self.looks_ahead = not _backward_uses_generators(loss)
        elif self.looks_ahead and not self.ahead and step + 1 < self.steps and not self._measures(step):
            with ThreadPoolExecutor(1) as thread:
                backward = thread.submit(loss.backward)
                with seeded(self.seed, step + 1, device=self.device):
                    self.ahead[step + 1] = self.batches(step + 1, self.device), random_state(self.device)
                backward.result()
        else:
            loss.backward()

    def _clip(self) -> None:
        norm = nn.utils.get_total_norm([one.grad for one in self.parameters if one.grad is not None])
        if not (norm.is_cpu and norm < 0.99 * self.schedule.clip):  # asking a card would make the host wait
            nn.utils.clip_grads_with_norm_(self.parameters, self.schedule.clip, norm)

    def _measures(self, step: int) -> bool:
        return self.after_epoch is not None and (step + 1) % len(self.batches) == 0

    def _measure(self, step: int) -> dict[str, Tensor]:
        if self.after_epoch is None or not self._measures(step):
            return {}
        with seeded(self.seed, step, 1, device=self.device):
            measured = self.after_epoch(step // len(self.batches)) or {}
        self.method.train()
        return {name: torch.tensor(value) for name, value in measured.items()}


def _backward_uses_generators(loss: Tensor) -> bool:
    """Take the backward pass. Did it draw numbers, or run layers again, as activation checkpointing does?"""
    before, again = random_state(loss.device), []
    with nn.modules.module.register_module_forward_pre_hook(lambda layer, _: again.append(layer)):
        loss.backward()
    return bool(again) or not all(map(torch.equal, before, random_state(loss.device)))
