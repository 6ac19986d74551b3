"""The network of ISAS: four pathways, FEFM, and the two heads."""

from torch import Tensor

from gridlib.actions.base.layers import keep_signal_size
from gridlib.actions.base.network import ActionNetwork, Heads
from gridlib.actions.base.settings import Settings
from gridlib.actions.isas.fefm import FEFM
from gridlib.actions.isas.pathways import front


class ISAS(ActionNetwork):
    """The paper's network, for `n_classes` behaviours. `SelectiveReplay` is its way of learning tasks in turn.

    >>> import torch
    >>> from gridlib.actions.base.settings import slim_settings
    >>> ISAS(3, slim_settings()).encode(torch.zeros(1, 32, 10, 32, 32)).shape
    torch.Size([1, 64, 16])
    """

    reads_bytes = True

    def __init__(self, n_classes: int, settings: Settings):
        super().__init__(n_classes, settings)
        self.pathways = front(settings)
        self.fefm = FEFM(self.pathways.width, settings.width, settings.mask_probability, settings.granularity)
        if not settings.scale_attention:  # equal logits for good, so that eq. 9 is a plain mean
            self.fefm.cross_scale.attend.weight.requires_grad_(False).zero_()
        self.heads = Heads(2 * settings.width, n_classes)
        keep_signal_size(self.pathways, self.fefm)

    def encode(self, streams: Tensor) -> Tensor:
        """Streams (N, T, 10, side, side) to Y_final of eq. 11, averaged over space: (N, 2 x width, T / 2)."""
        return self.fefm(self.pathways(streams)).mean((3, 4))
