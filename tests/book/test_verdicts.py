import math
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gridlib import book
from gridlib.book import verdicts
from gridlib.book.repeats import over_seeds
from gridlib.book.results import EVIDENCE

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


def outcome(claims, gains):
    found = verdicts.judged(verdicts.effects({name: (1.0, own) for name, own in claims.items()}), "real", gains)
    return verdicts.summary(found).verdict.to_dict()


CLAIMS = {
    "clear": rows([0.10, 0.11, 0.12], 0.01),
    "backwards": verdicts.negated(rows([0.10, 0.11, 0.12], 0.01)),
    "lucky": rows([0.02, 0.05, 0.08], 0.01),
    "small test set": rows([0.10, 0.11, 0.12], 0.2),
    "one seed, within the others' luck": rows([0.02], 0.01),
    "one seed, beyond it": rows([0.05], 0.01),
}


def test_the_rule():
    expected = ["holds", "reversed", "unresolved", "unresolved", "unresolved", "holds"]
    assert outcome(CLAIMS, {"real": 0.02}) == dict(zip(CLAIMS, expected))


@pytest.mark.parametrize("gains", [{"real": 0.021}, {}], ids=["still climbing", "never checked"])
def test_nothing_is_decided_on_an_unconverged_model(gains):
    assert set(outcome(CLAIMS, gains).values()) == {"unresolved"}


def test_real_data_decides_and_drawn_data_only_where_it_is_alone():
    drawn = rows([-0.5], 0.01, "drawn")
    claims = {"both": pd.concat([drawn, CLAIMS["clear"]], ignore_index=True), "drawn alone": drawn}
    assert outcome(claims, {"real": 0, "drawn": 0}) == {"both": "holds", "drawn alone": "reversed"}


def test_a_seed_that_lacks_some_cases_is_left_out():
    assert verdicts.each_seed(rows([0.1, 0.3, 0.9], seeds=[0, 0, 1])).value.tolist() == pytest.approx([0.2])


def test_a_difference_of_two_rows_adds_their_intervals_in_quadrature():
    found = verdicts.minus(rows([0.5, 0.6], 0.03), rows([0.4, 0.3], 0.04))
    assert found[["value", "low", "high"]].to_numpy() == pytest.approx(np.array([[0.1, 0.05, 0.15], [0.3, 0.25, 0.35]]))


def test_a_claim_with_no_rows_is_an_error_and_no_verdict():
    with pytest.raises(ValueError, match="No recorded row"):
        verdicts.effects({"claim": (1.0, rows([]))})
    with pytest.raises(ValueError, match="several seeds"):
        verdicts.effects({"claim": (1.0, rows([0.1], 0.01))})


def test_the_chapters_effects_have_the_sign_of_the_recorded_scores(monkeypatch):
    monkeypatch.setattr(book, "show", lambda figure, name: None)
    judged = pd.concat(runpy.run_path(NOTEBOOKS / "90_verdicts.py")["judged"].values())
    assert (judged.printed.dropna() > 0).all()
    effect = judged.dropna(subset="verdict").set_index("claim").value
    for claim, part, better, worse in [
        ("2-SCL beats ProtoNet", "fewshot", r"2-SCL: [^,]+, \d-shot", r"ProtoNet: [^,]+, \d-shot"),
        ("Stage 1 helps", "fewshot", "2-SCL: narrow.*whole method", ".*no stage 1"),
        ("Stage 2 helps", "fewshot", "2-SCL.*whole method", "2-SCL.*no stage 2"),
        ("CAG-Net beats Faster R-CNN-d", "change", "CAG-Net: slim", "Faster R-CNN-d: ResNet-10"),
        ("The change gate helps", "change", ".*Improvement2", ".*Improvement1"),
        ("ISAS beats TriDet", "actions", "ISAS: forward", "TriDet: forward"),
        ("SRM helps more than FEFM", "actions", r".*\+SRM", r".*\+FEFM"),
    ]:
        found = book.recorded(part).query(f"dataset == '{EVIDENCE[part]}' and metric in ('accuracy', 'mAP')")
        first, second = (found.value[(found.method + ": " + found.variant).str.fullmatch(x)] for x in (better, worse))
        assert effect[claim] == pytest.approx(first.mean() - second.mean(), abs=1e-4)


@pytest.mark.parametrize(("part", "dataset"), EVIDENCE.items())
def test_comparisons_and_ablations_on_real_data_have_three_seeds(part, dataset, monkeypatch):
    monkeypatch.setenv("GRIDLIB_PROFILE", "study")
    assert (list(book.seeds(dataset)), list(book.seeds("drawn"))) == ([0, 1, 2], [0])
    found = book.recorded(part).query("dataset == @dataset and metric in ('accuracy', 'mAP')")
    single = found.variant.str.contains("=|normal or|ReLU|pyramid|(?:change|divergence) alone")
    single |= found.method.str.contains("YOLO|DETR|dinov2")
    assert set(found[~single].seeds) == {3}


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
