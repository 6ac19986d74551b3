"""The run store: finished runs under `runs/`, and whatever can be made again under `cache/`."""

import errno
import json
import os
import pickle
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pooch
import safetensors.torch
from torch import nn

from gridlib.training.fingerprint import fingerprint

RUN_FORMAT = 1
CACHE_FORMAT = 2  # part of each entry's digest: raise it when entries are laid out otherwise
SECTIONS = ("runs", "checkpoints", "cache")
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
HEX = "[0-9a-f]"


def store_folder() -> Path:
    """GRIDLIB_RUNS if set, else a folder in the user's cache."""
    return Path(os.environ.get("GRIDLIB_RUNS") or pooch.os_cache("gridlib") / "store").expanduser().absolute()


def section(name: str) -> Path:
    """One of the store's `SECTIONS`, which only its owner can open: the cache holds decoded photos and videos."""
    _prepare(store_folder())
    with suppress(OSError):  # a store that cannot be written can still be read
        store_folder().mkdir(0o700, parents=True, exist_ok=True)
        (store_folder() / name).mkdir(0o700, exist_ok=True)
    return store_folder() / name


@cache
def _prepare(store: Path) -> None:
    """Close a store that others can read. GRIDLIB_RUNS may name a folder with other things in it: they stay as is."""
    for folder in (store / name for name in SECTIONS):
        with suppress(OSError):  # not there yet, or someone else's
            if folder.stat().st_mode & 0o077:
                folder.chmod(0o700)
                for entry in folder.glob(f"*-{HEX * 20}*"):
                    _make_private(entry)
            sweep(folder)
    with suppress(OSError):
        if {path.name for path in store.iterdir() if path.suffix not in (".lock", ".log")} <= {*SECTIONS}:
            store.chmod(0o700)


def _make_private(entry: Path) -> None:
    for path in (entry, *entry.rglob("*")):
        if not path.is_symlink() and (path.is_dir() or path.stat().st_nlink == 1):  # a link's target is the user's
            path.chmod(path.stat().st_mode & 0o700)


@contextmanager
def atomically(target: Path, private: bool = False) -> Iterator[Path]:
    """Yield another name to write a file or folder under; it becomes `target` only once it is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch(target)
    try:
        yield scratch
        if private:
            with suppress(OSError):  # not every file system has permissions
                _make_private(scratch)
        try:
            scratch.replace(target)
        except OSError:
            if not (scratch.is_dir() and target.is_dir()):  # else another process has made the same folder meanwhile
                raise
    except OSError as error:
        if error.filename == str(scratch) or (error.errno in DISK_FULL and not error.filename):
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise
    finally:
        _remove(scratch)


def sweep(folder: Path) -> None:
    """Remove what `atomically` was writing in this folder when its process was killed, a day or more ago."""
    for scratch in folder.glob(f".{HEX * 32}*"):
        with suppress(OSError):
            if time.time() - scratch.stat().st_mtime > 24 * 3600:
                _remove(scratch)


def _scratch(target: Path) -> Path:
    return target.with_name(f".{uuid.uuid4().hex}{target.suffix}")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Run:
    """One finished call of `fit`.

    `history` has a row a step and a column a loss. `seconds` is the time spent training, and `device` the card's name
    or `cpu`. `threads` are the CPU thread counts that it trained with: one, unless it was resumed with another.
    """

    name: str
    history: pd.DataFrame
    seconds: float
    device: str
    threads: tuple[int, ...] = ()


class DamagedRun(ValueError):
    """A run's files cannot be read."""


def run_folder(name: str) -> Path:
    """Where the run of this full name lies."""
    return store_folder() / "runs" / name


def save_run(run: Run, method: nn.Module) -> None:
    """Keep the run, with the method's weights."""
    with atomically(section("runs") / run.name, private=True) as folder:
        folder.mkdir()
        weights = {name: tensor.cpu().contiguous().clone() for name, tensor in method.state_dict().items()}
        (folder / "weights.safetensors").write_bytes(safetensors.torch.save(weights))  # so a full disk is an OSError
        run.history.to_csv(folder / "history.csv")
        facts = {"format": RUN_FORMAT, "seconds": run.seconds, "device": run.device, "threads": run.threads}
        (folder / "run.json").write_text(json.dumps(facts | {"steps": len(run.history)}), encoding="utf-8")


