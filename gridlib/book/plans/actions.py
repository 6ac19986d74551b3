"""The plan for ISAS.

A replicate draws a seed, the people to test, and three tasks of the thermal set in an order of its own. Every method is
tuned once, on two people who are never tested. Table 4's claims are judged on the same videos as one task, which stands
in for THUMOS-14. The replicates take the swept values in turn.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from gridlib import actions, metrics
from gridlib.actions import (
    METHODS,
    ONE_TASK,
    FineTune,
    Joint,
    Plain,
    SelectiveReplay,
    Settings,
    TaskSplits,
    Trial,
)
from gridlib.actions.baselines.methods import Method
from gridlib.book import data
from gridlib.book.plans.plan import Claim, Job, Measurement, budget_check
from gridlib.book.results import reported
from gridlib.metrics import Interval

PAPER, EVIDENCE = "ISAS", "fir-actions"
TUNING_FOLD = 100
JUDGED = ("mAP", "forgetting", "scenario gap")
SWEPT = {"threshold": (0.25, 0.7, 0.85), "replay_weight": (0.2, 1.0, 1.5), "memory_share": (0.05, 0.4)}


@dataclass(frozen=True)
class Size:
    """How much a plan spends."""

    replicates: int
    settings: Settings
    dataset: str = EVIDENCE


_slim = actions.thermal_settings()
PLANS = {
    "smoke": Size(2, replace(_slim, batch_size=2, steps_an_epoch=1).scheduled(epochs=2), "drawn"),
    "study": Size(10, _slim),
    "large": Size(30, _slim.times(10).scheduled(rate=2e-3)),
    "paper": Size(10, Settings(_slim.sampling, window=_slim.window, mirror=False)),
}


class Arm(NamedTuple):
    """One method in one replicate, with `changes` to its tuned settings."""

    tier: int
    name: str
    method: Method
    switch: str = ""
    choice: object = ""
    changes: dict[str, Any] = {}  # noqa: RUF012
    judged: bool = True  # a claim rests on it, so it also runs at half the steps


def arms(replicate: int) -> Iterator[Arm]:
    """Table 2 and the replay that it lacks; Tables 3 and 4, and the sweeps; then our own questions."""
    whole, turn = METHODS["ISAS"], {name: values[replicate % len(values)] for name, values in SWEPT.items()}
    for name in ("ISAS", "TS-CNN", "EWC", "TriDet", "SVFormer", "fine-tune", "ER", "DER++"):
        yield Arm(0, name, METHODS[name])
    yield Arm(0, "ISAS", whole, "random choice", changes={"criteria": "random"})
    yield Arm(0, "ISAS", (Plain, FineTune), "Baseline")
    yield Arm(0, "ISAS", (Plain, SelectiveReplay), "+SRM")
    yield Arm(0, "ISAS", whole, "no granularity", changes={"granularity": False})
    for name in ("threshold", "replay_weight"):
        yield Arm(1, "ISAS", whole, name, turn[name], {name: turn[name]})
    for name, method in ONE_TASK.items():
        yield Arm(3 if name == "TriDet" else 1, name, method, "one task", judged=name != "TriDet")
    share = {"memory_share": turn["memory_share"]}
    yield Arm(4, "ISAS", whole, "memory_share", turn["memory_share"], share, False)
    yield Arm(4, "ISAS", whole, "random memory_share", turn["memory_share"], share | {"criteria": "random"}, False)
    yield Arm(4, "ISAS", whole, "no mask", "", {"mask_probability": 0}, False)
    yield Arm(4, "ISAS", whole, "no scale attention", "", {"scale_attention": False}, False)
    yield Arm(3, "isas-lite", METHODS["isas-lite"], judged=False)
    yield Arm(3, "isas-lite", (actions.ISASLite, Joint), "one task", judged=False)


@lru_cache(maxsize=2)
def _splits(plan: str, replicate: int) -> TaskSplits:
    """In memory, since a run's digest would otherwise open every video's file."""
    size = PLANS[plan]
    videos = data.thermal_fold(replicate) if size.dataset == EVIDENCE else data.videos(size.dataset)
    found = actions.load_splits(videos, size.settings.sampling)
    train, validation, test = (
        {task: [replace(clip, source=np.array(clip.streams)) for clip in clips] for task, clips in tasks.items()}
        for tasks in (found.train, found.validation, found.test)
    )
    return TaskSplits(train, validation, test, found.videos)


@lru_cache(maxsize=32)
def tuned(plan: str, method: Method) -> Settings:
    """The plan's settings, with what does best on the validation people."""
    return actions.tuned(method, _splits(plan, TUNING_FOLD), PLANS[plan].settings)


def _final(trial: Trial, arm: Arm) -> dict[str, float]:
    """The mAP. For a whole method, also what it forgot and its matrix, whose tasks are named by their place."""
    if arm.switch:
        return {"mAP": trial.score()}
    matrix = trial.matrix()
    scores = dict(zip(JUDGED, (trial.score(), metrics.forgetting(matrix), metrics.scenario_gap(matrix))))
    cells = np.ndenumerate(matrix.to_numpy())
    return scores | {f"after {row + 1}, on {column + 1}": value for (row, column), value in cells}


