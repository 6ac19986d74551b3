"""Elastic weight consolidation (Kirkpatrick et al., 2017): weights that earlier tasks relied on are held in place."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from gridlib.actions.base.continual import FineTune
from gridlib.actions.base.network import ActionNetwork, total
from gridlib.actions.data.clips import Clip
from gridlib.actions.data.windows import Windows, random_windows
from gridlib.training import autocast, inference

FISHER_WINDOWS = 32


def trainable(network: ActionNetwork) -> list[nn.Parameter]:
    """The weights that training changes."""
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


def fisher(network: ActionNetwork, clips: Sequence[Clip], window: int, mirror: bool = True) -> Tensor:
    """The diagonal of the empirical Fisher information: the mean squared gradient of single windows."""
    with inference(network) as device:
        squares = torch.zeros_like(parameters_to_vector(trainable(network)))
        for _ in range(FISHER_WINDOWS):
            with torch.enable_grad(), autocast(device):
                loss = total(network(random_windows(clips, 1, window, device, mirror)))
            gradients = torch.autograd.grad(loss, trainable(network), materialize_grads=True)
            squares += torch.cat([gradient.flatten() for gradient in gradients]).square()
    return squares / FISHER_WINDOWS


class Anchored(nn.Module):
    """The task's losses, and a penalty on moving from the weights that earlier tasks ended with."""

    anchors: Tensor
    stiffness: Tensor

    def __init__(self, network: ActionNetwork, anchors: Tensor, stiffness: Tensor):
        super().__init__()
        self.network = network
        self.register_buffer("anchors", anchors, persistent=False)  # both (earlier tasks, weights)
        self.register_buffer("stiffness", stiffness, persistent=False)

    def forward(self, windows: Windows) -> dict[str, Tensor]:
        moved = parameters_to_vector(trainable(self.network)) - self.anchors
        return self.network(windows) | {"penalty": (self.stiffness * moved.square()).sum() / 2}


class EWC(FineTune):
    """It stores no video: only each earlier task's weights and their Fisher information."""

    earlier: tuple[tuple[Tensor, Tensor], ...] = ()

    def method(self, network: ActionNetwork) -> nn.Module:
        """The network, anchored once there is an earlier task."""
        if not self.earlier:
            return network
        anchors, information = (torch.stack(part) for part in zip(*self.earlier))
        return Anchored(network, anchors, self.settings.ewc_weight * information)

    def remember(self, network: ActionNetwork, clips: Sequence[Clip]) -> None:
        """Keep today's weights, and how much this task relies on each."""
        information = fisher(network, clips, self.settings.window, self.settings.mirror)
        self.earlier += ((parameters_to_vector(trainable(network)).detach(), information),)
