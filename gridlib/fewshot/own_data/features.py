"""Our own recipe: a frozen DINOv2 describes each photo, and ridge regression names it. Nothing is trained by steps."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

SIZE = 224
EXTREMES, RIDGE, SHARPNESS = 8, 0.03, 12
# The last and the middle class token, then the patches' extremes at the middle, three quarters and the end. Chosen on
# the base and validation classes, and scaled by how much each part varies between photos.
SHARES = (0.041, 0.373, 0.274, 0.240, 0.072)


def photo_features(tokens: Tensor) -> Tensor:
    """The extractor's tokens to one unit vector a photo, which starts with the last class token.

    A class token says what a photo is of. A small defect shows better in each channel's most extreme patches.
    """
    middle, later, last = tokens.unbind(1)
    parts = [last[:, 0], middle[:, 0], *(extremes(layer[:, 1:]) for layer in (middle, later, last))]
    return torch.cat([share**0.5 * F.normalize(part) for share, part in zip(SHARES, parts)], 1)


def extremes(patches: Tensor) -> Tensor:
    """(N, patches, width) to (N, 2 * width): the means of each channel's highest and of its lowest values."""
    channels = patches.mT.contiguous()
    return torch.cat([channels.topk(EXTREMES, largest=largest).values.mean(2) for largest in (True, False)], 1)


def ridge(features: Tensor, labels: Tensor) -> Callable[[Tensor], Tensor]:
    """Fit a function from features (N, D) to class logits. Each class weighs the same, however many photos it has."""
    counts = labels.bincount()
    weights = (1 / (len(counts) * counts[labels])).double()[:, None]
    inputs, targets = features.double(), F.one_hot(labels).double()
    centre = (weights * inputs).sum(0)
    inputs, targets = weights.sqrt() * (inputs - centre), weights.sqrt() * (targets - 1 / len(counts))
    penalty = RIDGE * inputs.square().sum().clamp(min=1e-9) / len(counts)
    few = len(inputs) < inputs.shape[1]  # solve on the shorter side
    gram = inputs @ inputs.T if few else inputs.T @ inputs
    gram.diagonal().add_(penalty)
    solution = inputs.T @ torch.linalg.solve(gram, targets) if few else torch.linalg.solve(gram, inputs.T @ targets)
    return lambda queries: (SHARPNESS * (queries.double() - centre) @ solution).float()
