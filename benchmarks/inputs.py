"""What the benchmarks read. It is drawn once, into the run store."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch


@contextmanager
def empty_store() -> Iterator[None]:
    """So that the work inside is really done."""
    with TemporaryDirectory() as store, patch.dict(os.environ, GRIDLIB_RUNS=store):
        yield


def copies(folder: Path, sources: list[Path], count: int) -> None:
    """`count` files or folders, from these in turn."""
    for number in range(count):
        source = sources[number % len(sources)]
        if source.is_dir():
            shutil.copytree(source, folder / str(number))
        else:
            (folder / source.parent.name).mkdir(exist_ok=True)
            shutil.copy(source, folder / source.parent.name / f"{number}{source.suffix}")
