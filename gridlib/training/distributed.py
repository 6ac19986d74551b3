"""Several processes under `torchrun`. Each draws the same batch and works on its own share of it."""

import atexit
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn


def rank() -> int:
    return dist.get_rank() if dist.is_available() and dist.is_initialized() else 0


def processes() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def join(device: torch.device) -> None:
    """Meet the other processes, if `torchrun` started any."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        dist.init_process_group("nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo")
        atexit.register(dist.destroy_process_group)


def wait_for_all() -> None:
    if processes() > 1:
        dist.barrier()


class Summed(torch.autograd.Function):
    """The sum over all processes. So is its gradient."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        dist.all_reduce(values := values.clone(memory_format=torch.contiguous_format))
        return values

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return Summed.apply(gradient)


def averaged(values: Tensor) -> Tensor:
    """Over the processes. Dividing each one's sum of losses by the averaged count gives the whole batch's mean."""
    return Summed.apply(values.float()) / processes() if processes() > 1 else values


def share(batch: Any, index: int, count: int) -> Any:
    """One of `count` parts of each tensor or list in a batch, along the first axis."""
    if isinstance(batch, tuple):
        parts = [share(part, index, count) for part in batch]
        return batch._make(parts) if hasattr(batch, "_make") else tuple(parts)
    if len(batch) < count:
        raise ValueError(f"A batch of {len(batch)} cannot be shared out {count} ways: use fewer processes or pieces")
    return batch[index * len(batch) // count : (index + 1) * len(batch) // count]


def gathered(encode: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """`encode(inputs)`, of which each process computes its share. A loss can then compare any two: all negatives."""
    if processes() == 1:
        return encode(inputs)
    own, before = encode(share(inputs, rank(), processes())), rank() * len(inputs) // processes()
    padded = F.pad(own.float(), (0, 0) * (own.dim() - 1) + (before, len(inputs) - before - len(own)))
    return Summed.apply(padded).to(own.dtype)


@contextmanager
def shared_statistics(method: nn.Module) -> Iterator[None]:
    """BatchNorm sees the whole batch, as in one process. torch's own SyncBatchNorm does not run on a CPU."""
    layers = [one for one in method.modules() if processes() > 1 and isinstance(one, nn.BatchNorm1d | nn.BatchNorm2d)]
    for layer in layers:
        layer.forward = partial(_batch_norm, layer)  # type: ignore[method-assign]
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _batch_norm(layer: Any, maps: Tensor) -> Tensor:
    if not layer.training:
        return type(layer).forward(layer, maps)
    values = maps.float().movedim(1, -1)
    rows = values.flatten(0, -2)
    total, count = Summed.apply(torch.stack([rows.sum(0), torch.full_like(rows[0], len(rows))]))
    mean = total / count
    variance = Summed.apply((rows - mean).square().sum(0)) / count
    with torch.no_grad():
        layer.running_mean.lerp_(mean, layer.momentum)
        layer.running_var.lerp_(variance * count / (count - 1), layer.momentum)
        layer.num_batches_tracked += 1
    return ((values - mean) * (variance + layer.eps).rsqrt() * layer.weight + layer.bias).movedim(-1, 1).to(maps.dtype)
