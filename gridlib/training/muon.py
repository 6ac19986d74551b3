"""Muon (Jordan et al., 2024), with which small networks need far fewer steps than with AdamW.

torch's own takes only matrices, one at a time. This one also takes convolutions, and equal shapes together.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gridlib.training.device import precision

MIN_SIDE = 16  # narrower layers, such as a head's last, are left to AdamW
QUINTIC = 3.4445, -4.7750, 2.0315


def orthogonalised(matrices: Tensor) -> Tensor:
    """(N, rows, columns) with their singular values all moved near 1, by five steps of Newton and Schulz."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    scaled = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    scaled = scaled.bfloat16() if precision(matrices.device) == torch.bfloat16 else scaled
    for _ in range(5):
        gram = scaled @ scaled.mT
        scaled = scaled.baddbmm(gram.baddbmm(gram, gram, beta=QUINTIC[1], alpha=QUINTIC[2]), scaled, beta=QUINTIC[0])
    return scaled.float()


class Muon(torch.optim.AdamW):
    """A matrix moves along its orthogonalised momentum, about as far as AdamW would move it. AdamW does the rest."""

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        """One step. The matrices' gradients are taken away, so that AdamW passes over them."""
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weights in group["params"]:
                if weights.grad is not None and _is_matrix(weights):
                    by_shape[weights.shape].append(weights)
            for alike in by_shape.values():
                self._move(alike, group["lr"], group["betas"][0], group["weight_decay"])
        return super().step(closure)

    @torch.no_grad()
    def _move(self, alike: Sequence[Any], rate: float, momentum: float, decay: float) -> None:
        ahead = []
        for weights in alike:
            state = self.state[weights] or {"step": torch.zeros(()), "exp_avg": torch.zeros_like(weights)}
            ahead.append(weights.grad.lerp(state["exp_avg"].lerp_(weights.grad, 1 - momentum), momentum))  # Nesterov's
            self.state[weights], weights.grad = state, None
        updates = orthogonalised(torch.stack(ahead).flatten(2))
        for weights, update in zip(alike, updates):
            weights.mul_(1 - rate * decay).sub_(update.reshape_as(weights), alpha=rate * 0.2 * max(update.shape) ** 0.5)


def _is_matrix(weights: nn.Parameter) -> bool:
    """Not a depthwise convolution, whose filters have nothing to do with each other."""
    return weights.dim() > 1 and weights.shape[1] > 1 and min(len(weights), weights.numel() // len(weights)) >= MIN_SIDE
