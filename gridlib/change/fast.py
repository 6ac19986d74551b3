"""A trained two-stage detector, made ready for speed. It gives the same boxes, and can no longer be trained."""

from copy import deepcopy
from itertools import pairwise
from typing import TypeVar

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from gridlib.change.head import TwoStage
from gridlib.training import pick_device

D = TypeVar("D", bound=TwoStage)


def accelerated(detector: D, compiled: bool | None = None) -> D:
    """A copy with BatchNorm folded into the convolutions, and channels last.

    `compiled` also hands its features to `torch.compile`, which takes a minute or more for each new size of input. That
    is the default on CUDA, where launching small kernels is most of the time.
    """
    fast, device = deepcopy(detector).eval().requires_grad_(False), pick_device()
    for parent in list(fast.modules()):
        for (first, conv), (second, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, first, fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, nn.Identity())
    fast.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if device.type == "cuda" if compiled is None else compiled:
        fast.features = torch.compile(fast.features, dynamic=False)  # type: ignore[method-assign]
    return fast
