"""The ELGCA encoder (section 3.1.1), after ELGC-Net by Noman et al. (2024)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridlib.change.base.siamese import Stages
from gridlib.training.device import full_precision


def depthwise(channels: int) -> nn.Conv2d:
    """A 3x3 convolution of each channel on its own."""
    return nn.Conv2d(channels, channels, 3, padding=1, groups=channels)


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels of each position."""

    def forward(self, maps: Tensor) -> Tensor:
        """(N, C, H, W) to the same shape."""
        return super().forward(maps.movedim(1, -1)).movedim(-1, 1)


def pooled_transpose_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Attention between channels, not positions, so its cost grows only with the area. All are (N, C, H, W)."""
    query = F.avg_pool2d(query, 3, stride=2, padding=1)
    key = F.max_pool2d(key, 2, ceil_mode=True)  # rounding up lets odd sides through
    with full_precision(value):  # the scores are unscaled sums over the whole map
        weights = (query.float().flatten(2) @ key.float().flatten(2).mT).softmax(1)
    return (value.flatten(2).mT @ weights.to(value.dtype)).mT.reshape(value.shape)


class ELGCA(nn.Module):
    """Half of the channels look at their neighbours, and half at the whole map."""

    def __init__(self, channels: int):
        super().__init__()
        self.local = depthwise(channels // 2)
        self.project = nn.Conv2d(channels // 2, channels, 1)

    def forward(self, maps: Tensor) -> Tensor:
        """(N, C, H, W) to the same shape."""
        local, rest = maps.chunk(2, dim=1)
        query, key, value, direct = F.gelu(self.project(rest)).chunk(4, dim=1)
        return torch.cat([F.gelu(self.local(local)), direct, pooled_transpose_attention(query, key, value)], dim=1)


class EncoderBlock(nn.Module):
    """Figure 3: ELGCA, then a convolutional MLP, each a pre-norm residual step."""

    def __init__(self, channels: int):
        super().__init__()
        self.attend = nn.Sequential(ChannelNorm(channels, 1e-6), ELGCA(channels))
        self.widen = nn.Sequential(ChannelNorm(channels, 1e-6), nn.Conv2d(channels, 4 * channels, 1), nn.GELU())
        self.mix = depthwise(4 * channels)
        self.narrow = nn.Conv2d(4 * channels, channels, 1)

    def forward(self, maps: Tensor) -> Tensor:
        """(N, C, H, W) to the same shape."""
        maps = maps + self.attend(maps)
        return maps + self.mlp(maps)

    def mlp(self, maps: Tensor) -> Tensor:
        """Four times as wide inside, where each position also hears its eight neighbours."""
        wide = self.widen(maps)
        return self.narrow(wide + F.gelu(self.mix(wide)))


def embedding(inputs: int, width: int, stride: int, normalised: bool) -> nn.Module:
    """The convolution that opens a stage. BatchNorm and a ReLU after it are ours, for learning from scratch."""
    conv = nn.Conv2d(inputs, width, 7, stride, padding=3)
    return nn.Sequential(conv, nn.BatchNorm2d(width), nn.ReLU()) if normalised else conv


class Encoder(Stages):
    """Images to four maps, at 1/4, 1/8, 1/16 and 1/32 of their side."""

    def __init__(
        self, widths: Sequence[int] = (64, 96, 128, 256), depths: Sequence[int] = (3, 3, 4, 3), normalised: bool = False
    ):
        super().__init__(
            nn.Sequential(embedding(inputs, width, stride, normalised), *(EncoderBlock(width) for _ in range(depth)))
            for inputs, width, depth, stride in zip((3, *widths), widths, depths, (4, 2, 2, 2))
        )
