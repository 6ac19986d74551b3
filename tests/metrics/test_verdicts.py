import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gridlib.metrics.verdicts import Evidence, judge, replicates_needed

WOBBLE = np.array([-1.0, 1, -1, 1, -1, 1, -1, 1])  # a standard error of 0.378


def evidence(mean, printed=3.0, planned=8, drift=0.0, spread=1.0):
    return Evidence(mean + spread * WOBBLE, printed, planned, drift + WOBBLE)


def test_the_four_outcomes_and_the_three_reasons():
    found = judge(
        {
            "above": evidence(4),
            "below": evidence(-4),
            "nil": evidence(0.1),
            "noisy": evidence(1, spread=5),
            "drifting": evidence(4, drift=-3.5),
            "unfinished": evidence(4, planned=9),
        }
    )
    assert list(found.verdict) == ["holds", "reversed", "smaller than printed", *["unresolved"] * 3]
    assert [reason[:10] for reason in found.reason[3:]] == ["the adjust", "it depends", "8 of 9 rep"]
    assert np.isnan(found.effect["unfinished"])  # no peeking
    assert (found.low["above"], found.high["above"]) == pytest.approx((4 - 0.8938, 4 + 0.8938), abs=1e-4)


@pytest.mark.parametrize(
    ("mean", "drift", "verdict"),
    [
        (4, 3, "holds"),
        (4, -3, "holds"),  # its interval starts at 3.1
        (4, -3.2, "unresolved"),
        (-4, -9, "reversed"),
        (-4, 3.2, "unresolved"),
        (0, -5, "smaller than printed"),
        (0, 2, "smaller than printed"),
        (0, 2.2, "unresolved"),
    ],
)
def test_a_verdict_is_withheld_only_if_one_more_drift_could_overturn_it(mean, drift, verdict):
    found = judge({"claim": evidence(mean, drift=drift)})
    assert found["p budget"].item() < 0.05 and found.verdict.item() == verdict


def test_a_marginal_effect_decides_alone_but_not_among_many_empty_claims():
    marginal = evidence(1, printed=1)
    assert judge({"a": marginal}).verdict["a"] == "holds"
    found = judge({"a": marginal} | {str(n): evidence(0) for n in range(9)})
    assert found.p["a"] == pytest.approx(10 * stats.ttest_1samp(marginal.effects, 0).pvalue)
    assert found.verdict["a"] == "unresolved"


def simulated(truths, printed, papers=150, replicates=12):
    random = np.random.default_rng(0)

    def paper():
        shared = random.normal(size=replicates)  # every claim has the paper's method on one side
        effects = np.array(truths)[:, None] + 2 * (shared + random.normal(size=(len(truths), replicates)))
        drifts = random.normal(size=effects.shape)
        return judge({n: Evidence(one, printed, replicates, drifts[n]) for n, one in enumerate(effects)})

    return pd.concat([paper().assign(truth=truths) for _ in range(papers)], keys=range(papers))


@pytest.mark.slow
def test_in_simulation_intervals_cover_and_false_verdicts_stay_under_five_percent():
    found = simulated([0, 0, 0, 0, 4, 4, -4, -4], printed=4)
    assert found.truth.between(found.low, found.high).mean() == pytest.approx(0.95, abs=0.02)
    signed = found.verdict.map({"holds": 1, "reversed": -1}).dropna()
    false = signed != np.sign(found.truth[signed.index])
    assert false.groupby(level=0).mean().mean() <= 0.05
    assert (found.verdict[found.truth == 4] == "holds").mean() > 0.85
    assert (found.verdict[found.truth == 4] == "smaller than printed").mean() <= 0.05


@pytest.mark.slow
def test_a_paper_with_no_true_effect_seldom_gets_any_verdict_of_sign():
    found = simulated([0] * 6, printed=1, papers=400)
    assert found.verdict.isin(["holds", "reversed"]).groupby(level=0).any().mean() <= 0.05 + 0.02  # two standard errors


def test_the_replicates_asked_for_would_decide_four_times_in_five():
    effects = 1.5 + 4 * WOBBLE
    count = replicates_needed(effects, printed=3)
    draws = np.random.default_rng(0).normal(1.5, effects.std(ddof=1), (2000, count))
    assert (stats.ttest_1samp(draws, 0, axis=1).pvalue < 0.05).mean() == pytest.approx(0.8, abs=0.03)
