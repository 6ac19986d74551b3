"""ASL (Shao et al., 2023): a pyramid like ActionFormer's, whose frames are weighted by how much they tell of an action.

Simplified: it stands on the shared pathways, its blocks attend in time and not also across channels, and the
instance-level evaluator reads each position's features where the original pools the whole instance.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import sigmoid_focal_loss

from gridlib.actions.base.layers import keep_signal_size
from gridlib.actions.base.network import Outputs, action_loss
from gridlib.actions.base.settings import Settings
from gridlib.actions.baselines.attention import LocalBlock
from gridlib.actions.baselines.pyramid import LEVELS, Level, PyramidNetwork, level_targets, tiou, tower
from gridlib.actions.data.windows import STRIDE, Windows
from gridlib.actions.isas.fefm import conv3d_block
from gridlib.actions.isas.pathways import front
from gridlib.training.device import full_precision

REACH, CONTRAST_WEIGHT, TEMPERATURE = 9, 0.3, 0.1


class Sensitivity(nn.Module):
    """A frame's weights for naming an action and for placing it: a learnt bell for its class, plus its own worth."""

    def __init__(self, width: int, n_classes: int):
        super().__init__()
        self.means = nn.Parameter(torch.tensor([0, -0.5, 0.5]).repeat(n_classes, 1))  # for the class, start and end
        self.log_spreads = nn.Parameter(torch.zeros(n_classes, 3))
        self.evaluate = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 2), nn.Sigmoid())

    def of_class(self, hot: Tensor, distances: Tensor) -> Tensor:
        """(..., 2), from each position's one-hot class. Its place runs from -0.5 at the action's start to 0.5."""
        place = distances[..., :1] / distances.sum(-1, keepdim=True) - 0.5
        bells = (-(((place - hot @ self.means) / (hot @ self.log_spreads).exp()) ** 2) / 2).exp()
        return torch.stack([bells[..., 0], bells[..., 1:].sum(-1)], -1)

    def forward(self, features: Tensor, hot: Tensor, distances: Tensor) -> tuple[Tensor, Tensor]:
        """The weights (..., 2), zero off the actions, and the evaluator's guess of how well each frame does."""
        inside, guess = hot.sum(-1, keepdim=True), self.evaluate(features.detach())
        weights = inside * (self.of_class(hot, distances) + guess.detach())
        # With a mean of 1, the bells can move to the frames that tell most, but cannot shrink the loss by closing.
        return weights * inside.sum() / weights.sum((0, 1)).clamp(min=1e-6), guess


def sensitive_contrast(features: Tensor, hot: Tensor, weights: Tensor, background: Tensor) -> Tensor:
    """Each window's sensitive frames of a class, pooled, must be nearer that class's others than the rest are."""
    shares = torch.cat([hot * weights[..., :1], hot * weights[..., 1:], background[..., None]], 2)
    pooled, present = F.normalize((shares.mT @ features).flatten(0, 1)), shares.sum(1).flatten() > 0
    classes = torch.arange(hot.shape[2] + 1, device=hot.device)
    label = torch.cat([classes[:-1], classes]).repeat(len(hot))[present]
    others = ~torch.eye(len(label), dtype=torch.bool, device=hot.device)
    alike = (pooled[present] @ pooled[present].T / TEMPERATURE).exp() * others
    ratios = ((alike * (label == label[:, None])).sum(1) / alike.sum(1).clamp(min=1e-12))[label < hot.shape[2]]
    return -ratios.log().sum() / max(1, len(ratios))


class ASL(PyramidNetwork):
    """The sensitivities change only the losses: a trained ASL answers as ActionFormer does."""

    def __init__(self, n_classes: int, settings: Settings):
        super().__init__(n_classes, settings)
        width = 2 * settings.width
        self.pathways = front(settings)
        self.embed = conv3d_block(self.pathways.width, width)
        self.blocks, self.norm = nn.ModuleList(LocalBlock(width, REACH) for _ in range(LEVELS)), nn.LayerNorm(width)
        self.score, self.locate = tower(width, n_classes), tower(width, 2)
        self.classify, self.sensitivity = nn.Linear(width, n_classes + 1), Sensitivity(width, n_classes)
        keep_signal_size(self.pathways, self.embed)

    def levels(self, windows: Windows) -> tuple[Outputs, list[Level], Tensor]:
        """The answer, each level's own, and the features (N, positions of all levels, C)."""
        features, levels, normed = self.embed(self.pathways(windows.streams)).mean((3, 4)).float(), [], []
        with full_precision(features):
            for level, block in enumerate(self.blocks):
                features = block(F.max_pool1d(features, 3, 2, 1) if level else features)
                normed.append(self.norm(features.mT))
                distances = F.softplus(self.locate(normed[-1].mT).mT + 2) * STRIDE * 2**level
                levels.append((self.score(normed[-1].mT).mT - 3, distances))
        valid = windows.valid[..., None]
        return self.gather((normed[0] * valid).sum(1) / valid.sum(1), levels), levels, torch.cat(normed, 1)

    def answer(self, windows: Windows) -> Outputs:
        """All levels as one answer."""
        return self.levels(windows)[0]

    def practise(self, windows: Windows) -> tuple[Outputs, dict[str, Tensor]]:
        """A focal and a tIoU loss, weighted by sensitivity; the evaluator's loss; and the contrastive one."""
        outputs, levels, features = self.levels(windows)
        logits, distances = (torch.cat(parts, 1) for parts in zip(*levels))
        targets = (level_targets(windows, level, logits.shape[2]) for level in range(LEVELS))
        valid, hot, wanted = (torch.cat(parts, 1).float() for parts in zip(*targets))
        idle = torch.cat([windows.labels[:, :: 2**level] == logits.shape[2] for level in range(LEVELS)], 1)
        inside, overlap = hot.sum(2), tiou(distances, wanted)
        count = inside.sum().clamp(min=1)
        with full_precision(features):
            weights, guess = self.sensitivity(features, hot, wanted)
            quality = torch.stack([(logits.sigmoid() * hot).sum(2), overlap], 2).detach()
            focal = sigmoid_focal_loss(logits, hot).sum(2) * (weights[..., 0] + 1 - inside)
            return outputs, {
                "action": action_loss(outputs, windows),
                "temporal": (weights[..., 1] * (1 - overlap)).sum() / count,
                "confidence": (valid * focal).sum() / count,
                "sensitivity": (inside * (guess - quality).square().mean(2)).sum() / count,
                "contrast": CONTRAST_WEIGHT * sensitive_contrast(features, hot, weights.detach(), valid * idle),
            }
