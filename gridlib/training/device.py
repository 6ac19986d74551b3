"""Where tensors live, in what precision, and from which random numbers."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from gridlib.training import cards


def pick_device() -> torch.device:
    """GRIDLIB_DEVICE if set, else CUDA when torch can use it: under `torchrun`, this process's own GPU."""
    asked = os.environ.get("GRIDLIB_DEVICE")
    name = asked or "cuda"
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if name == "cuda" and "LOCAL_RANK" in os.environ else name)
    if device.type == "cuda" and not cards.is_usable(device):
        cards.give_the_cure()
        if asked:
            return device
        device = torch.device("cpu")
    cards.announce(device)
    return device


def precision(device: torch.device) -> torch.dtype:
    """The fastest type that the hardware has natively: emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(device: torch.device) -> torch.autocast:
    """Mixed precision, where it pays."""
    dtype = precision(device)
    return torch.autocast(device.type, enabled=False) if dtype == torch.float32 else torch.autocast(device.type, dtype)


def full_precision(like: Tensor) -> torch.autocast:
    """Switch autocast off for similarities and solves. Cast their inputs with `.float()`."""
    return torch.autocast(like.device.type, enabled=False)


def upload(array: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Copy to the device without making the host wait for it."""
    tensor = array if isinstance(array, Tensor) else torch.from_numpy(np.require(array, requirements=["C", "W"]))
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@contextmanager
def seeded(*seeds: int, device: torch.device | None = None) -> Iterator[None]:
    """Draw torch's random numbers from these seeds, and leave the caller's generators as they were."""
    seed = int(np.random.SeedSequence(seeds).generate_state(1)[0])
    before = random_state(device)
    try:
        torch.default_generator.manual_seed(seed)
        if device is not None and device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield
    finally:
        set_random_state(before, device)


def random_state(device: torch.device | None) -> list[Tensor]:
    """The state of the CPU's generator, and of the device's if it is a card."""
    return [torch.get_rng_state(), *([torch.cuda.get_rng_state(device)] if device and device.type == "cuda" else [])]


def set_random_state(state: list[Tensor], device: torch.device | None) -> None:
    """Go on from what `random_state(device)` gave."""
    torch.set_rng_state(state[0])
    if device and device.type == "cuda":
        torch.cuda.set_rng_state(state[1], device)


@contextmanager
def inference(model: nn.Module) -> Iterator[torch.device]:
    """Put the model on the device, in evaluation mode, with no gradients."""
    device = pick_device()
    places = {one.device for one in chain(model.parameters(), model.buffers())}
    if places != {torch.empty(0, device=device).device} or any(layer.training for layer in model.modules()):
        model.to(device).eval()  # which takes longer than a small network's answer
    with torch.no_grad():
        yield device


@cache
def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel; faulting it in again slows CPU training.

    This holds for the whole process and for good, so prediction, which may run in someone's server, never calls it.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # the option numbers in malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_max, 0)
        mallopt(trim_threshold, 2**30)
