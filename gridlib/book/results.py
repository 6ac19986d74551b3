"""Tables of results: those a chapter measures now, those recorded earlier, and those printed in the papers."""

import math
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from filelock import FileLock

from gridlib.book.chapters import shipped_notebooks
from gridlib.book.data import NAMED
from gridlib.book.display import notebooks_folder
from gridlib.book.repeats import over_seeds
from gridlib.metrics import Interval
from gridlib.training import Run, profile, store_folder
from gridlib.training.store import atomically

KEY = ["dataset", "method", "variant", "seed", "metric", "profile"]
MEASUREMENT = [column for column in KEY if column != "seed"]
COLUMNS = [*KEY[:-1], "value", "low", "high", "over", "profile", "device", "seconds", "commit"]
EVIDENCE = {"fewshot": "defects-17", "change": "deeppcb-field", "actions": "kth"}  # where each part's verdicts rest
OURS = ("cag-lite", "isas-lite", "isas-lite joint")


def recording() -> bool:
    return profile() in ("study", "paper")


def seeds(dataset: str | Path) -> range:
    """Three training seeds where verdicts rest, while recording. One anywhere else."""
    return range(3 if recording() and dataset in EVIDENCE.values() else 1)


class Results:
    """Collects a chapter's measurements in the tidy form of `results/recorded/<part>.csv`."""

    def __init__(self, part: str):
        self.part, self.commit = part, _commit()
        self.rows: list[list[object]] = []

    def add(
        self,
        dataset: str,
        method: str,
        variant: str,
        scores: Mapping[str, Interval | float],
        runs: Sequence[Run],
        seed: int = 0,
    ) -> None:
        cost = [profile(), runs[-1].device if runs else "", round(sum(run.seconds for run in runs), 1), self.commit]
        for metric, score in scores.items():
            if isinstance(score, Interval):
                measured = [score.mean, score.low, score.high, f"{score.count} {score.over}"]
            else:
                measured = [score, math.nan, math.nan, ""]
            self.rows.append([str(dataset), method, variant, seed, metric, *measured, *cost])

    @property
    def each_seed(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=COLUMNS).drop_duplicates(KEY, keep="last")

    @property
    def frame(self) -> pd.DataFrame:
        return over_seeds(self.each_seed, MEASUREMENT)

    def record(self) -> None:
        """At `study` and `paper`, put these rows in place of their earlier selves. Users' own data is not recorded."""
        if not recording():
            return
        store_folder().mkdir(parents=True, exist_ok=True)
        file = notebooks_folder() / "results" / "recorded" / f"{self.part}.csv"
        with FileLock(store_folder() / "results.lock"), atomically(file) as scratch:
            rows = pd.concat([_read(file), self.each_seed[self.each_seed["dataset"].isin(NAMED)]])
            rows = rows.astype(dict.fromkeys(["value", "low", "high", "seconds"], float))
            rows = rows.drop_duplicates(KEY, keep="last").sort_values(KEY)
            rows.to_csv(scratch, index=False, float_format="%.5g", lineterminator="\n")


def recorded(part: str, each_seed: bool = False) -> pd.DataFrame:
    """The recorded results, over their seeds: the `paper` profile's while that is running, and otherwise `study`'s."""
    rows = pd.read_csv(_result_file("recorded", part), dtype={"commit": str})
    rows = rows[rows["profile"] == ("paper" if profile() == "paper" else "study")]
    return rows if each_seed else over_seeds(rows, MEASUREMENT)


def reported(name: str) -> pd.DataFrame:
    """A table as its paper prints it."""
    return pd.read_csv(_result_file("reported", name))


def with_variant(rows: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Split `variant` at its commas into columns with these names. Parts that it lacks are empty."""
    parts = [[*variant.split(", ", len(names) - 1), *[""] * len(names)][: len(names)] for variant in rows["variant"]]
    return rows.join(pd.DataFrame(parts, rows.index, list(names)))


def as_text(rows: pd.DataFrame) -> pd.Series:
    """Each row's value in percent, with half the width of its interval."""
    half = 50 * (rows["high"] - rows["low"])
    texts = [f"{100 * v:.1f}" + ("" if math.isnan(h) else f" ± {h:.1f}") for v, h in zip(rows["value"], half)]
    return pd.Series(texts, rows.index, str)


def beside(measured: pd.DataFrame, rows: list[str], columns: str, printed: pd.DataFrame | None = None) -> pd.DataFrame:
    """A block of columns for each data set, after one for the `printed` table, whose `value` is in percent."""
    cells = measured.assign(text=as_text(measured))
    if printed is not None:
        printed = printed.assign(dataset="printed in the paper", text=printed["value"].map("{:.2f}".format))
        cells = pd.concat([printed, cells])
    # Everything stands in order of first appearance, with like rows and like columns together.
    place = cells[[*rows, "dataset", columns]].reset_index(drop=True).apply(lambda column: column.factorize()[0])
    order = cells.iloc[place.sort_values(rows).index][rows].drop_duplicates().set_index(rows).index
    wide = cells.pivot_table("text", rows, ["dataset", columns], aggfunc="first", sort=False)
    blocks = cells.iloc[place.sort_values(["dataset", columns]).index][["dataset", columns]].drop_duplicates()
    wide = wide.reindex(order, columns=pd.MultiIndex.from_frame(blocks)).rename_axis(columns=[None, None])
    return wide.rename(index={name: f"{name} (ours)" for name in OURS})


def _result_file(kind: str, name: str) -> Path:
    """A script or notebook outside the book reads the results that came with gridlib."""
    own, shipped = (folder / "results" / kind / f"{name}.csv" for folder in (notebooks_folder(), shipped_notebooks()))
    return own if own.exists() else shipped


def _read(file: Path) -> pd.DataFrame:
    return pd.read_csv(file, dtype={"commit": str}) if file.exists() else pd.DataFrame(columns=COLUMNS)


def _commit() -> str:
    """The commit of the library's checkout; empty for an installed copy."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return ""
    return subprocess.run(
        ["git", "rev-parse", "--short", "HEAD"], cwd=root, capture_output=True, text=True
    ).stdout.strip()
