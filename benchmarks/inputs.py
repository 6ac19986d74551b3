"""What the benchmarks read. It is drawn once, into the run store."""

import os
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from lxml import etree
from lxml.builder import E

from gridlib.io.boxes import CORNERS

RELEASE = "a3e6410"  # the commit of the first one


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


def has_release() -> bool:
    """A shallow clone or an unpacked archive has not."""
    command = ["git", "-C", str(Path(__file__).parent), "cat-file", "-e", RELEASE]
    return bool(shutil.which("git")) and subprocess.run(command, capture_output=True).returncode == 0


def write_release(folder: Path) -> None:
    """The first release's files, from git's history."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[1])
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder)


def write_voc(file: Path, boxes) -> None:
    """A label file, as LabelImg writes it."""
    objects = (
        E.object(E.name(box["label"]), E.bndbox(*(E(corner, str(box[corner])) for corner in CORNERS)))
        for box in boxes.to_dict("records")
    )
    file.write_bytes(etree.tostring(E.annotation(*objects)))
