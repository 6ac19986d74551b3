"""A trained detector, made ready for speed."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from gridlib.change.base.detector import Detector
from gridlib.change.base.head import TwoStage
from gridlib.change.cagnet.encoder import EncoderBlock
from gridlib.change.own_data.detector import ChangeDetector
from gridlib.change.own_data.few import FewPairDetector
from gridlib.training import pick_device
from gridlib.training.device import precision
from gridlib.training.folding import folded

BAND = 20  # rows


def accelerated[D: Detector | ChangeDetector](detector: D, compiled: bool | None = None) -> D:
    """Returns a copy of a network, or of what `train` gave, that finds the same boxes faster but cannot be trained.

    BatchNorm is folded into the convolutions, channels come last, and a CPU takes CAG-Net's widest maps in bands.
    `compiled` also hands the `features` of CAG-Net, Faster R-CNN or cag-lite to `torch.compile`, which takes a minute
    or more for each new size of input. That is the default on CUDA, where launching small kernels is most of the time.
    There it needs Triton, and is skipped without.
    """
    if isinstance(detector, FewPairDetector):  # its time goes to the change map and to a transformer
        return replace(detector)
    if isinstance(detector, ChangeDetector):
        return replace(detector, fast_network=accelerated(detector.network, compiled))
    device = pick_device()
    fast: Any = folded(deepcopy(detector)).requires_grad_(False).to(device)
    if isinstance(fast, TwoStage):
        regions = fast.head.classifier
        if device.type == "cpu":  # RoIAlign makes each region with its channels last, so read it that way
            regions.box_roi_pool.register_forward_hook(lambda _, __, pooled: pooled.movedim(1, -1))
            weight = regions.box_head.layers.fc6.weight
            weight.copy_(weight.unflatten(1, (-1, regions.box_roi_pool.side**2)).mT.flatten(1))
        regions.box_head.to(precision(device))  # else autocast converts its large weights at every call
    for block in fast.modules():
        if isinstance(block, EncoderBlock) and device.type == "cpu":
            block.mlp = partial(in_bands, block.mlp)  # type: ignore[method-assign]
    if device.type == "cuda":
        compiled = compiled is not False and find_spec("triton") is not None
    if compiled and hasattr(fast, "features"):
        fast.features = torch.compile(fast.features, dynamic=False)
    return fast


def in_bands(layers: Callable[[Tensor], Tensor], maps: Tensor) -> Tensor:
    """What `layers` that reach one row up and down give, from a few rows at a time: those stay in a CPU's cache."""
    bands = ((top, layers(maps[:, :, max(0, top - 1) : top + BAND + 1])) for top in range(0, maps.shape[2], BAND))
    return torch.cat([band[:, :, min(top, 1) :][:, :, :BAND] for top, band in bands], 2)
