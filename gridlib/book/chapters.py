"""Laying out the book and executing its chapters."""

import asyncio
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from gridlib.signals import on_stop
from gridlib.training import pick_device, profile
from gridlib.training.store import DISK_FULL, atomically, sweep

MAX_LANES = 3  # each kernel holds a few gigabytes
THREAD_COUNTS = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"


def shipped_notebooks() -> Path:
    """A wheel carries the chapters inside the package; a checkout has them beside it."""
    package = Path(__file__).parents[1]
    return package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"


def lay_out(folder: Path) -> list[Path]:
    """The chapters in `folder`, copied there first if it has none. An existing book is never overwritten."""
    notebooks = folder / "notebooks"
    if not notebooks.exists():
        with atomically(notebooks) as scratch:
            left_out = shutil.ignore_patterns("*.ipynb", ".*", "__pycache__", "edited")
            shutil.copytree(shipped_notebooks(), scratch, ignore=left_out)
        if not (folder / "docs").exists():  # the chapters link to the glossary
            shutil.copytree(shipped_notebooks().parent / "docs", folder / "docs")
    elif not (notebooks / "results" / "reported").is_dir():
        raise ValueError(f"{notebooks} holds other notebooks than this book's. Name a new folder: gridlib book DIR")
    (folder / "figures").mkdir(exist_ok=True)
    for written in (notebooks, *(folder / "figures").glob("**/")):
        sweep(written)
    return sorted(notebooks.glob("*.py"))


def run_book(folder: Path, prefixes: Sequence[str] = ("",)) -> list[Path]:
    """Execute the chapters whose names start with one of `prefixes`, and return those that failed.

    Small networks use many cores badly, so on a CPU the parts run side by side. Not so while recording, which times
    things and whose later chapters read what the earlier ones wrote. Ctrl-C, a kill or a full disk stops them all.
    """
    print(f"Profile: {profile()}", flush=True)
    chapters = [chapter for chapter in lay_out(folder.absolute()) if chapter.name.startswith(tuple(prefixes))]
    if not chapters:
        raise ValueError(f"No chapter's name starts with {' or '.join(prefixes)}")
    in_turn = pick_device().type != "cpu" or profile() in ("study", "paper")
    parts = [chapters] if in_turn else list(_independent(chapters))
    lanes = min(len(parts), torch.get_num_threads(), MAX_LANES)
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:  # the kind that ZeroMQ needs on Windows
        work = runner.get_loop().create_task(_run_parts(parts, lanes))
        try:
            with _cancelled_by_signals(work):
                return runner.get_loop().run_until_complete(work)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None


def _independent(chapters: list[Path]) -> Iterator[list[Path]]:
    """A part's chapters share runs. Those on your own data share none, and the slowest of them must not start last."""
    for digit, part in groupby(chapters, key=lambda chapter: chapter.name[0]):
        yield from ([chapter] for chapter in reversed(list(part))) if digit == "4" else [list(part)]


@contextmanager
def _cancelled_by_signals(work: asyncio.Task[Any]) -> Iterator[None]:
    """Ctrl-C or a kill first cancels the work, so that it stops its kernels, and then does what it usually does."""
    received: list[int] = []

    def cancel(number: int, _: object) -> None:
        received.append(number)
        work.get_loop().call_soon_threadsafe(work.cancel)

    try:
        with on_stop(cancel):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


