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

FACTS = ["backbone", "shots", "size", "order", "switch", "choice"]  # what tells one method's rows apart
KEY = ["dataset", "method", *FACTS, "seed", "metric", "profile", "plan"]
MEASUREMENT = [column for column in KEY if column != "seed"]
NUMBERS = ["value", "low", "high", "seconds"]
COLUMNS = [*KEY[:2], "variant", *KEY[2:], "value", "low", "high", "over", "device", "seconds", "commit"]
REPEATED = ("defects-17", "deeppcb-field")
OURS = ("cag-lite", "isas-lite", "isas-lite joint")


def recording() -> bool:
    """Whether the current profile writes its results into `results/recorded`."""
    return profile() in ("study", "paper")


def seeds(dataset: str | Path) -> range:
    """Three training seeds on the `REPEATED` sets, while recording. One anywhere else."""
    return range(3 if recording() and dataset in REPEATED else 1)


class Results:
    """Collects measurements in the tidy form of `results/recorded`, for a chapter or for a `plan`."""

    def __init__(self, part: str, plan: str = ""):
        self.part, self.plan, self.commit = part, plan, _commit()
        self.rows: list[dict[str, object]] = []

    def add(
        self,
        dataset: str | Path,
        method: str,
        facts: Mapping[str, object],
        scores: Mapping[str, Interval | float],
        runs: Sequence[Run],
        seed: int = 0,
    ) -> None:
        """A row for each of the `scores`. `facts` fill the columns in `FACTS`, and `runs` give the cost."""
        row = {"dataset": str(dataset), "method": method, "seed": seed, "plan": self.plan, "commit": self.commit}
        row |= {fact: str(facts.get(fact, "")) for fact in FACTS} | {"profile": self.plan or profile()}
        row |= {"device": runs[-1].device if runs else "", "seconds": round(sum(run.seconds for run in runs), 1)}
        row["variant"] = ", ".join(str(row[fact]) for fact in FACTS[:-1] if row[fact])
        row["variant"] = f"{row['variant']}={row['choice']}" if row["choice"] else row["variant"]
        for metric, score in scores.items():
            measured: dict[str, object] = {"value": score, "over": ""}
            if isinstance(score, Interval):
                measured = {"value": score.mean, "low": score.low, "high": score.high}
                measured["over"] = f"{score.count} {score.over}"
            self.rows.append(row | measured | {"metric": metric})

    @property
    def each_seed(self) -> pd.DataFrame:
        """The rows as they are stored."""
        return pd.DataFrame(self.rows, columns=COLUMNS).drop_duplicates(KEY, keep="last")

    @property
    def frame(self) -> pd.DataFrame:
        """The rows, pooled over their seeds."""
        return over_seeds(self.each_seed, MEASUREMENT)

    def record(self) -> None:
        """At `study` and `paper`, put these rows among the book's recorded results."""
        if recording():
            self.write(notebooks_folder() / "results" / "recorded" / f"{self.part}.csv")

    def write(self, file: Path) -> None:
        """Put these rows in place of their earlier selves in `file`. Users' own data is not recorded."""
        store_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(store_folder() / "results.lock"), atomically(file) as scratch:
            rows = pd.concat([read_rows(file), self.each_seed[self.each_seed["dataset"].isin(NAMED)]])
            rows = rows.astype(dict.fromkeys(NUMBERS, float)).drop_duplicates(KEY, keep="last").sort_values(KEY)
            rows.to_csv(scratch, index=False, float_format="%.5g", lineterminator="\n")


def recorded(part: str, each_seed: bool = False, plan: str | None = None) -> pd.DataFrame:
    """The recorded results of "fewshot", "change" or "actions": a row a measurement, as a mean over its seeds.

    They are those of the `plan` and of the chapters at the profile of that name: by default `paper` while that profile
    is running, and otherwise `study`. With `each_seed`, the rows come as they are stored.

    >>> sorted(recorded("fewshot").query("dataset == 'omniglot'").method.unique())
    ['MatchingNet', 'ProtoNet', 'RelationNet']
    """
    plan, file = plan or ("paper" if profile() == "paper" else "study"), _result_file("recorded", part)
    if not file.exists():
        raise FileNotFoundError(f"No results are recorded for {part!r}")
    chapters, replicates = read_rows(file), read_rows(plan_file(file.parents[2], part, plan))
    if not each_seed:  # replicates draw their test data anew, so their spread already holds its luck
        replicates = replicates.assign(low=math.nan, high=math.nan)
    rows = pd.concat([chapters[chapters["profile"] == plan], replicates], ignore_index=True)
    return rows if each_seed else over_seeds(rows, MEASUREMENT)


def recorded_book() -> Path:
    """The notebooks whose results are read: those beside the running chapter, or else those that came with gridlib."""
    return _result_file("recorded", "fewshot").parents[2]


def plan_file(notebooks: Path, part: str, plan: str) -> Path:
    """Where a plan's rows are kept."""
    return notebooks / "results" / "recorded" / plan / f"{part}.csv"


def read_rows(file: Path) -> pd.DataFrame:
    """Recorded rows, or none if there is no such file. A fact that does not apply is empty text."""
    rows = pd.read_csv(file, dtype=str, keep_default_na=False) if file.exists() else pd.DataFrame(columns=COLUMNS)
    rows = rows.assign(**{name: pd.to_numeric(rows[name]).astype(float) for name in NUMBERS})
    return rows.astype({"seed": int})


def reported(name: str) -> pd.DataFrame:
    """A table as its paper prints it."""
    return pd.read_csv(_result_file("reported", name))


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


def _commit() -> str:
    """The commit of the library's checkout; empty for an installed copy."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return ""
    return subprocess.run(
        ["git", "rev-parse", "--short", "HEAD"], cwd=root, capture_output=True, text=True
    ).stdout.strip()
