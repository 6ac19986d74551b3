"""CAG-Net: a Siamese encoder, a change gate and a detail fusion at each level, a pyramid, a Faster R-CNN head."""

from torch import Tensor, nn

from gridlib.change.base.elgcnet import load_elgcnet
from gridlib.change.base.head import TwoStage
from gridlib.change.base.settings import Settings
from gridlib.change.base.siamese import siamese
from gridlib.change.cagnet.cagm import CAGM
from gridlib.change.cagnet.decoder import DFFM, Pyramid
from gridlib.change.cagnet.encoder import Encoder


def elgca_encoder(settings: Settings) -> Encoder:
    """From scratch, or as ELGC-Net trained it, which was with no norm after the embeddings."""
    if settings.encoder_weights is not None and settings.embedding_norm:
        raise ValueError("ELGC-Net's weights were trained with no norm after the embeddings: set embedding_norm=False")
    encoder = Encoder(settings.widths, settings.depths, settings.embedding_norm)
    if settings.encoder_weights is not None:
        load_elgcnet(encoder, settings.encoder_weights)
    return encoder


class CAGNet(TwoStage):
    """The paper's detector, for `n_classes` kinds of defect, at the sizes in `settings`.

    It takes a registered reference and an inspection photo, both (N, 3, H, W) in [0, 1]. Called with targets, it
    returns the head's four losses. `find` returns each pair's `boxes` in pixels, `labels` and `scores`.

    >>> import torch
    >>> from gridlib.change import profile_settings
    >>> network = CAGNet(7, profile_settings()).eval()
    >>> [maps.shape[2] for maps in network.features(*torch.rand(2, 1, 3, 64, 64))]
    [16, 8, 4, 2]
    """

    def __init__(self, n_classes: int, settings: Settings):
        super().__init__(n_classes, settings)
        self.encoder = elgca_encoder(settings)
        self.gates = nn.ModuleList(CAGM(width, settings.gate_relu) for width in settings.widths)
        self.fusions = nn.ModuleList(DFFM(width, settings.pyramid_width) for width in settings.widths)
        self.pyramid = Pyramid(settings.pyramid_width, settings.accumulate)

    def features(self, reference: Tensor, inspection: Tensor) -> list[Tensor]:
        """Eq. 1 to 9: a pair to the four maps P."""
        levels = zip(siamese(self.encoder, reference, inspection), self.gates, self.fusions)
        return self.pyramid([fuse(gate(before, after), after) for (before, after), gate, fuse in levels])

    def fused_layers(self) -> list[nn.Module]:
        """The four DFFMs."""
        return list(self.fusions)
