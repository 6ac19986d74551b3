"""Laying out the book and executing its chapters."""

import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from gridlib.training import profile
from gridlib.training.store import atomically


def shipped_notebooks() -> Path:
    """A wheel carries the chapters inside the package; a checkout has them beside it."""
    package = Path(__file__).parents[1]
    return package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"


def lay_out(folder: Path) -> list[Path]:
    """The chapters in `folder`, copied there first if it has none. An existing book is never overwritten."""
    notebooks = folder / "notebooks"
    if not notebooks.exists():
        with atomically(notebooks) as scratch:
            shutil.copytree(shipped_notebooks(), scratch, ignore=shutil.ignore_patterns("*.ipynb", ".*", "__pycache__"))
    elif not (notebooks / "results" / "reported").is_dir():
        raise ValueError(f"{notebooks} holds other notebooks than this book's. Name a new folder: gridlib book DIR")
    (folder / "figures").mkdir(exist_ok=True)
    return sorted(notebooks.glob("*.py"))


def execute(chapter: Path) -> None:
    """Run a chapter's `.py` in a fresh kernel and write its `.ipynb`, without timestamps or random cell ids."""
    import jupytext
    import nbformat
    from nbclient import NotebookClient
    from traitlets.config import Config

    notebook = jupytext.read(chapter)
    place = {"metadata": {"path": chapter.parent}}
    with TemporaryDirectory() as sockets:
        # Other users of the machine cannot listen to a socket in a private folder, as they could to a port.
        channel = {} if sys.platform == "win32" else {"transport": "ipc", "ip": f"{sockets}/kernel"}
        config = Config(KernelManager=channel)
        NotebookClient(notebook, timeout=None, record_timing=False, resources=place, config=config).execute()
    notebook.metadata.language_info = {"name": "python"}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
    with atomically(chapter.with_suffix(".ipynb")) as scratch:
        nbformat.write(notebook, scratch)
    chapter.touch()  # JupyterLab refuses a pair whose notebook is newer than its source


def run_book(folder: Path, prefixes: Sequence[str] = ("",)) -> list[Path]:
    """Execute the chapters whose names start with one of `prefixes`, and return those that failed."""
    from nbclient.exceptions import CellExecutionError, DeadKernelError

    print(f"Profile: {profile()}")
    chapters = [chapter for chapter in lay_out(folder.absolute()) if chapter.name.startswith(tuple(prefixes))]
    if not chapters:
        raise ValueError(f"No chapter's name starts with {' or '.join(prefixes)}")
    failed = []
    for chapter in chapters:
        print(f"{chapter.stem:32}", end="", flush=True)
        started = time.perf_counter()
        try:
            execute(chapter)
            print(f"{time.perf_counter() - started:6.0f} s")
        except (CellExecutionError, DeadKernelError) as error:
            failed.append(chapter)
            print("failed", flush=True)
            print(error, file=sys.stderr)
    return failed
