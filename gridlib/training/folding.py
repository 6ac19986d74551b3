"""A trained network's BatchNorm, folded into the convolution before it."""

from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_weights


def folded[N: nn.Module](network: N) -> N:
    """The network, changed in place, with channels last. A norm is folded if it follows a convolution as a sibling."""
    norm: Any
    for parent in list(network.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and hasattr(norm, "running_var"):
                statistics = norm.running_mean, norm.running_var, getattr(norm, "eps", 1e-5), norm.weight, norm.bias
                conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
                setattr(parent, name, nn.Identity())
    return network.eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