async def _run_parts(parts: Sequence[Sequence[Path]], lanes: int) -> list[Path]:
    threads = dict.fromkeys(THREAD_COUNTS, str(torch.get_num_threads() // lanes)) if lanes > 1 else {}
    waiting, failed = iter(parts), []

    async def lane() -> None:
        for part in waiting:
            failed.extend([chapter for chapter in part if not await _run_chapter(chapter, os.environ | threads)])

    async with asyncio.TaskGroup() as group:
        for _ in range(lanes):
            group.create_task(lane())
    return sorted(failed)


async def _run_chapter(chapter: Path, environment: dict[str, str]) -> bool:
    """Run a chapter's `.py` and write its `.ipynb`. Print how it went, and return whether it ran to its end."""
    import jupytext
    from nbclient.exceptions import CellExecutionError, DeadKernelError

    started, notebook = time.perf_counter(), jupytext.read(chapter)
    try:
        await _execute(notebook, chapter.parent, environment)
    except (CellExecutionError, DeadKernelError) as error:
        if (task := asyncio.current_task()) and task.cancelling():  # nbclient takes that for a dead kernel
            raise asyncio.CancelledError from None
        reason = getattr(error, "evalue", "")
        if reason.startswith(tuple(f"[Errno {number}]" for number in DISK_FULL)):
            raise OSError(f"{chapter.stem} stopped: {reason}") from None
        print(f"{chapter.stem:32}failed", flush=True)
        print(error, file=sys.stderr)
        return False
    _write(notebook, chapter)
    print(f"{chapter.stem:32}{time.perf_counter() - started:6.0f} s", flush=True)
    return True


async def _execute(notebook: Any, folder: Path, environment: dict[str, str]) -> None:
    """In a fresh kernel, cell by cell: nbclient's own `execute` swallows Ctrl-C. A kernel ends when its parent does."""
    from nbclient import NotebookClient
    from traitlets.config import Config

    with TemporaryDirectory() as sockets:
        # Other users of the machine cannot listen to a socket in a private folder, as they could to a port.
        channel = {} if sys.platform == "win32" else {"transport": "ipc", "ip": f"{sockets}/kernel"}
        client = NotebookClient(notebook, timeout=None, record_timing=False, config=Config(KernelManager=channel))
        kernel: Any = client.create_kernel_manager()
        finished = False
        try:
            await client.async_start_new_kernel(cwd=str(folder), env=environment)
            await client.async_start_new_kernel_client()
            for number, cell in enumerate(notebook.cells):
                await client.async_execute_cell(cell, number, client.code_cells_executed + 1)
            client.set_widgets_metadata()
            finished = True
        finally:
            if client.kc:
                client.kc.stop_channels()
            if kernel.has_kernel:
                await kernel.shutdown_kernel(now=not finished)


def _write(notebook: Any, chapter: Path) -> None:
    """Without timestamps or random cell ids, and with a digest by which a later edit of its cells is known."""
    import nbformat

    notebook.metadata.language_info = {"name": "python"}
    notebook.metadata.gridlib = {"cells": _digest(notebook)}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
    target = chapter.with_suffix(".ipynb")
    with atomically(target) as scratch:
        nbformat.write(notebook, scratch)
        if target.exists() and _is_edited(target, notebook.metadata.gridlib["cells"]):
            _keep_a_copy(target)
        chapter.touch()  # JupyterLab refuses a pair whose notebook is newer than its source


def _digest(notebook: Any) -> str:
    cells = [(cell.cell_type, cell.source, cell.metadata.get("tags", [])) for cell in notebook.cells]
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:20]


def _is_edited(file: Path, source: str) -> bool:
    """Whether a notebook's cells are neither those with the digest `source`, nor those that it was written with."""
    import nbformat

    try:
        notebook = nbformat.reads(file.read_text(encoding="utf-8"), 4)
        cells, written = _digest(notebook), notebook.metadata.get("gridlib", {}).get("cells")
    except Exception:  # as in the middle of a merge
        return True
    return cells not in (source, written) and (written is not None or not _is_committed(file))


def _is_committed(file: Path) -> bool:
    if not shutil.which("git"):
        return False
    command = ["git", "status", "--porcelain", "--untracked-files=all", "--ignored", "--", file.name]
    status = subprocess.run(command, cwd=file.parent, capture_output=True)
    return status.returncode == 0 and not status.stdout


def _keep_a_copy(file: Path) -> None:
    contents = file.read_bytes()
    copy = file.parent / "edited" / f"{file.stem}-{hashlib.sha256(contents).hexdigest()[:8]}.ipynb"
    with atomically(copy) as scratch:
        scratch.write_bytes(contents)
    print(f"{file.name} had cells that {file.stem}.py lacks, and the .py is what runs. They are kept in {copy}")
