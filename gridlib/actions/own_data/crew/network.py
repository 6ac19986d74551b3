"""The one part of isas-crew that is trained: from a track's steps to each behaviour's chance at each of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridlib.actions.base.layers import Context
from gridlib.actions.own_data.crew import descriptions as column
from gridlib.training import inference, upload
from gridlib.training.device import full_precision

WIDTH, SPANS = 48, (5, 25)  # the statistics are means over so many steps
STRIDE = 2  # steps an answer
# How far each statistic is shaken in training: on its own, and together with the others, as by a camera at another
# side. From there, motion up and down is the same, but motion across and towards the camera is not. A network that
# leaned on those would learn the room.
SHAKE = {
    "trunk's speed down": (0.1, 0),
    "head's speed down": (0.2, 0),
    "feet's speed down": (1.0, 0),
    "up or down": (0.1, 0),
    "quick bounce": (0.1, 0),
    "slow bounce": (0.1, 0),
    "across": (1.2, 1.5),
    "quick sway": (0.6, 1),
    "arms across": (0.6, 1),
    "legs across": (0.6, 1),
    "arms up or down": (0.3, 0.3),
    "legs up or down": (0.3, 0.3),
    "change above": (0.8, 0.5),
    "change below": (0.8, 0.5),
    "growth": (1.0, 0),
    "aspect": (0.3, 0),
}


def statistics(steps: Tensor) -> Tensor:
    """From steps (N, T, C) to (N, spans, statistics, T), in the order of `SHAKE`. Sizes of motion are logarithms."""
    counts = (steps[..., column.VISIBLE] > 0.5)[:, None].float()

    def mean(values: Tensor, span: int) -> Tensor:
        return F.avg_pool1d(values * counts, span, 1, span // 2) / (F.avg_pool1d(counts, span, 1, span // 2) + 1e-3)

    flow = steps[..., column.FLOW].unflatten(2, (2, 2, -1))  # across or down; upper or lower half; cells
    change = steps[..., column.CHANGE].unflatten(2, (1, 2, -1))
    weights = (change + 0.02) / (change + 0.02).sum(4, keepdim=True)
    halves = (flow * weights).sum(4)
    body = halves.mean(3, keepdim=True)
    limbs = ((flow - body[..., None]).abs() * weights).sum(4).flatten(2).mT
    across, down = halves[..., 0].mT.chunk(2, 1)
    top, bottom = steps[..., column.SIDES][..., 1::2].mT.chunk(2, 1)
    rhythms = mean(down, 3), down - mean(down, 5), mean(down, 3) - mean(down, 13)
    sideways = mean(body[:, None, :, 0, 0], 7), across - mean(across, 5)
    sizes = torch.cat([*rhythms, *sideways, limbs, change.mean(4).flatten(2).mT], 1).abs()
    parts = [
        [
            torch.asinh(8 * mean(torch.cat([down, top, bottom], 1), span)),
            (torch.cat([mean(sizes, span), mean(bottom - top, span).abs()], 1) + 0.02).log() + 2,
            mean(steps[:, None, :, column.ASPECT], span) + 0.8,
        ]
        for span in SPANS
    ]
    return torch.stack([torch.cat(part, 1) for part in parts], 1)


class TrackNetwork(nn.Module):
    """Reads the `statistics` of motion and, if it `sees_detail`, also the person's look and the flow of each cell.

    Half of the training windows hide the detail, so one network can answer either way.
    """

    sees_detail: Tensor

    def __init__(self, n_classes: int, look_width: int):
        super().__init__()
        self.motion = nn.Linear(len(SPANS) * len(SHAKE) + 3, WIDTH)
        self.detail = nn.Linear(3 * column.CELLS + look_width, WIDTH, bias=False)
        self.context, self.classify = Context(WIDTH, (1, 2, 4, 1)), nn.Linear(WIDTH, n_classes + 1)
        self.register_buffer("sees_detail", torch.tensor(True))

    def logits(self, steps: Tensor) -> Tensor:
        """From steps (N, T, C) to (N, T, classes + 1). The last is for no action."""
        count, shown = len(steps), self.sees_detail
        with full_precision(steps):
            steps = steps.float()
            moves, visible = statistics(steps), steps[..., column.VISIBLE, None]
            if self.training:
                alone, together = torch.tensor([*SHAKE.values()]).T
                shake = alone * torch.randn(count, 1, len(SHAKE)) + together * torch.randn(count, 1, 1)
                shake = upload(shake, steps.device)
                moves, shown = moves + shake[..., None], upload(torch.rand(count, 1, 1) < 0.5, steps.device)
            around = steps[..., column.STIR] * (visible < 0.5)
            motion = torch.cat([moves.flatten(1, 2).mT * (visible > 0), visible, around], 2)
            flow = torch.asinh(5 * steps[..., column.FLOW]) / 4
            detail = torch.cat([flow, steps[..., column.SILHOUETTE] / 3, 3 * steps[..., column.LOOK]], 2)
            motion, detail = (F.avg_pool1d(one.mT, STRIDE, ceil_mode=True).mT for one in (motion, detail))
            hidden = F.dropout(F.gelu(self.motion(motion) + self.detail(detail) * shown), 0.1, self.training)
            answers = self.classify(self.context(hidden.mT).mT)
        return F.interpolate(answers.mT, scale_factor=STRIDE, mode="linear").mT[:, : steps.shape[1]]

    def forward(self, steps: Tensor, allowed: Tensor) -> dict[str, Tensor]:
        """`allowed` is like the logits, and true for each answer that may be right: usually one, and all in padding."""
        log_chances = self.logits(steps).log_softmax(2).masked_fill(~allowed, -torch.inf)
        return {"behaviour": -log_chances.logsumexp(2).sum() / (~allowed).any(2).sum().clamp(min=1)}

    def chances(self, steps: np.ndarray) -> np.ndarray:
        """From one track's steps (T, C) to (T, classes)."""
        with inference(self) as device:
            return self.logits(upload(steps[None], device))[0].softmax(1)[:, :-1].cpu().numpy()


