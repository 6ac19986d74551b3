"""Table 3's rows: CAG-Net with its encoder, its change gate or its decoder swapped for the plain one."""

import torch
from torch import Tensor, nn

from gridlib.change.base.head import TwoStage
from gridlib.change.base.resnet import FPN, ResNet
from gridlib.change.base.settings import Settings
from gridlib.change.base.siamese import siamese
from gridlib.change.cagnet.cagm import CAGM, difference
from gridlib.change.cagnet.decoder import DFFM, Pyramid
from gridlib.change.cagnet.network import elgca_encoder


class Difference(nn.Module):
    """Eq. 1 alone, in place of CAGM."""

    def forward(self, reference: Tensor, inspection: Tensor) -> Tensor:
        """Two maps (N, C, H, W) to one."""
        return difference(reference, inspection)


class DifferenceAndInspection(nn.Module):
    """Sees what CAGM sees, with no attention: the control that tells the gate's worth from the extra input's."""

    def __init__(self, channels: int):
        super().__init__()
        self.merge = nn.Conv2d(2 * channels, channels, 1)

    def forward(self, reference: Tensor, inspection: Tensor) -> Tensor:
        """Two maps (N, C, H, W) to one."""
        return self.merge(torch.cat([difference(reference, inspection), inspection], 1))


def change_module(width: int, settings: Settings) -> nn.Module:
    """What `settings.change` names, for maps of `width` channels."""
    if settings.change == "cagm":
        return CAGM(width, settings.gate_relu)
    return Difference() if settings.change == "difference" else DifferenceAndInspection(width)


class NarrowResNet(nn.Module):
    """At ResNet-50's own widths the four gates would be ten times its size, so each level is narrowed first."""

    def __init__(self, settings: Settings):
        super().__init__()
        self.resnet = ResNet(settings)
        self.narrow = nn.ModuleList(
            nn.Conv2d(wide, width, 1) for wide, width in zip(self.resnet.widths, settings.widths)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """Images to four maps, as wide as the ELGCA encoder's."""
        return [narrow(maps) for narrow, maps in zip(self.narrow, self.resnet(images))]


class Ablated(TwoStage):
    """Built from the settings `encoder`, `change` and `decoder`. With their defaults it is CAG-Net.

    It takes and returns what `CAGNet` does.
    """

    def __init__(self, n_classes: int, settings: Settings):
        widths, outputs, detailed = settings.widths, settings.pyramid_width, settings.decoder == "dffm"
        super().__init__(n_classes, settings)
        self.encoder = elgca_encoder(settings) if settings.encoder == "elgca" else NarrowResNet(settings)
        self.gates = nn.ModuleList(change_module(width, settings) for width in widths)
        self.fusions = nn.ModuleList(DFFM(width, outputs) for width in widths if detailed)
        self.pyramid = Pyramid(outputs, settings.accumulate) if detailed else FPN(list(widths), outputs)

    def features(self, reference: Tensor, inspection: Tensor) -> list[Tensor]:
        """A pair to four maps. With a plain FPN, there is no detail fusion."""
        levels = siamese(self.encoder, reference, inspection)
        defects = [gate(before, after) for gate, (before, after) in zip(self.gates, levels)]
        fused = [fuse(defect, after) for fuse, defect, (_, after) in zip(self.fusions, defects, levels)]
        return self.pyramid(fused or defects)

    def fused_layers(self) -> list[nn.Module]:
        """The detail fusions, or the gates if there are none."""
        return list(self.fusions or self.gates)
