"""A dense head: each position says how near it is to a defect's centre, and how far that defect's sides are."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from gridlib.change.base.dense import best_boxes
from gridlib.change.data.crops import Targets
from gridlib.training.device import full_precision
from gridlib.training.distributed import averaged

STRIDE = 4
OVERLAP, MIN_SCORE = 0.3, 0.01  # for NMS


def grid_points(height: int, width: int, device: torch.device) -> Tensor:
    """(height * width, 2): each position's x and y, in pixels."""
    rows, columns = (STRIDE * (torch.arange(side, device=device) + 0.5) for side in (height, width))
    return torch.cartesian_prod(rows, columns).flip(1)


def nearness(points: Tensor, boxes: Tensor) -> Tensor:
    """(N, K, P): a Gaussian as wide as a sixth of each of the (N, K, 4) boxes, and exactly 1 at its nearest point."""
    centres, sides = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    energy = ((points - centres[:, :, None]) / (sides[:, :, None] / 6).clamp(min=1)).square().sum(3) / 2
    return (energy.amin(2, keepdim=True) - energy).exp() * (sides > 0).all(2, keepdim=True)


def quality_focal_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """For soft targets (Li et al., 2020), value by value: the nearer an answer is, the less it is blamed."""
    return F.binary_cross_entropy_with_logits(logits, wanted, reduction="none") * (logits.sigmoid() - wanted).square()


def generalized_iou(first: Tensor, second: Tensor) -> Tensor:
    """Box by box, for (..., 4) corners: the IoU, less the share of their hull that neither covers."""
    lower, upper = torch.minimum(first, second), torch.maximum(first, second)
    shared = _area((lower[..., 2:] - upper[..., :2]).clamp(min=0))
    hull = _area(upper[..., 2:] - lower[..., :2])
    union = sum(_area(boxes[..., 2:] - boxes[..., :2]) for boxes in (first, second)) - shared
    return shared / (union + 1e-6) + union / (hull + 1e-6) - 1


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]  # the gradient of `prod` makes the host wait for the GPU


class CentreHead(nn.Module):
    """A map at a quarter of the image's side, to named losses or to boxes."""

    def __init__(self, channels: int, n_classes: int):
        super().__init__()
        self.predict = nn.Linear(channels, n_classes + 4)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Class logits (N, P, classes), boxes (N, P, 4) and the positions (P, 2) that they belong to."""
        points = grid_points(maps.shape[2], maps.shape[3], maps.device)
        with full_precision(maps):
            answers = self.predict(maps.flatten(2).mT.float())
        reach = 16 * answers[..., -4:].clamp(max=5).exp()
        return answers[..., :-4] - 4, torch.cat([points - reach[..., :2], points + reach[..., 2:]], 2), points

    def losses(self, maps: Tensor, targets: Targets) -> dict[str, Tensor]:
        """A focal loss on nearness to a centre, and a GIoU loss on the boxes, weighted by that nearness."""
        logits, boxes, points = self(maps)
        # One empty box more for each image, so that a batch with no defects still has a shape.
        true_boxes = F.pad(pad_sequence([target["boxes"] for target in targets], True), (0, 0, 0, 1))
        labels = F.pad(pad_sequence([target["labels"] for target in targets], True), (0, 1))
        near = nearness(points, true_boxes)
        heat, owner = near.max(1)
        spread = near.sum(2).gather(1, owner).clamp(min=1)  # dividing by it, a large box counts as much as a small one
        overlap = generalized_iou(boxes, true_boxes.gather(1, owner[..., None].expand(-1, -1, 4)))
        quality = heat * (1 + overlap.detach().clamp(min=0)) / 2  # so that the best boxes rank first
        wanted = torch.zeros_like(logits).scatter_(2, labels.gather(1, owner)[..., None], quality[..., None])
        centre = quality_focal_loss(logits, wanted).sum(2) * torch.where(heat > 0.05, 2 * spread.rsqrt(), 1)
        count = averaged((heat / spread).sum()).clamp(min=1)
        return {"centre": centre.sum() / count, "box": 2 * (heat / spread * (1 - overlap)).sum() / count}

    def peaks(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Each position's box (N, P, 4), and its scores (N, P, classes), which are 0 where a neighbour's is higher."""
        logits, boxes, _ = self(maps)
        heat = logits.sigmoid().mT.unflatten(2, maps.shape[2:])
        return boxes, (heat * (heat == F.max_pool2d(heat, 3, 1, 1))).flatten(2).mT

    def boxes(self, maps: Tensor, images: Tensor, capped: bool) -> Targets:
        """The boxes at the peaks of the scores, as `Detector.find` gives them."""
        return best_boxes(*self.peaks(maps), images, capped, OVERLAP, MIN_SCORE, candidates=100)
