import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gridlib import book
from gridlib.book import verdicts
from gridlib.book.plans import change
from gridlib.book.plans import fewshot as plan
from gridlib.book.plans.plan import Claim
from gridlib.book.repeats import over_seeds

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def rows(values, half=0.0, dataset="real", seeds=None):
    values = np.array(values, float)
    seeds = range(len(values)) if seeds is None else seeds
    return pd.DataFrame(
        {"dataset": dataset, "seed": seeds, "value": values, "low": values - half, "high": values + half}
    )


def test_the_interval_over_seeds_is_students_when_the_test_set_adds_nothing():
    values = [0.61, 0.66, 0.62]
    (pooled,) = over_seeds(rows(values, math.nan), ["dataset"]).itertuples()
    assert (pooled.low, pooled.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert (pooled.value, pooled.seeds) == pytest.approx((0.63, 3))


def test_repeating_the_training_does_not_shrink_the_test_sets_interval():
    assert over_seeds(rows([0.5] * 3, 0.04), ["dataset"])[["low", "high"]].iloc[0].tolist() == pytest.approx(
        [0.46, 0.54]
    )
    luck = stats.t.ppf(0.975, 2) * 0.01 / 3**0.5
    assert over_seeds(rows([0.49, 0.5, 0.51], 0.04), ["dataset"]).high[0] == pytest.approx(0.5 + math.hypot(0.04, luck))


def test_one_seed_stays_as_it_was():
    single = pd.concat([rows([0.5], 0.1), rows([0.7], math.nan, "drawn")], ignore_index=True)
    pooled = over_seeds(single, ["dataset"])
    pd.testing.assert_frame_equal(pooled[["value", "low", "high"]], single[["value", "low", "high"]])


def study():
    return book.recorded("fewshot", each_seed=True).query("plan == 'study'")


def test_the_committed_verdicts_are_those_of_the_recorded_rows():
    committed, computed = pd.read_csv(NOTEBOOKS / "results/recorded/verdicts.csv"), verdicts.verdicts()
    pd.testing.assert_frame_equal(committed, computed.replace("", np.nan), rtol=1e-3, check_dtype=False)
    assert computed.claim.is_unique and (computed.printed.dropna() > 0).all()
    assert ((computed.verdict == "unresolved") == (computed.reason != "")).all()


@pytest.mark.parametrize(
    ("claim", "better", "worse"),
    [
        ("2-SCL beats TADAM", "method == '2-SCL' and switch == '' and backbone != 'Conv-4'", "method == 'TADAM'"),
        ("Stage 1 helps", "method == '2-SCL' and switch == '' and backbone != 'Conv-4'", "switch == 'no stage 1'"),
        ("Stage 2 helps, on the test shots", "switch.str.endswith('test shots')", "switch.str.endswith('episodes')"),
    ],
)
def test_an_effect_is_the_difference_of_the_recorded_scores(claim, better, worse):
    scores = study().query("dataset == 'defects-17' and metric == 'accuracy'")
    wanted = 100 * (scores.query(better).value.mean() - scores.query(worse).value.mean())
    assert verdicts.verdicts().set_index("claim").effect[claim] == pytest.approx(wanted)


def test_on_the_real_runs_a_planted_handicap_is_found_and_a_change_of_seed_is_not():
    judged = verdicts.judged(plan.checks(), study(), plan.EVIDENCE, plan.PLANS["study"].replicates)
    itself, handicap = judged.itertuples()
    assert itself.p > 0.05 and itself.verdict in ("unresolved", "smaller than printed")
    assert handicap.verdict == "holds"


def replicated(scores, dataset="deeppcb-field", metric="mAP"):
    results = book.Results("change", "study")
    for method, values in scores.items():
        for seed, value in enumerate(values):
            results.add(dataset, method, {"backbone": method[0]}, {metric: value}, [], seed)
    return results.each_seed


def test_an_average_leaves_out_a_detector_that_fails_either_check():
    rows = pd.concat(
        [
            replicated({"A-d": [0.8, 0.9], "B-d": [0.7, 0.7], "C-d": [0.6, 0.8], "D-d": [0, 0], "E-d": [0.1, 0.1]}),
            replicated({"A-d": [0.7, 0.7], "D-d": [0.61, 0.57]}, metric="validation mAP"),
            replicated({"A-d": [0.86], "E-d": [0.84]}, "deeppcb", "validation mAP"),
        ]
    )
    claims = [
        Claim(str(rival), 1, {"method": "A-d"}, {"method": rival})
        for rival in [("B-d", "C-d", "D-d", "E-d"), "D-d", "E-d"]
    ]
    found = verdicts.judged(claims, rows, "deeppcb-field", 2)
    assert found.effect[0] == pytest.approx(15) and found.effect[1:].isna().all()
    assert "59.0 mAP on deeppcb-field" in found.reason[1] and "84.0 mAP on deeppcb," in found.reason[2]


def test_forms_are_compared_within_a_family_and_then_averaged():
    rows = replicated({"A-d": [0.8, 0.9], "A-c": [0.7, 0.7], "B-d": [0.5, 0.5], "B-c": [0.5, 0.4], "C-d": [0.0, 0.0]})
    claim = Claim("d", 1, {"method": ("A-d", "B-d", "C-d")}, {"method": ("A-c", "B-c", "C-c")}, ("backbone",))
    assert verdicts.paired(claim, rows).mAP.tolist() == pytest.approx([5, 15])


def test_every_detector_behind_a_verdict_has_passed_both_checks():
    rows = book.recorded("change", each_seed=True).query("plan == 'study'")
    checked = rows.query("metric == 'validation mAP'").pivot_table("value", "method", "dataset")
    passed = set(checked.index[(checked["deeppcb"] >= 0.85) & (checked["deeppcb-field"] >= 0.6)])
    assert set(rows.query("metric == 'mAP'").method) - set(change.unfit(rows)) == passed > {"CAG-Net", "Improvement1"}


def sections(chapter):
    """As JupyterLab names them."""
    parts = re.split(r"(?m)^# #+ (.*)\n", chapter.read_text(encoding="utf-8"))[1:]
    return {f"{chapter.stem}.ipynb#{title.replace(' ', '-')}": text for title, text in zip(parts[::2], parts[1::2])}


def test_every_departure_is_linked_from_the_verdicts_and_every_link_has_its_heading():
    text = (NOTEBOOKS / "90_verdicts.py").read_text(encoding="utf-8")
    links = set(re.findall(r"\]\((\w+\.ipynb#(?:[^()]|\([^()]*\))+)\)", text))
    known = {name: body for chapter in NOTEBOOKS.glob("*.py") for name, body in sections(chapter).items()}
    departures = {name for name, body in known.items() if "*Departure" in body}
    assert departures
    assert departures <= links <= set(known)
