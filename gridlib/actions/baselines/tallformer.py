"""TALLFormer (Cheng and Bertasius, 2022): encode only some of a window's chunks, and recall the rest from a memory.

Simplified: its short-term encoder is the shared pathways, where the original's is a video Swin transformer, and the
shared heads stand in for its pyramid head.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from gridlib.actions.base.continual import Joint
from gridlib.actions.base.layers import Context, keep_signal_size
from gridlib.actions.base.network import ActionNetwork, Heads
from gridlib.actions.base.settings import Settings
from gridlib.actions.baselines.attention import LocalBlock
from gridlib.actions.data.clips import Clip
from gridlib.actions.data.windows import SCALE, STRIDE, Windows, cut, stack
from gridlib.actions.isas.fefm import conv3d_block
from gridlib.actions.isas.pathways import front
from gridlib.training import Run, autocast, fit, inference

CHUNK, ENCODED_SHARE = 8, 0.4  # steps that the encoder sees at once; the share of chunks that it sees in a step


class TALLFormer(ActionNetwork):
    """A short-term encoder, and attention layers that reconcile fresh features with remembered ones."""

    reads_bytes = True

    def __init__(self, n_classes: int, settings: Settings):
        super().__init__(n_classes, settings)
        width = 2 * settings.width
        self.pathways = front(settings)
        self.embed = conv3d_block(self.pathways.width, width)
        blocks = (LocalBlock(width, settings.window // (2 * STRIDE)) for _ in range(3))
        self.reconcile, self.heads = nn.Sequential(*blocks, Context(width, (1, 2, 4))), Heads(width, n_classes)
        keep_signal_size(self.pathways, self.embed)

    def short_term(self, chunks: Tensor) -> Tensor:
        """Chunks of streams (K, CHUNK, ...), each on its own, to features (K, CHUNK / 2, C)."""
        return self.embed(self.pathways(chunks)).mean((3, 4)).mT.float()

    def all_fresh(self, streams: Tensor) -> Tensor:
        """Streams (N, T, ...) to (N, T / 2, C), with every chunk encoded."""
        features = self.short_term(streams.reshape(-1, CHUNK, *streams.shape[2:]))
        return features.reshape(len(streams), -1, features.shape[2])

    def encode(self, streams: Tensor) -> Tensor:
        """A trained network needs no memory."""
        return self.reconcile(self.all_fresh(streams).mT)


class Recalling(nn.Module):
    """TALLFormer in training. `memory` has the latest features of every position, one video after another."""

    memory: Tensor
    firsts: Tensor

    def __init__(self, network: TALLFormer, clips: Sequence[Clip], window: int):
        super().__init__()
        self.network, features = network, []
        with inference(network) as device, autocast(device):
            for clip in clips:
                whole = stack([cut(clip, 0, -(-max(window, len(clip.steps)) // SCALE) * SCALE)], device)
                features.append(network.all_fresh(whole.streams)[0].cpu())
        self.register_buffer("memory", torch.cat(features))
        self.register_buffer("firsts", torch.from_numpy(np.cumsum([0, *map(len, features)])), persistent=False)

    def forward(self, windows: Windows) -> dict[str, Tensor]:
        (clip, start), device = windows.place[:, :, None].unbind(1), windows.place.device
        rows = self.firsts[clip] + start // STRIDE + torch.arange(windows.valid.shape[1], device=device)
        rows, chunks = rows.view(-1, CHUNK // STRIDE), windows.streams.reshape(-1, CHUNK, *windows.streams.shape[2:])
        chosen = torch.randperm(len(rows), device=device)[: max(1, round(ENCODED_SHARE * len(rows)))]
        fresh = self.network.short_term(chunks[chosen])
        features = self.memory[rows].index_copy(0, chosen, fresh).view(*windows.valid.shape, -1)
        self.memory[rows[chosen]] = fresh.detach()
        outputs = self.network.heads(self.network.reconcile(features.mT), windows.valid)
        return self.network.task_losses(outputs, windows)


class LongMemory(Joint):
    """How TALLFormer is trained, on all videos at once. Its memory saves computing, and is no cure for forgetting."""

    def learn(self, network: ActionNetwork, clips: Sequence[Clip], name: str, seed: int) -> Run:
        """Fill the memory with the untrained encoder's features, then train."""
        if not isinstance(network, TALLFormer):
            raise TypeError(f"LongMemory trains TALLFormer, not {type(network).__name__}")
        method = Recalling(network, clips, self.settings.window)
        return fit(method, self.batches(clips), self.settings.schedule, name=name, seed=seed, after_epoch=self.watch)
