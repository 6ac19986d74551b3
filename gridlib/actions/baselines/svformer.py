"""SVFormer (Xing et al., 2023): divided space-time attention, and a student that also learns from an EMA teacher.

Simplified: its tokens come from the shared pathways, it gets the shared heads so that it can localise, and since every
video here has labels, its unlabelled videos are half of each batch with the labels hidden.
"""

from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridlib.actions.base.layers import Context, keep_signal_size
from gridlib.actions.base.network import ActionNetwork, Heads, Outputs
from gridlib.actions.base.settings import Settings
from gridlib.actions.baselines.attention import Attention, mlp, within
from gridlib.actions.data.windows import STRIDE, Windows
from gridlib.actions.isas.fefm import conv3d_block
from gridlib.actions.isas.pathways import front
from gridlib.training import upload

MOMENTUM, CONFIDENT = 0.95, 0.7


class DividedBlock(nn.Module):
    """Tokens (N, T, places, C) attend across time at their own place, then across places at their own time."""

    def __init__(self, width: int, reach: int):
        super().__init__()
        self.reach, self.in_time, self.in_space = reach, Attention(width), Attention(width)
        self.mlp = mlp(width)

    def forward(self, tokens: Tensor) -> Tensor:
        near = within(self.reach, tokens.shape[1], tokens.device)
        tokens = self.in_space(self.in_time(tokens.transpose(1, 2), near).transpose(1, 2))
        return tokens + self.mlp(tokens)


class Student(nn.Module):
    """The network that learns. The teacher is a slow copy of it."""

    def __init__(self, n_classes: int, settings: Settings):
        super().__init__()
        width = 2 * settings.width
        self.pathways = front(settings)
        self.embed = conv3d_block(self.pathways.width, width)
        self.blocks = nn.Sequential(*(DividedBlock(width, settings.window // (4 * STRIDE)) for _ in range(2)))
        self.context, self.heads = Context(width, (1, 2, 4, 8)), Heads(width, n_classes)
        keep_signal_size(self.pathways, self.embed)

    def forward(self, streams: Tensor, valid: Tensor) -> Outputs:
        tokens = self.embed(self.pathways(streams)).flatten(3).permute(0, 2, 3, 1)
        return self.heads(self.context(self.blocks(tokens).mean(2).mT), valid)


def tube_token_mix(streams: Tensor) -> tuple[Tensor, Tensor]:
    """Each window takes the same patches, at every step, from the one before it. Also gives the share that it kept."""
    device = streams.device
    kept = torch.rand(len(streams), 1, 4, 4, device=device) < torch.rand(len(streams), 1, 1, 1, device=device)
    tube = F.interpolate(kept.float(), streams.shape[3:])[:, None]
    return torch.where(tube > 0, streams, streams.roll(1, 0)), tube.flatten(1).mean(1)


def temporal_warp(streams: Tensor) -> Tensor:
    """Of every eight steps, keep 2, 4 or all 8, and repeat each until the next that is kept."""
    kept = torch.rand(streams.shape[1] // 8, 8).argsort(1) < 2 ** torch.randint(1, 4, ())
    shown = (torch.arange(streams.shape[1]) * kept.flatten()).cummax(0).values.clamp(min=kept.int().argmax())
    return streams[:, upload(shown, streams.device)]


class SVFormer(ActionNetwork):
    """A student with divided attention, and its teacher."""

    def __init__(self, n_classes: int, settings: Settings):
        super().__init__(n_classes, settings)
        self.student = Student(n_classes, settings)
        self.teacher = deepcopy(self.student).requires_grad_(False)

    def answer(self, windows: Windows) -> Outputs:
        """The student's answer."""
        return self.student(windows.streams, windows.valid)

    def practise(self, windows: Windows) -> tuple[Outputs, dict[str, Tensor]]:
        """The task's losses and, in training, the consistency with the teacher."""
        outputs, losses = super().practise(windows)
        if self.training:
            half = slice(max(1, len(windows.streams) // 2))
            losses["consistency"] = self.consistency(windows.streams[half], windows.valid[half])
        return outputs, losses

    def consistency(self, streams: Tensor, valid: Tensor) -> Tensor:
        """Move the teacher, then ask the student for the teacher's confident labels on warped and mixed windows."""
        with torch.no_grad():
            for slow, fast in zip(self.teacher.parameters(), self.student.parameters()):
                slow.lerp_(fast, 1 - MOMENTUM)
            confidence, label = self.teacher(streams, valid).window_logits.softmax(1).max(1)
        mixed, share = tube_token_mix(temporal_warp(streams))
        logits, sure = self.student(mixed, valid).window_logits, confidence > CONFIDENT
        own, other = (F.cross_entropy(logits, label.roll(n), reduction="none") * sure.roll(n) for n in (0, 1))
        return (share * own + (1 - share) * other).mean()
