"""Whether torch can use this machine's NVIDIA card, and what to tell the person who runs it."""

import os
import re
import subprocess
import sys
from functools import cache

import torch

# What torch's builds for CUDA 13 need. Those for CUDA 12.6 serve older drivers and cards, but not the newest cards.
CUDA_13_DRIVER, CUDA_13_CAPABILITY = 580, 7.5
CUDA_12_DRIVER, CUDA_12_CAPABILITIES = 528, (5.0, 9.0)
RELEASES = "torch==2.14.1", "torchvision==0.29.1"  # which come in both of those builds


def is_usable(device: torch.device) -> bool:
    """Whether torch reaches the card, and was built with code for it."""
    if not torch.cuda.is_available():
        return False
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    card = torch.cuda.get_device_capability(device)
    # Machine code (sm) serves the later cards of its own generation; PTX (compute) serves all later cards.
    return not built or any(
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in built
    )


@cache
def announce(device: torch.device) -> None:
    """Say once, to a person at a terminal, where the work runs."""
    if sys.stderr and sys.stderr.isatty() and not _in_notebook():
        _say(f"running on {f'{torch.cuda.get_device_name(device)} ({device})' if device.type == 'cuda' else device}")


@cache
def give_the_cure() -> None:
    """Torch can use no card. If the machine has one all the same, say once why, and what to install."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    unwatched = _in_notebook() and "JPY_SESSION_NAME" not in os.environ  # `gridlib book` has said it
    if hidden or unwatched or not (name := _ask_driver("name")):
        return
    driver, capability = _number(_ask_driver("driver_version")), _number(_ask_driver("compute_cap"))
    cuda = torch.version.cuda
    if capability >= CUDA_13_CAPABILITY and driver >= CUDA_13_DRIVER:
        build = "cu130"
    elif CUDA_12_CAPABILITIES[0] <= capability <= CUDA_12_CAPABILITIES[1] and driver >= CUDA_12_DRIVER:
        build = "cu126"
    else:
        build = None
    if build is None:
        too_old = 0 < capability < CUDA_12_CAPABILITIES[0]
        cure = (
            "No build of it supports so old a card." if too_old else f"Update the driver to {CUDA_13_DRIVER} or later."
        )
    elif cuda and cuda[:2] == build[2:4]:
        cure = "That build suits it, so restart the machine or reinstall the driver."
    else:
        wanted = " ".join(f"{one}+{build}" for one in RELEASES)
        cure = f"Run: pip install {wanted} --index-url https://download.pytorch.org/whl/{build}"
    built = f"for CUDA {cuda}" if cuda else "without CUDA"
    _say(f"torch, built {built}, cannot use this machine's {name} (driver {int(driver)}). {cure}")


def _ask_driver(field: str) -> str:
    """About the first card; nothing where there is no card or no driver."""
    try:
        command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=10).partition("\n")[0]
    except OSError, subprocess.SubprocessError:
        return ""


def _number(text: str) -> float:
    found = re.match(r"\d+(\.\d+)?", text)
    return float(found[0]) if found else 0


def _in_notebook() -> bool:
    return "ipykernel.kernelapp" in sys.modules


def _say(message: str) -> None:
    if os.environ.get("LOCAL_RANK", "0") == "0":
        print(f"gridlib: {message}", file=sys.stderr)
