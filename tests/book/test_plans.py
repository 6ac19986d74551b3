from collections import Counter

import pandas as pd
import pytest

from gridlib import book, fewshot
from gridlib.book import recorder, verdicts
from gridlib.book.chapters import lay_out
from gridlib.book.field import deeppcb_field
from gridlib.book.plans import actions, change
from gridlib.book.plans import fewshot as plan
from gridlib.book.plans.plan import budget_check
from gridlib.book.results import plan_file, read_rows
from gridlib.cli import main


def test_each_replicate_deals_whole_classes_anew():
    table = pd.DataFrame({"label": [f"class {n}" for n in range(17)] * 3})
    splits = [plan.class_split(table, n).drop_duplicates() for n in range(12)]
    assert all(Counter(split.split) == {"base": 9, "test": 5, "validation": 3} for split in splits)
    assert len({frozenset(split.label[split.split == "test"]) for split in splits}) == 12


def test_the_replicates_take_the_papers_cases_equally_often():
    jobs = pd.DataFrame(
        {"method": job.method, **job.facts} for job in plan.jobs("study") if job.dataset == plan.EVIDENCE
    )
    assert list(jobs.query("method == 'ProtoNet' and switch == ''").value_counts(["backbone", "shots"])) == [2] * 4
    for switch, values in plan.SWEPT.items():
        counts = Counter(jobs.choice[jobs.switch == switch])
        assert set(counts) == set(values) and max(counts.values()) - min(counts.values()) <= 1


@pytest.mark.slow
def test_tuning_never_meets_a_test_class(monkeypatch):
    met, settings, trial = [], plan.PLANS["smoke"].settings, fewshot.experiments.trials.trial
    monkeypatch.setattr(
        "gridlib.fewshot.experiments.trials.trial",
        lambda method, base, test, *rest: met.extend(base.classes + test.classes) or trial(method, base, test, *rest),
    )
    plan.measure("drawn", 1, fewshot.ProtoNet, settings, None)
    tested = plan.class_split(book.data.photos("drawn"), 1).query("split == 'test'")
    assert met and not set(met) & set(tested.label)


@pytest.mark.slow
def test_the_command_runs_only_what_is_not_recorded_and_writes_the_verdicts(tmp_path, capsys):
    lay_out(tmp_path)
    notebooks, results = tmp_path / "notebooks", {part: book.Results(part, "smoke") for part in recorder.PARTS}
    todo = list(recorder.pending(notebooks, "smoke"))
    assert [job.tier for _, job in todo] == sorted(job.tier for _, job in todo)
    for part, job in todo:
        if (job.method, job.facts["switch"]) != ("ProtoNet", "other seeds"):
            scores = {"accuracy": 0.5} | budget_check("accuracy", 0.5, 0.5)
            results[part].add(job.dataset, job.method, job.facts, scores, [], job.replicate)
    for part, own in results.items():
        own.write(plan_file(notebooks, part, "smoke"))
    file = plan_file(notebooks, "fewshot", "smoke")
    assert main(["record", "smoke", "--book", str(tmp_path), "--jobs", "1"]) == 0
    assert "2 of 2 jobs" in capsys.readouterr().out and not list(recorder.pending(notebooks, "smoke"))
    assert (
        read_rows(file).query("switch == 'other seeds' and metric == 'accuracy'").seconds.gt(0).tolist() == [True] * 2
    )
    assert set(pd.read_csv(file.with_name("verdicts.csv")).query("paper == '2-SCL'").replicates) == {2}


@pytest.mark.slow
def test_every_job_of_a_replicate_runs():
    for job in plan.jobs("smoke"):
        if job.replicate == 1 and job.tier:
            scores, _ = job.measure()
            assert 0 <= scores["validation accuracy at half the steps"] <= 1 and scores["accuracy"].count == 2


@pytest.mark.slow
@pytest.mark.parametrize("part", [change, actions])
def test_a_replicate_measures_both_sides_of_every_claim(part):
    results = book.Results("part", "smoke")
    libraries = ("YOLO", "RT-DETR")  # slow to build, and tested as baselines
    for job in part.jobs("smoke"):
        if job.replicate == 1 and not any(name in job.method for name in libraries):
            results.add(job.dataset, job.method, job.facts, *job.measure(), job.replicate)
    for claim in part.claims() + part.questions():
        if not any(name in str(claim.worse) and "-c" not in str(claim.worse) for name in libraries):
            effects = verdicts.paired(claim, results.each_seed)
            assert len(effects) == 1, claim.text
            assert (
                claim.text not in {one.text for one in part.claims()}
                or "heat" in claim.text
                or effects.notna().all(axis=None)
            )


@pytest.mark.slow
def test_no_thermal_replicate_tests_a_person_that_it_trained_or_tuned_on(public_data):
    folds = [book.data.thermal_fold(seed).videos for seed in (0, 1, 2, actions.TUNING_FOLD)]
    for fold in folds:
        people = fold.groupby("split").subject.agg(set)
        assert people.map(len).to_dict() == {"test": 2, "train": 5, "validation": 2} and fold.subject.nunique() == 9
        assert people["validation"] == {"human1", "human2"} and list(fold.scenario.value_counts()) == [180] * 3
    assert len({tuple(fold.scenario.unique()) for fold in folds}) > 1


@pytest.mark.slow
def test_each_replicate_of_the_boards_has_training_pairs_of_its_own(public_data):
    first, second = (deeppcb_field(draw) for draw in (0, 1))
    assert not set(first.where(split="train").photos.location) & set(second.photos.location)
    assert first.where(split="test").boxes.equals(second.where(split="test").boxes)