@dataclass(frozen=True)
class RandomWindows:
    """Batches from tracks' `steps` and the answers `allowed` there, played a little faster or slower, and mirrored."""

    steps: list[np.ndarray]
    allowed: list[np.ndarray]
    length: int = 48
    batch_size: int = 24

    def __len__(self) -> int:
        return 100

    @cached_property
    def shares(self) -> np.ndarray:
        """How often each track is drawn. Every behaviour gets as many windows, and so does the rest."""
        counts = np.array([[*own[~own[:, -1], :-1].sum(0), own[:, -1].sum()] for own in self.allowed], float)
        # A few idle steps at the ends of clips are no class of their own.
        totals = counts.sum(0).clip([1] * (counts.shape[1] - 1) + [counts.sum() / counts.shape[1]])
        return (weights := (counts / totals).sum(1)) / weights.sum()

    def __call__(self, step: int, device: torch.device) -> tuple[Tensor, Tensor]:
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        steps = np.zeros((self.batch_size, self.length, self.steps[0].shape[1]), np.float16)
        allowed = np.ones((self.batch_size, self.length, self.allowed[0].shape[1]), bool)
        lengths, paces = np.array([len(one) for one in self.steps]), np.exp(random.uniform(-0.2, 0.2, self.batch_size))
        for row, track in enumerate(random.choice(len(lengths), self.batch_size, p=self.shares)):
            reach, total = self.length * paces[row], lengths[track]
            start = random.uniform(-reach / 2, total - reach / 2) if total > reach else random.uniform(0, total / 5)
            exact = np.arange(self.length) * paces[row] + max(0, min(start, total - min(reach, total) * 0.8))
            places = exact[exact < total].astype(int)
            steps[row, : len(places)], allowed[row, : len(places)] = (
                self.steps[track][places],
                self.allowed[track][places],
            )
        batch = torch.from_numpy(steps).float()
        for speeds in (column.FLOW, column.SIDES):
            batch[..., speeds] *= torch.from_numpy(paces)[:, None, None]
        mirror(batch[::2])
        return upload(batch, device), upload(allowed, device)


def mirror(steps: Tensor) -> None:
    """In place, for steps (..., C)."""
    for grid in (column.FLOW, column.CHANGE, column.SILHOUETTE):
        steps[..., grid] = steps[..., grid].unflatten(-1, (-1, column.COLUMNS)).flip(-1).flatten(-2)
    steps[..., : column.CELLS] *= -1
    steps[..., column.SIDES] = steps[..., column.SIDES][..., [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1])
