"""Self-attention, as the transformers among the baselines use it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HEADS = 2


def mlp(width: int) -> nn.Module:
    """A transformer's feed-forward step, with its norm."""
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))


def within(reach: int, length: int, device: torch.device) -> Tensor:
    """The mask (length, length) of positions at most `reach` apart. A long video is then seen as its windows were."""
    time = torch.arange(length, device=device)
    return (time - time[:, None]).abs() <= reach


class Attention(nn.Module):
    """Multi-head self-attention, with a norm before it and a residual path around it."""

    def __init__(self, width: int):
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Linear(width, width)

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        """Among the tokens along the last axis but one."""
        parts = self.project(tokens).flatten(0, -3).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(*parts, attn_mask=mask)  # type: ignore[misc]
        return tokens + self.out(attended.transpose(1, 2).reshape(tokens.shape))


class LocalBlock(nn.Module):
    """Features (N, C, T) attend to their neighbours in time. A depthwise convolution tells before from after."""

    def __init__(self, width: int, reach: int):
        super().__init__()
        self.order = nn.Conv1d(width, width, 5, padding=2, groups=width)
        self.reach, self.attend, self.mlp = reach, Attention(width), mlp(width)

    def forward(self, features: Tensor) -> Tensor:
        near = within(self.reach, features.shape[2], features.device)
        tokens = self.attend((features + self.order(features)).mT, near)
        return (tokens + self.mlp(tokens)).mT
