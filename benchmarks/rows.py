"""What a benchmark measures is printed, and with `--record` it replaces its row among the book's recorded results."""

import argparse

from gridlib.book.chapters import shipped_notebooks
from gridlib.book.results import Results


def parser(module, description):
    found = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    found.add_argument("--record", action="store_true", help="write the rows that the docs quote")
    return found


def note(options, table, dataset, method, case, scores, device=""):
    """`scores` are fractions, intervals, or in the unit that their name says."""
    texts = (
        f"{name} {value:.4g}" if isinstance(value, int | float) else f"{name} {value}" for name, value in scores.items()
    )
    print(f"{case} ({method}): {', '.join(texts)}", flush=True)
    if options.record:
        results = Results(table, "benchmarks")
        results.add(dataset, method, {"switch": case}, scores, [])
        results.rows = [row | {"device": device} for row in results.rows]
        results.write(shipped_notebooks() / "results" / "recorded" / "benchmarks" / f"{table}.csv")
