"""The run store: finished runs under `runs/`, and whatever can be made again under `cache/`."""

import json
import os
import pickle
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd
import pooch
from safetensors.torch import load_file, save_file
from torch import nn

from gridlib.training.fingerprint import fingerprint

RUN_FORMAT = 1
P = ParamSpec("P")
T = TypeVar("T")


def store_folder() -> Path:
    """GRIDLIB_RUNS if set, else a folder in the user's cache."""
    return Path(os.environ.get("GRIDLIB_RUNS") or pooch.os_cache("gridlib") / "store").expanduser().absolute()


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield another name to write a file or folder under; it becomes `target` only once it is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        if not (scratch.is_dir() and target.is_dir()):  # else another process has made the same folder meanwhile
            scratch.replace(target)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


@dataclass(frozen=True)
class Run:
    """One finished call of `fit`. `history` has a row a step and a column a loss."""

    name: str
    history: pd.DataFrame
    seconds: float
    device: str


def run_folder(name: str) -> Path:
    return store_folder() / "runs" / name


def save_run(run: Run, method: nn.Module) -> None:
    with atomically(run_folder(run.name)) as folder:
        folder.mkdir()
        weights = {name: tensor.cpu().contiguous().clone() for name, tensor in method.state_dict().items()}
        save_file(weights, folder / "weights.safetensors")
        run.history.to_csv(folder / "history.csv")
        facts = {"format": RUN_FORMAT, "seconds": run.seconds, "device": run.device}
        (folder / "run.json").write_text(json.dumps(facts), encoding="utf-8")


def open_run(name: str, method: nn.Module | None = None) -> Run:
    """Open a run by its full name, whatever code made it, and load its weights into `method`."""
    folder = run_folder(name)
    facts = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    if facts["format"] > RUN_FORMAT:
        raise ValueError(f"{folder} was written by a newer gridlib (run format {facts['format']}); upgrade to open it")
    if method is not None:
        method.load_state_dict(load_file(folder / "weights.safetensors"))
    history = pd.read_csv(folder / "history.csv", index_col="step").astype("float32")
    return Run(name, history, facts["seconds"], facts["device"])


def _cache_path(function: Callable[..., Any], *arguments: object) -> Path:
    return store_folder() / "cache" / f"{function.__name__.strip('<>')}-{fingerprint(function, arguments)}"


def stored(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`function(*args, **kwargs)`, computed once. Name input files by `Path`, so that their contents count."""
    path = _cache_path(function, args, kwargs)
    if not path.exists():
        with atomically(path) as scratch:
            scratch.write_bytes(pickle.dumps(function(*args, **kwargs)))
    return pickle.loads(path.read_bytes())


def stored_folder(write: Callable[..., None], *args: object, **kwargs: object) -> Path:
    """The folder that `write(folder, *args, **kwargs)` fills, written once."""
    path = _cache_path(write, args, kwargs)
    if not path.exists():
        with atomically(path) as scratch:
            scratch.mkdir()
            write(scratch, *args, **kwargs)
    return path


def stored_rows(produce: Callable[..., Iterable[np.ndarray]], *args: object) -> np.ndarray:
    """The equal-shaped arrays that `produce(*args)` yields, stacked on disk once and mapped, never all in memory."""
    return open_rows(stored_folder(write_rows, produce, *args))


def write_rows(folder: Path, produce: Callable[..., Iterable[np.ndarray]], *args: object) -> None:
    layout = None
    with (folder / "rows").open("wb") as file:
        for count, row in enumerate(produce(*args), 1):
            file.write(row.tobytes())
            layout = {"dtype": row.dtype, "shape": (count, *row.shape)}
    if layout is None:
        raise ValueError("There is nothing to read: this part of the data is empty")
    (folder / "layout").write_bytes(pickle.dumps(layout))


def open_rows(folder: Path) -> np.ndarray:
    return np.memmap(folder / "rows", mode="r", **pickle.loads((folder / "layout").read_bytes()))
