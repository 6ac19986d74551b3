"""From recorded replicates to a verdict on each claim. The rule itself is `gridlib.metrics.verdicts`."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gridlib.book.figures import WIDTH, replicates
from gridlib.book.plans import actions, change, fewshot
from gridlib.book.plans.plan import Claim, Facts, budget_check
from gridlib.book.results import plan_file, read_rows, recorded_book
from gridlib.metrics.verdicts import UNRESOLVED, VERDICTS, Evidence, judge
from gridlib.training.store import atomically

PARTS = {"fewshot": fewshot, "change": change, "actions": actions}
COLUMNS = ["paper", "claim", "printed", "effect", "low", "high", "replicates", "dataset", "verdict", "reason"]
COLOURS = dict(zip(VERDICTS, ("C2", "C3", "C1", "0.35")))


def paired(claim: Claim, rows: pd.DataFrame) -> pd.DataFrame:
    """The claim's effect in points, a row a replicate of one data set: on test data, then the two of `budget_check`."""

    def side(facts: Facts) -> pd.DataFrame:
        wanted = {fact: value if isinstance(value, tuple) else [value] for fact, value in facts.items()}
        own = rows[rows[list(wanted)].isin(wanted).all(axis=1)]
        return own.pivot_table("value", ["seed", *claim.shared], "metric").reindex(columns=names)

    names = [claim.metric, *budget_check(claim.metric, 0, 0)]
    effects = (100 * (side(claim.better) - side(claim.worse))).dropna(subset=claim.metric) + claim.margin
    return effects.groupby("seed").mean()


def _comparable(rows: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """One data set's rows, without the detectors that fail their check."""
    return rows[(rows["dataset"] == dataset) & ~rows["method"].isin(list(change.unfit(rows)))]


def judged(claims: Sequence[Claim], rows: pd.DataFrame, dataset: str, planned: int) -> pd.DataFrame:
    """The rule, applied to claims that are judged together, on the `planned` replicates of one data set.

    A detector that fails its check is left out of every average, and a claim on it alone gets no verdict.
    """
    unfit, rows, evidence = change.unfit(rows), _comparable(rows, dataset), {}
    for claim in claims:
        test, full, half = paired(claim, rows).to_numpy(float).T
        evidence[claim.text] = Evidence(test, claim.size, planned, full - half)
    found = judge(evidence).rename_axis("claim").reset_index()
    failed = [unfit.get(claim.better.get("method")) or unfit.get(claim.worse.get("method")) for claim in claims]
    reasons = [why or reason for why, reason in zip(failed, found["reason"])]
    return found.assign(printed=[claim.printed for claim in claims], dataset=dataset, reason=reasons)


def verdicts(plan: str = "study", notebooks: Path | None = None) -> pd.DataFrame:
    """A row for each claim of the three papers, from the rows that the book in `notebooks` holds for this `plan`."""
    tables = []
    for name, part in PARTS.items():
        rows, size = read_rows(plan_file(notebooks or recorded_book(), name, plan)), part.PLANS[plan]
        tables.append(judged(part.claims(), rows, size.dataset, size.replicates).assign(paper=part.PAPER))
        if part is change:
            tables.append(pd.DataFrame(change.costs()).assign(paper=part.PAPER))
    return pd.concat(tables, ignore_index=True)[[*COLUMNS, "p", "p smaller", "p budget"]]


def write_verdicts(notebooks: Path, plan: str) -> None:
    """`verdicts.csv`: the book's own among the recorded results, and another plan's beside that plan's rows."""
    folder = plan_file(notebooks, "fewshot", plan).parents[plan == "study"]
    with atomically(folder / "verdicts.csv") as scratch:
        verdicts(plan, notebooks).to_csv(scratch, index=False, float_format="%.4g", lineterminator="\n")


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Verdicts as a table to read, in points. Where an interval seems to decide and does not, it says why."""
    texts = [
        f"{effect:+.1f}" * pd.notna(effect) + f" [{low:+.1f}, {high:+.1f}]" * pd.notna(low)
        for effect, low, high in zip(rows["effect"], rows["low"], rows["high"])
    ]
    causes = {
        ": depends on the budget": rows["reason"].str.contains("budget"),
        ": fails its check": rows["reason"].str.contains("its check"),
        ": not all recorded": rows["reason"].str.endswith("are recorded"),
        ": once adjusted": rows["low"] * rows["high"] > 0,
    }
    why = np.select(list(causes.values()), list(causes), "")
    rows = rows.assign(verdict=rows["verdict"] + np.where(rows["verdict"] == UNRESOLVED, why, ""))
    return rows.assign(measured=texts).set_index("claim").rename_axis(None)[["printed", "measured", "verdict"]]


def in_words(rows: pd.DataFrame) -> str:
    """Verdicts as Markdown lists, one for each kind."""
    return "\n\n".join(
        f"**{verdict.capitalize()}:**\n"
        + "".join(f"\n- {claim}" for claim in rows["claim"][rows["verdict"] == verdict])
        for verdict in VERDICTS
        if verdict in set(rows["verdict"])
    )


def dots(claims: Sequence[Claim], rows: pd.DataFrame, dataset: str, label: str) -> Figure:
    """Each replicate's effect on these claims, with their mean and the printed effect."""
    rows = _comparable(rows, dataset)
    measured = [(claim, effects) for claim in claims if len(effects := paired(claim, rows)) > 1]
    figure, axes = plt.subplots(figsize=(WIDTH, 1.1 + 0.42 * len(measured)))
    if measured:
        effects = (pd.DataFrame({"effect": own[claim.metric], "claim": claim.text}) for claim, own in measured)
        replicates(axes, pd.concat(effects), "claim", label, dataset)
        axes.plot([claim.printed for claim, _ in measured], range(len(measured)), "v", color="C4", markersize=5)
    return figure


def forest(rows: pd.DataFrame) -> Figure:
    """Each claim's measured effect with its interval, beside the printed one."""
    rows = rows.reset_index(drop=True)
    figure, axes = plt.subplots(figsize=(WIDTH, 1.2 + 0.3 * len(rows)))
    for verdict, own in rows.groupby("verdict"):
        reach = (own["high"] - own["low"]) / 2
        axes.errorbar(own["effect"], own.index, xerr=reach, fmt="o", label=verdict, color=COLOURS[str(verdict)])
    axes.plot(rows["printed"], rows.index, "v", color="C4", markersize=5, label="printed in the paper")
    axes.axvline(0, color="0.2", linewidth=1)
    axes.set(yticks=rows.index, yticklabels=rows["claim"], ylim=(len(rows) - 0.4, -0.7))
    axes.set_xlabel("effect (points); the paper says that it is above zero")
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    return figure