def open_run(name: str, method: nn.Module | None = None) -> Run:
    """Open a run by its full name, whatever code made it, and load its weights into `method`."""
    folder = run_folder(name)
    if not folder.exists():
        raise FileNotFoundError(f"There is no run at {folder}")
    try:
        facts = json.loads((folder / "run.json").read_text(encoding="utf-8"))
        if facts["format"] <= RUN_FORMAT:
            weights = safetensors.torch.load_file(folder / "weights.safetensors")
            history = pd.read_csv(folder / "history.csv", index_col="step").astype("float32")
            if len(history) != facts.get("steps", len(history)):
                raise ValueError("its history is cut short")
    except (FileNotFoundError, ValueError, KeyError, safetensors.SafetensorError) as error:
        raise DamagedRun(f"{folder} is damaged: {error}") from error
    if facts["format"] > RUN_FORMAT:
        raise ValueError(f"{folder} was written by a newer gridlib (run format {facts['format']}); upgrade to open it")
    if method is not None:
        method.load_state_dict(weights)
    return Run(name, history, facts["seconds"], facts["device"], tuple(facts.get("threads", ())))


def _cache_path(function: Callable[..., Any], *arguments: object) -> Path:
    return section("cache") / f"{function.__name__.strip('<>')}-{fingerprint(CACHE_FORMAT, function, arguments)}"


def stored[**P, T](function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`function(*args, **kwargs)`, computed once. Name input files by `Path`, so that their contents count.

    >>> def double(number):
    ...     print("computing")
    ...     return 2 * number
    >>> stored(double, 21), stored(double, 21)
    computing
    (42, 42)
    """
    path = _cache_path(function, args, kwargs)
    with suppress(Exception):  # missing, damaged, or of a class that has moved: unpickling can raise anything
        return pickle.loads(path.read_bytes())
    pickled = pickle.dumps(function(*args, **kwargs))
    with atomically(path, private=True) as scratch:
        scratch.write_bytes(pickled)
    return pickle.loads(pickled)


def stored_folder(write: Callable[..., None], *args: object, **kwargs: object) -> Path:
    """The folder that `write(folder, *args, **kwargs)` fills: once, and again if a file is lost or cut short."""
    entry = _cache_path(write, args, kwargs)
    if entry.exists() and not _is_whole(entry):
        with suppress(FileNotFoundError):  # another process was quicker
            _remove(entry.rename(_scratch(entry)))
    if not entry.exists():
        with atomically(entry, private=True) as scratch:
            (scratch / "files").mkdir(parents=True)
            write(scratch / "files", *args, **kwargs)
            files = (file for file in scratch.rglob("*") if file.is_file())
            sizes = {file.relative_to(scratch).as_posix(): file.stat().st_size for file in files}
            (scratch / "sizes.json").write_text(json.dumps(sizes))
    return entry / "files"


def _is_whole(entry: Path) -> bool:
    try:
        sizes = json.loads((entry / "sizes.json").read_bytes())
        return all((entry / name).stat().st_size == size for name, size in sizes.items())
    except FileNotFoundError, ValueError:
        return False


def stored_rows(produce: Callable[..., Iterable[np.ndarray]], *args: object) -> np.ndarray:
    """The equal-shaped arrays that `produce(*args)` yields, stacked on disk once and mapped, never all in memory."""
    return open_rows(stored_folder(write_rows, produce, *args))


def write_rows(folder: Path, produce: Callable[..., Iterable[np.ndarray]], *args: object) -> None:
    """Stack the arrays that `produce(*args)` yields in `folder`, for `open_rows`."""
    layout = None
    with (folder / "rows").open("wb") as file:
        for count, row in enumerate(produce(*args), 1):
            file.write(row.tobytes())
            layout = {"dtype": row.dtype, "shape": (count, *row.shape)}
    if layout is None:
        raise ValueError("There is nothing to read: this part of the data is empty")
    (folder / "layout").write_bytes(pickle.dumps(layout))


def open_rows(folder: Path) -> np.ndarray:
    """What `write_rows` wrote, mapped read-only."""
    return np.memmap(folder / "rows", mode="r", **pickle.loads((folder / "layout").read_bytes()))
