"""Looking inside a detector, just after it has joined the two photos. Before that, a shared layer sees two calls."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import roi_align

from gridlib.change.detector import Detector
from gridlib.change.pairs import PairSet
from gridlib.training import inference, upload
from gridlib.training.augment import as_images


class Confidence(nn.Module):
    """The summed scores of a detector's best boxes. Unlike a match with the truth, it always has a gradient."""

    def __init__(self, detector: Detector, count: int):
        super().__init__()
        self.detector, self.count = detector, count

    def forward(self, pair: Tensor) -> Tensor:
        (found,) = self.detector.find(*pair.chunk(2, dim=1))
        return found["scores"].sort(descending=True).values[: self.count].sum().reshape(1, 1)


def heatmaps(detector: Detector, pairs: PairSet, chosen: list[int]) -> np.ndarray:
    """(N, size, size) in [0, 1]: Grad-CAM for as many boxes as each pair has defects, averaged over the levels."""
    from pytorch_grad_cam import GradCAM

    maps = np.zeros((len(chosen), *pairs.pixels.shape[2:4]), np.float32)
    with inference(detector) as device, torch.enable_grad():
        for heat, index in zip(maps, chosen):
            pair = as_images(upload(pairs.pixels[index], device)).flatten(0, 1)[None]
            model = Confidence(detector, max(1, len(pairs.targets[index])))
            cam = GradCAM(model, detector.fused_layers())
            try:
                heat[:] = cam(pair, [torch.sum])[0]
            finally:
                cam.activations_and_grads.release()
    detector.zero_grad()
    return maps


def inside_share(heat: np.ndarray, boxes: np.ndarray) -> float:
    """The share of all heat that lies inside the boxes; 0 if there is no heat."""
    inside = np.zeros(heat.shape, bool)
    for left, top, right, bottom in boxes[:, :4].round().astype(int):
        inside[top:bottom, left:right] = True
    return float(heat[inside].sum() / max(heat.sum(), 1e-12))


def box_features(detector: Detector, pairs: PairSet) -> np.ndarray:
    """A row for each true box, in the order of `pairs.targets`: every fused level, averaged over the box."""
    return torch.cat(list(_box_features(detector, pairs))).cpu().numpy()


def _box_features(detector: Detector, pairs: PairSet) -> Iterator[Tensor]:
    levels: list[Tensor] = []
    hooks = [layer.register_forward_hook(lambda _, __, maps: levels.append(maps)) for layer in detector.fused_layers()]
    try:
        with inference(detector) as device:
            for pixels, targets in zip(pairs.pixels, pairs.targets):
                detector.find(*as_images(upload(pixels, device)).chunk(2))
                boxes = [upload(targets[:, :4], device)]
                pooled = [roi_align(maps, boxes, 1, maps.shape[2] / pixels.shape[1], aligned=True) for maps in levels]
                yield torch.cat(pooled, 1).flatten(1)
                levels.clear()
    finally:
        for hook in hooks:
            hook.remove()
