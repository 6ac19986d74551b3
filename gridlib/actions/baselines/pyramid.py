"""What TriDet and ASL share with ActionFormer: levels at halving rates, each for actions of its own length."""

import torch
from torch import Tensor, nn

from gridlib.actions.base.network import ActionNetwork, Outputs
from gridlib.actions.data.windows import STRIDE, Windows

LEVELS = 4
Level = tuple[Tensor, Tensor]  # class logits (N, T, classes), and distances in steps (N, T, 2)


def tower(width: int, outputs: int) -> nn.Module:
    """A head of two convolutions in time."""
    return nn.Sequential(nn.Conv1d(width, width, 3, padding=1), nn.GELU(), nn.Conv1d(width, outputs, 3, padding=1))


def level_targets(windows: Windows, level: int, n_classes: int) -> tuple[Tensor, Tensor, Tensor]:
    """At one level's positions: which are valid, the one-hot class where the action is that level's, and distances."""
    valid, labels, distances = (part[:, :: 2**level] for part in (windows.valid, windows.labels, windows.distances))
    own = (distances.amax(2) / (2 * STRIDE)).log2().floor().clamp(0, LEVELS - 1) == level
    return valid, (labels[..., None] == torch.arange(n_classes, device=own.device)) & own[..., None], distances


def tiou(distances: Tensor, wanted: Tensor) -> Tensor:
    """Of two segments around one position, each given as its distances back and on."""
    return torch.minimum(distances, wanted).sum(-1) / torch.maximum(distances, wanted).sum(-1)


class PyramidNetwork(ActionNetwork):
    """A network whose levels each answer. `classify` names the window's class."""

    classify: nn.Linear

    def gather(self, embedding: Tensor, levels: list[Level]) -> Outputs:
        """At each position of the finest level, the segment of the level that is surest there."""
        place = torch.arange(levels[0][0].shape[1], device=embedding.device)
        logits, distances = [], []
        for level, (scores, reach) in enumerate(levels):
            nearest = ((place + 2**level // 2) // 2**level).clamp(max=scores.shape[1] - 1)
            ahead = STRIDE * (place - nearest * 2**level)
            logits.append(scores[:, nearest])
            distances.append(reach[:, nearest] + torch.stack([ahead, -ahead], 1))
        surest = torch.stack(logits).amax(3, keepdim=True).argmax(0, keepdim=True)
        chosen = (torch.stack(part).take_along_dim(surest, 0)[0] for part in (logits, distances))
        return Outputs(embedding, self.classify(embedding).float(), *chosen)