def measure(plan: str, replicate: int, arm: Arm) -> Measurement:
    """Train in full and score on the test people. For a claim, also score both budgets on the validation people."""
    splits, settings = _splits(plan, replicate), replace(tuned(plan, arm.method), **arm.changes)  # type: ignore[arg-type]
    full = actions.trial(arm.method, splits, settings, replicate, watched=False)
    scores: dict[str, Interval | float] = {**_final(full, arm), "learning rate": settings.schedule.rate}
    if arm.name == "EWC":
        scores["EWC weight"] = settings.ewc_weight
    if memory := full.model.strategy.memory:
        newest = {clip.video for clip in list(splits.train.values())[-1]}
        scores["memory MB"] = sum(clip.streams.nbytes for clip in memory) / 1e6
        scores["memory of the last task"] = float(np.mean([clip.video in newest for clip in memory]))
    if arm.judged:
        half = actions.trial(arm.method, splits, settings.times(0.5), replicate, watched=False)
        both = _final(full.on_validation(), arm), _final(half.on_validation(), arm)
        for metric in both[0].keys() & JUDGED:
            scores |= budget_check(metric, both[0][metric], both[1][metric])
    return scores, full.runs


def jobs(plan: str) -> Iterator[Job]:
    """Every arm of every replicate."""
    size = PLANS[plan]
    for replicate in range(size.replicates):
        for arm in arms(replicate):
            facts = {"switch": arm.switch, "choice": arm.choice}
            yield Job(arm.tier, size.dataset, replicate, arm.name, facts, partial(measure, plan, replicate, arm))


def _rows(method: object = "ISAS", switch: str = "") -> dict[str, object]:
    return {"method": method, "switch": switch}


def claims() -> list[Claim]:
    """In points of mAP, from Tables 2 to 4. Table 3's "+FEFM" is ISAS's network, fine-tuned."""
    scores = reported("isas-table-2").pivot_table("value", "method", "metric", sort=False)
    mean_ap, gap, rivals = scores["mAP"], scores["scenario gap"], scores.index.drop("ISAS")
    row = reported("isas-table-3").query("scenario == 'all'").set_index("row")["value"]
    thumos = reported("isas-table-4").query("metric.str.startswith('mAP at')").groupby("method")["value"].mean()
    whole, others, narrower = _rows(), _rows((*rivals,)), gap[rivals].mean() - gap["ISAS"]
    table_3 = {name: _rows(switch=name) for name in row.index} | {"whole method": whole, "+FEFM": _rows("fine-tune")}
    steps = {
        "FEFM helps": ("+FEFM", "Baseline"),
        "SRM helps": ("+SRM", "Baseline"),
        "SRM helps more than FEFM": ("+SRM", "+FEFM"),
        "FEFM and SRM together help": ("whole method", "Baseline"),
        "Granularity-aware aggregation helps": ("whole method", "no granularity"),
    }
    gap_claim = "ISAS has a smaller scenario gap than its baselines, on average"
    return [
        *(Claim(f"ISAS beats {name}", mean_ap["ISAS"] - mean_ap[name], whole, _rows(name)) for name in rivals),
        Claim(gap_claim, narrower, others, whole, metric="scenario gap"),
        Claim("ISAS forgets less than its baselines, on average", math.nan, others, whole, metric="forgetting"),
        *(Claim(text, row[one] - row[other], table_3[one], table_3[other]) for text, (one, other) in steps.items()),
        Claim("SRM's choice beats a random one", math.nan, whole, _rows(switch="random choice")),
        Claim("ISAS beats ordinary replay (ER, DER++)", math.nan, whole, _rows(("ER", "DER++"))),
        Claim("A threshold of 0.55 beats the others, on average", math.nan, whole, _rows(switch="threshold")),
        Claim("A replay weight of 0.6 beats the others, on average", math.nan, whole, _rows(switch="replay_weight")),
        *(
            Claim(f"On one task, ISAS beats {name}", lead, _rows("ISAS", "one task"), _rows(name, "one task"))
            for name, lead in (thumos["ISAS"] - thumos.drop("ISAS")).items()
        ),
    ]


def questions() -> list[Claim]:
    """Ours, judged by the same rule and apart from the paper's claims."""
    sizes = _rows(switch="memory_share"), _rows(switch="random memory_share")
    return [
        Claim("FEFM's mask helps", math.nan, _rows(), _rows(switch="no mask")),
        Claim("FEFM's attention over the scales helps", math.nan, _rows(), _rows(switch="no scale attention")),
        Claim("FEFM helps beside SRM", math.nan, _rows(), _rows(switch="+SRM")),
        Claim("SRM's choice beats a random one, with a smaller or larger memory", math.nan, *sizes),
    ]
