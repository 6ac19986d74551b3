"""How long `make book` and `make test` take from an empty run store. As ever, the first rewrites the notebooks."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import rows
from benchmarks.inputs import empty_store, write_release
from gridlib.training import pick_device

# What the release's Makefile runs. It gets today's libraries, so that only gridlib differs.
RELEASED = {"book": ["-c", "import sys, gridlib.cli; sys.exit(gridlib.cli.main(['book']))"], "test": ["-m", "pytest"]}


def minutes(command, **options):
    with empty_store():
        started = time.perf_counter()
        subprocess.run(command, **options)
        return (time.perf_counter() - started) / 60


def released(target):
    """A failure does not stop this: a few of the release's tests fail with today's libraries."""
    with TemporaryDirectory() as folder:
        write_release(Path(folder))
        return minutes(["env", f"PYTHONPATH={folder}", sys.executable, *RELEASED[target]], cwd=folder)


if __name__ == "__main__":
    parser = rows.parser("benchmarks.targets", __doc__)
    parser.add_argument("targets", nargs="*", default=["book", "test"])
    parser.add_argument("--release", action="store_true", help="time the first release, from git's history")
    options, method = parser.parse_args(), "CPU" if pick_device().type == "cpu" else "GPU"
    os.environ.pop("GRIDLIB_DATA", None)
    for target in options.targets:
        taken = released(target) if options.release else minutes(["make", target], check=True)
        column = "release, minutes" if options.release else "now, minutes"
        rows.note(options, "speed", "drawn", method, f"`make {target}`", {column: taken})
