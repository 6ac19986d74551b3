"""One contestant: a function that sets up, and gives its work and how often that must run to do the whole job."""

import importlib
import json
import statistics
import sys
import time

import psutil
import torch

from gridlib.training import pick_device, store_folder
from gridlib.training.device import precision


def peak_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(contestant: str) -> dict[str, float]:
    """The median of as many runs as fit in four seconds."""
    module, function, *sizes = contestant.split(".")
    stored = set(store_folder().glob("*/*"))
    work, times = getattr(importlib.import_module(f"benchmarks.{module}"), function)(*map(int, sizes))
    if set(store_folder().glob("*/*")) - stored:
        return {"made inputs": True}
    seconds: list[float] = []
    while sum(seconds) < 4 and len(seconds) < 21:
        started = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    on_card = torch.cuda.max_memory_allocated() if torch.cuda.is_initialized() else 0
    return {
        "s": times * statistics.median(seconds),
        "GB": peak_bytes() / 1e9,
        "GPU GB": on_card / 1e9,
        "made inputs": False,
    }


if __name__ == "__main__":
    device = pick_device()
    card = torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    print(
        json.dumps(measure(sys.argv[1])) if sys.argv[1:] else f"{card}, {precision(device)}, torch {torch.__version__}"
    )
