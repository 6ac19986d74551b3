"""cag-lite as one graph, from the bytes of an aligned pair to its boxes. `export` writes this."""

import torch
from torch import Tensor, nn
from torchvision.ops import nms

from gridlib.change.own_data.centre_head import MIN_SCORE, OVERLAP
from gridlib.change.own_data.lite import CAGLite


class Graph(nn.Module):
    """`find` for one pair, in steps whose shapes ONNX can follow."""

    def __init__(self, network: CAGLite, threshold: float):
        super().__init__()
        self.network, self.threshold = network, max(threshold, MIN_SCORE)

    def forward(self, reference: Tensor, photo: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Two pictures (H, W, 3), to corners (K, 4), scores and labels, best first."""
        images = (one.permute(2, 0, 1)[None] / 255 for one in (reference, photo))
        boxes, scores = (one[0] for one in self.network.head.peaks(self.network.features(*images)))
        places, labels = (scores >= self.threshold).nonzero().unbind(1)
        limits = torch.stack([torch.scalar_tensor(side) for side in (photo.shape[1], photo.shape[0]) * 2])
        boxes, scores = boxes[places].clamp(min=0).minimum(limits), scores[places, labels]
        kept = nms(boxes + labels[:, None] * limits.sum(), scores, OVERLAP)  # moved apart, so that classes never meet
        return boxes[kept], scores[kept], labels[kept]
