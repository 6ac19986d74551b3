"""Section 2.3: the selective replay mechanism, eq. 15 to 18. Which videos deserve a place in the memory?"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gridlib.actions.base.network import ActionNetwork
from gridlib.actions.data.clips import Clip
from gridlib.actions.data.windows import cut, stack, windows_a_pass
from gridlib.training import autocast, inference

WINDOWS_A_VIDEO = 4


def probe(network: ActionNetwork, clips: Sequence[Clip], window: int) -> tuple[Tensor, Tensor]:
    """Each video's error e (N,) and embedding (N, C), from the same evenly spaced windows every time."""
    cuts, counts = [], []
    for clip in clips:
        room = max(0, len(clip.steps) - window)
        counts.append(min(WINDOWS_A_VIDEO, 1 + round(room / window)))
        cuts += [(clip, start) for start in np.linspace(0, room, counts[-1]).astype(int)]
    errors, embeddings, size = [], [], windows_a_pass(clips[0].streams[0], window)
    with inference(network) as device, autocast(device):
        for first in range(0, len(cuts), size):
            windows = stack([cut(*place, window) for place in cuts[first : first + size]], device)
            outputs = network.answer(windows)
            errors.append(F.cross_entropy(outputs.window_logits, windows.label, reduction="none"))
            embeddings.append(outputs.embedding)
    error, embedding = ([own.mean(0) for own in torch.cat(one).cpu().split(counts)] for one in (errors, embeddings))
    return torch.stack(error), torch.stack(embedding)


def action_seconds(clip: Clip) -> float:
    """q of eq. 15: the mean length of the video's actions. A video with none counts as one long idle stretch."""
    lengths = clip.segments[:, 1] - clip.segments[:, 0]
    return float(lengths.mean()) if lengths.any() else len(clip.steps) / clip.rate


def error_change_rate(errors: Tensor, seconds: Tensor) -> Tensor:
    """Eq. 15: how much each video's error (epochs, N) moves from epoch to epoch, for each second of action."""
    return errors.diff(dim=0).abs().sum(0) / max(1, len(errors) - 1) / seconds


def divergence(embeddings: Tensor, in_memory: Tensor) -> Tensor:
    """Eq. 16: the distance to the nearest stored video, other than itself."""
    others = in_memory & ~torch.eye(len(embeddings), dtype=torch.bool)
    return torch.cdist(embeddings, embeddings).masked_fill(~others, torch.inf).amin(1).nan_to_num(posinf=0)


def min_max(values: Tensor) -> Tensor:
    """Norm of eq. 17. Equal values all become 0."""
    return (values - values.min()) / (values.max() - values.min()).clamp(min=1e-12)


def importance(*criteria: Tensor) -> Tensor:
    """Eq. 17, given the error change rate and the divergence."""
    return torch.stack([min_max(values) for values in criteria]).mean(0)


def select(scores: Tensor, in_memory: Tensor, threshold: float, capacity: int) -> list[int]:
    """Eq. 18: videos above the threshold join the memory and the lowest leave. Spare room is filled by rank."""
    admitted = in_memory | (scores > threshold)
    return (scores + 2 * admitted).argsort(descending=True, stable=True)[:capacity].tolist()
