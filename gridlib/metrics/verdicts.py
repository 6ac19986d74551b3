"""The rule that turns a paper's replicated effects into verdicts. The paper says that each effect is above zero."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

LEVEL = 0.05
MAX_REPLICATES = 10_000
HOLDS, REVERSED, SMALLER, UNRESOLVED = VERDICTS = ("holds", "reversed", "smaller than printed", "unresolved")


class Evidence(NamedTuple):
    """One claim's measurements. Effects are paired differences, one a replicate, in the unit of `printed`."""

    effects: np.ndarray  # on test data
    printed: float  # the effect that "smaller than printed" rules out
    planned: int  # replicates; no verdict is given on fewer
    drifts: np.ndarray  # on validation data: the effect at the full budget, less that at half the steps


def judge(claims: Mapping[str, Evidence]) -> pd.DataFrame:
    """A row for each of one paper's claims: `effect`, its 95% interval, the adjusted p-values, `verdict` and `reason`.

    False discoveries are held to 5% over the paper's claims, by Benjamini and Hochberg's rule. A claim that lacks
    replicates counts as p = 1, so that its later result can only strengthen the others. A verdict is withheld
    if the effect drifts significantly with the budget, and one more such drift would take its interval to the bound.

    >>> effects = np.array([2.0, 3.0, 4.0, 3.0])
    >>> judge({"A beats B": Evidence(effects, printed=5, planned=4, drifts=effects - 3)}).verdict.item()
    'holds'
    """
    from scipy.stats import false_discovery_control

    rows = pd.DataFrame([_tests(evidence) for evidence in claims.values()], list(claims))
    for column in ("p", "p smaller"):
        rows[column] = false_discovery_control(rows[column])
    found = [_verdict(row, evidence) for row, evidence in zip(rows.to_dict("records"), claims.values())]
    return rows.assign(verdict=[verdict for verdict, _ in found], reason=[reason for _, reason in found])


def _tests(evidence: Evidence) -> dict[str, float]:
    from scipy.stats import ttest_1samp

    effects, printed, planned, drifts = evidence
    row = dict.fromkeys(["effect", "low", "high", "needed"], np.nan) | dict.fromkeys(
        ["p", "p smaller", "p budget"], 1.0
    )
    if len(effects) < max(2, planned):
        return row | {"replicates": len(effects)}
    against_zero, against_printed = ttest_1samp(effects, 0), ttest_1samp(effects, printed, alternative="less")
    p = np.nan_to_num([against_zero.pvalue, against_printed.pvalue, ttest_1samp(drifts, 0).pvalue], nan=1)
    row |= dict(zip(("low", "high"), against_zero.confidence_interval(1 - LEVEL)))
    row |= dict(zip(("p", "p smaller", "p budget"), p))
    return row | {"effect": effects.mean(), "replicates": len(effects), "needed": replicates_needed(effects, printed)}


def _verdict(row: dict[str, float], evidence: Evidence) -> tuple[str, str]:
    if np.isnan(row["effect"]):
        return UNRESOLVED, f"{row['replicates']} of {evidence.planned} replicates are recorded"
    # What the effect is said to lie above, or below.
    if row["p"] < LEVEL:
        verdict, side, bound = (HOLDS, 1, 0.0) if row["effect"] > 0 else (REVERSED, -1, 0.0)
    elif row["p smaller"] < LEVEL:
        verdict, side, bound = SMALLER, -1, evidence.printed
    else:
        needed = f"about {row['needed']:.0f} replicates would tell"
        return UNRESOLVED, f"the adjusted tests rule out neither zero nor {evidence.printed:.1f}; {needed}"
    drift = evidence.drifts.mean() if row["p budget"] < LEVEL else 0
    if side * drift < 0 and side * (row["low" if side > 0 else "high"] + drift - bound) <= 0:
        return UNRESOLVED, f"it depends on the budget: twice the steps moved the effect by {drift:+.1f}"
    return verdict, ""


def replicates_needed(effects: np.ndarray, printed: float) -> int:
    """How many would rule out zero or the printed effect four times in five, at this mean and spread."""
    from scipy.special import stdtrit

    spread, gap = effects.std(ddof=1), max(abs(effects.mean()), printed - effects.mean())

    def is_enough(count: int) -> bool:
        return stdtrit(count - 1, (1 - LEVEL / 2, 0.8)).sum() * spread / count**0.5 < gap

    return bisect_left(range(MAX_REPLICATES), True, len(effects) + 1, key=is_enough)
