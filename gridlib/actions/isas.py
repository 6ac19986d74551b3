"""The network of ISAS: four pathways, FEFM, and the two heads."""

from torch import Tensor, nn

from gridlib.actions.fefm import FEFM
from gridlib.actions.network import ActionNetwork, Heads
from gridlib.actions.pathways import Pathways
from gridlib.actions.settings import Settings


class ISAS(ActionNetwork):
    def __init__(self, n_classes: int, settings: Settings):
        super().__init__(n_classes, settings)
        self.pathways = Pathways(settings.pathway_width)
        self.fefm = FEFM(self.pathways.width, settings.width, settings.mask_probability, settings.granularity)
        self.heads = Heads(2 * settings.width, n_classes)
        for layer in (*self.pathways.modules(), *self.fefm.modules()):
            if isinstance(layer, nn.Conv2d | nn.Conv3d):  # with no normalisation, the start must keep the signal's size
                nn.init.normal_(layer.weight, std=1.2 * layer.weight[0].numel() ** -0.5)

    def encode(self, planes: Tensor) -> Tensor:
        return self.fefm(self.pathways(planes)).mean((3, 4))
