"""How long `make book` and `make test` take from an empty run store. As ever, the first rewrites the notebooks."""

import subprocess
import time

from benchmarks import rows
from benchmarks.inputs import empty_store
from gridlib.training import pick_device

if __name__ == "__main__":
    parser = rows.parser("benchmarks.targets", __doc__)
    parser.add_argument("targets", nargs="*", default=["book", "test"])
    options, method = parser.parse_args(), "CPU" if pick_device().type == "cpu" else "GPU"
    for target in options.targets:
        with empty_store():
            started = time.perf_counter()
            subprocess.run(["make", target], check=True)
            minutes = (time.perf_counter() - started) / 60
        rows.note(options, "speed", "drawn", method, f"`make {target}`", {"minutes": minutes})
