"""CAG-Net: a Siamese encoder, a change gate and a detail fusion at each level, a pyramid, a Faster R-CNN head."""

from torch import Tensor, nn

from gridlib.change.cagm import CAGM
from gridlib.change.crops import Targets
from gridlib.change.decoder import DFFM, Pyramid
from gridlib.change.detector import Detector, siamese
from gridlib.change.encoder import Encoder
from gridlib.change.head import FasterRCNNHead
from gridlib.change.settings import Settings


class CAGNet(Detector):
    def __init__(self, n_classes: int, settings: Settings):
        super().__init__(n_classes, settings)
        self.encoder = Encoder(settings.widths, settings.depths)
        self.gates = nn.ModuleList(CAGM(width, settings.gate_relu) for width in settings.widths)
        self.fusions = nn.ModuleList(DFFM(width, settings.pyramid_width) for width in settings.widths)
        self.pyramid = Pyramid(settings.pyramid_width, settings.accumulate)
        self.head = FasterRCNNHead(settings.pyramid_width, n_classes, settings.head, settings.size)

    def features(self, reference: Tensor, inspection: Tensor) -> list[Tensor]:
        """Eq. 1 to 9: a pair to the four maps P."""
        levels = zip(siamese(self.encoder, reference, inspection), self.gates, self.fusions)
        return self.pyramid([fuse(gate(before, after), after) for (before, after), gate, fuse in levels])

    def forward(self, reference: Tensor, inspection: Tensor, targets: Targets) -> dict[str, Tensor]:
        return self.head(self.features(reference, inspection), inspection, targets)

    def find(self, reference: Tensor, inspection: Tensor) -> Targets:
        return self.head(self.features(reference, inspection), inspection)
