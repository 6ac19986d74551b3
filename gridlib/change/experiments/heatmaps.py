"""Looking inside a detector, just after it has joined the two photos. Before that, a shared layer sees two calls."""

from contextlib import ExitStack
from copy import deepcopy

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import box_iou, roi_align

from gridlib.change.base.detector import Detector
from gridlib.change.data.pairs import PairSet
from gridlib.training import inference, seeded, upload
from gridlib.training.augment import as_images

DELETED = 0.03  # of the pixels: about what the defects cover


class Confidence(nn.Module):
    """The summed scores of a detector's best boxes. Unlike a match with the truth, it always has a gradient."""

    def __init__(self, detector: Detector, count: int):
        super().__init__()
        self.detector, self.count = detector, count

    def forward(self, pair: Tensor) -> Tensor:
        """From one stacked pair (1, 6, H, W) to (1, 1)."""
        (found,) = self.detector.find(*pair.chunk(2, dim=1))
        return found["scores"].sort(descending=True).values[: self.count].sum().reshape(1, 1)


def heatmaps(
    detector: Detector, pairs: PairSet, chosen: list[int], method: str = "LayerCAM", level: int | None = None
) -> np.ndarray:
    """(N, size, size) in [0, 1], for as many boxes as each pair has defects, at one `level` or averaged over all.

    `method` names a class of the grad-cam package. "GradCAM" averages each channel's gradient over the picture, so it
    cannot tell where a box came from. "LayerCAM" weighs each position by its own gradient.
    """
    import pytorch_grad_cam

    maps, layers = np.zeros((len(chosen), *pairs.pixels.shape[2:4]), np.float32), detector.fused_layers()
    with inference(detector) as device, torch.enable_grad():
        for heat, index in zip(maps, chosen):
            pair = as_images(upload(pairs.pixels[index], device)).flatten(0, 1)[None]
            model = Confidence(detector, max(1, len(pairs.targets[index])))
            cam = getattr(pytorch_grad_cam, method)(model, layers if level is None else [layers[level]])
            try:
                heat[:] = cam(pair, [torch.sum])[0]
            finally:
                cam.activations_and_grads.release()
    detector.zero_grad()
    return maps


def deletion(detector: Detector, pairs: PairSet, chosen: list[int], maps: np.ndarray) -> np.ndarray:
    """For each pair, the share of its best boxes' scores that is lost once its hottest pixels show the reference."""
    lost = []
    with inference(detector) as device:
        for heat, index in zip(maps, chosen):
            reference, inspection = pairs.pixels[index]
            mended = np.where(heat[..., None] > np.quantile(heat, 1 - DELETED), reference, inspection)
            photos = as_images(upload(np.stack([reference, reference, inspection, mended]), device))
            before, after = detector.find(*photos.chunk(2))
            best = before["scores"].argsort(descending=True)[: max(1, len(pairs.targets[index]))]
            same = box_iou(before["boxes"][best], after["boxes"]) > 0.5
            same &= before["labels"][best, None] == after["labels"]
            left = F.pad(same * after["scores"], (0, 1)).amax(1)  # zero where the box is gone
            lost.append(float((before["scores"][best] - left).sum() / before["scores"][best].sum().clamp(min=1e-6)))
    return np.array(lost)


def heat_scores(detector: Detector, pairs: PairSet, chosen: list[int], checked: bool) -> dict[str, float]:
    """The mean share of heat inside the true boxes. If `checked`, also for other maps, and each one's deletion test."""
    maps = {"": heatmaps(detector, pairs, chosen)}
    if checked:
        maps |= {
            ", Grad-CAM": heatmaps(detector, pairs, chosen, "GradCAM"),
            ", Grad-CAM at the finest level": heatmaps(detector, pairs, chosen, "GradCAM", 0),
            ", random weights": heatmaps(randomised(detector), pairs, chosen),
            ", another pair's map": np.roll(maps[""], 1, 0),
        }
    scores = {}
    for name, own in maps.items():
        scores[f"heat inside{name}"] = np.mean(
            [inside_share(*one) for one in zip(own, (pairs.targets[i] for i in chosen))]
        )
        if checked:
            scores[f"lost by deletion{name}"] = deletion(detector, pairs, chosen, own).mean()
    return {name: float(value) for name, value in scores.items()}


def randomised(detector: Detector) -> Detector:
    """A copy that has learnt nothing. A map that looks the same for it shows the photo, and not the model."""
    copy = deepcopy(detector).cpu()
    with seeded(0):
        for layer in copy.modules():
            if hasattr(layer, "reset_parameters"):
                layer.reset_parameters()  # type: ignore[operator]
    return copy


def inside_share(heat: np.ndarray, boxes: np.ndarray) -> float:
    """The share of all heat that lies inside the boxes; 0 if there is no heat."""
    inside = np.zeros(heat.shape, bool)
    for left, top, right, bottom in boxes[:, :4].round().astype(int):
        inside[top:bottom, left:right] = True
    return float(heat[inside].sum() / max(heat.sum(), 1e-12))


def box_features(detector: Detector, pixels: np.ndarray, targets: list[np.ndarray]) -> np.ndarray:
    """A row for each true box, in the order of `targets`: every fused level, averaged over the box."""
    levels: list[Tensor] = []
    rows = []
    with ExitStack() as hooks, inference(detector) as device:
        for layer in detector.fused_layers():
            hooks.enter_context(layer.register_forward_hook(lambda _, __, maps: levels.append(maps)))
        for pair, boxes in zip(pixels, targets):
            detector.find(*as_images(upload(pair, device)).chunk(2))
            corners = [upload(boxes[:, :4], device)]
            pooled = [roi_align(maps, corners, 1, maps.shape[2] / pair.shape[1], aligned=True) for maps in levels]
            rows.append(torch.cat(pooled, 1).flatten(1))
            levels.clear()
    return torch.cat(rows).cpu().numpy()
