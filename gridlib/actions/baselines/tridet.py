"""TriDet (Shi et al., 2023): a max-pooled pyramid of SGP layers, and a head that finds boundaries as distributions."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import sigmoid_focal_loss

from gridlib.actions.base.layers import keep_signal_size
from gridlib.actions.base.network import Outputs, action_loss
from gridlib.actions.base.settings import Settings
from gridlib.actions.baselines.attention import mlp
from gridlib.actions.baselines.pyramid import LEVELS, Level, PyramidNetwork, level_targets, tiou, tower
from gridlib.actions.data.windows import STRIDE, Windows
from gridlib.actions.isas.fefm import conv3d_block
from gridlib.actions.isas.pathways import front
from gridlib.training.device import full_precision

BINS = 17


def depthwise(width: int, kernel: int) -> nn.Conv1d:
    """A convolution in time of each channel by itself."""
    return nn.Conv1d(width, width, kernel, padding=kernel // 2, groups=width)


class SGP(nn.Module):
    """Scalable-granularity perception: an instant branch and a window branch, in place of self-attention."""

    def __init__(self, width: int):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.instant, self.average = depthwise(width, 1), depthwise(width, 1)
        self.gate, self.narrow, self.wide = depthwise(width, 3), depthwise(width, 3), depthwise(width, 9)
        self.mlp = mlp(width)

    def branches(self, normed: Tensor) -> Tensor:
        """The sum of the two branches and their input, (N, C, T)."""
        instant = F.relu(self.average(normed.mean(2, keepdim=True))) * self.instant(normed)
        return instant + self.gate(normed) * (self.narrow(normed) + self.wide(normed)) + normed

    def forward(self, features: Tensor) -> Tensor:
        features = features + self.branches(self.norm(features.mT).mT)
        return features + self.mlp(features.mT).mT


def trident(starts: Tensor, ends: Tensor, centres: Tensor) -> Tensor:
    """Responses (N, T) and centre logits (N, T, 2, BINS), to the expected distance back and on: (N, T, 2)."""
    back = F.pad(starts, (BINS - 1, 0)).unfold(1, BINS, 1).flip(2)
    on = F.pad(ends, (0, BINS - 1)).unfold(1, BINS, 1)
    return (centres + torch.stack([back, on], 2)).softmax(3) @ torch.arange(BINS, dtype=starts.dtype, device=on.device)


class TriDet(PyramidNetwork):
    """TriDet on the shared pathways. It has heads and losses of its own."""

    def __init__(self, n_classes: int, settings: Settings):
        super().__init__(n_classes, settings)
        width = 2 * settings.width
        self.pathways = front(settings)
        self.embed = conv3d_block(self.pathways.width, width)
        self.layers, self.norm = nn.ModuleList(SGP(width) for _ in range(LEVELS + 1)), nn.LayerNorm(width)
        self.score, self.boundaries, self.centre = tower(width, n_classes), tower(width, 2), tower(width, 2 * BINS)
        self.classify = nn.Linear(width, n_classes + 1)
        keep_signal_size(self.pathways, self.embed)

    def levels(self, windows: Windows) -> tuple[Tensor, list[Level]]:
        """The window's embedding, and each level's class logits and distances in steps."""
        features = self.embed(self.pathways(windows.streams)).mean((3, 4)).float()
        with full_precision(features):
            features, levels = self.layers[0](features), []
            for level, layer in enumerate(self.layers[1:]):  # type: ignore[arg-type]
                features = layer(F.max_pool1d(features, 3, 2, 1) if level else features)
                normed = self.norm(features.mT).mT
                starts, ends = self.boundaries(normed.detach()).unbind(1)
                distances = trident(starts, ends, self.centre(normed).mT.unflatten(2, (2, BINS)))
                levels.append((self.score(normed).mT - 3, distances * STRIDE * 2**level))
        valid = windows.valid[:, None, :: 2 ** (LEVELS - 1)]
        return (normed * valid).sum(2) / valid.sum(2), levels

    def answer(self, windows: Windows) -> Outputs:
        """All levels as one answer."""
        return self.gather(*self.levels(windows))

    def practise(self, windows: Windows) -> tuple[Outputs, dict[str, Tensor]]:
        """A focal loss weighted by tIoU, and a tIoU loss. Each level learns the actions of its own range of reach."""
        embedding, levels = self.levels(windows)
        focal, overlap, taught = [], [], []
        for level, (logits, distances) in enumerate(levels):
            valid, hot, wanted = level_targets(windows, level, logits.shape[2])
            own, fit = hot.any(2), tiou(distances, wanted)
            weight = valid[..., None] * torch.where(hot, fit.detach()[..., None], 1)
            focal.append((weight * sigmoid_focal_loss(logits, hot.float())).sum())
            overlap.append((own * (1 - fit)).sum())
            taught.append(own.sum())
        confidence, temporal, count = (torch.stack(parts).sum() for parts in (focal, overlap, taught))
        outputs, count = self.gather(embedding, levels), count.clamp(min=1)
        losses = {
            "action": action_loss(outputs, windows),
            "temporal": temporal / count,
            "confidence": confidence / count,
        }
        return outputs, losses
