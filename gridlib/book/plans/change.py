"""The plan for CAG-Net.

A replicate draws a seed, its own training pairs of DeepPCB-field and its own test locations. Each family's learning
rate is tuned once, with other training pairs, on the validation pairs. The claims on cost are counted or timed.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from gridlib import change, metrics
from gridlib.book import data
from gridlib.book.field import deeppcb_field
from gridlib.book.plans.plan import Claim, Job, Measurement, budget_check
from gridlib.book.results import recorded, reported
from gridlib.change import Ablated, Detector, PairSet, Settings, Trial
from gridlib.change.base.settings import slim_settings
from gridlib.change.experiments.heatmaps import heat_scores
from gridlib.metrics.verdicts import HOLDS, REVERSED, UNRESOLVED
from gridlib.training.trials import Splits

PAPER, EVIDENCE, EASY = "CAG-Net", "deeppcb-field", "deeppcb"
MIN_MAP = {EASY: 0.85, EVIDENCE: 0.6}  # on the validation pairs, for a detector to be compared at all
TUNING_DRAW, HEAT_PAIRS = 8, 20
FASTER = "Faster R-CNN-d"
OTHERS = [f"{name}-d" for name in ("YOLOX", "RT-DETR", "YOLOv8", "YOLOv10", "Gold-YOLO")]
CONTROLS = {  # ours: what Table 3 lacks
    "difference and inspection": {"change": "difference and inspection", "decoder": "fpn"},
    "gate without ReLU": {"gate_relu": False},
    "accumulated pyramid": {"accumulate": True},
}


@dataclass(frozen=True)
class Size:
    """How much a plan spends."""

    replicates: int
    settings: Settings
    enlarged: tuple[int, int]  # the size and crop for the `OTHERS`, whose finest stride is 8 where CAG-Net's is 4
    test_locations: int = 500
    stacked: tuple[str, ...] = tuple(change.BASELINES)  # the families that also run as "-c"
    only_checked: tuple[str, ...] = ()  # under `MIN_MAP` in the pilots, so one run records that, and no more
    dataset: str = EVIDENCE


# With AdamW, a budget that two cores afford left CAG-Net under the bar on the easy set.
_slim, _two = slim_settings().scheduled(optimizer="muon", rate=6e-3), ("Faster R-CNN", "YOLOv8")
PLANS = {
    "smoke": Size(
        2,
        replace(_slim, size=96, crop=64, batch_size=2).scheduled(steps=None, epochs=2),
        (96, 64),
        2,
        _two,
        (),
        "drawn",
    ),
    "study": Size(5, replace(_slim, crop=64).scheduled(steps=900), (448, 96), 200, _two, ("RT-DETR-d",)),
    "large": Size(8, _slim.scheduled(steps=10_000), (640, 256)),
    "paper": Size(5, Settings(embedding_norm=True), (640, 640)),
}


def detectors(size: Size) -> dict[str, tuple[type[Detector], Settings, str]]:
    """Each one's class and settings, and the detector whose tuned learning rate it takes."""
    own, found = size.settings, {}
    for name in ("CAG-Net", FASTER, *OTHERS, *(f"{family}-c" for family in size.stacked)):
        tuned_as = name.replace("-c", "-d")
        scaled = replace(own, size=size.enlarged[0], crop=size.enlarged[1]) if tuned_as in OTHERS else own
        found[name] = *change.named(name, scaled), tuned_as
    table_3 = reported("cag-net-table-3").set_index("row")[["encoder", "change", "decoder"]]
    for name, changes in (table_3.filter(like="Improvement", axis=0).to_dict("index") | CONTROLS).items():
        found[str(name)] = Ablated, replace(own, **changes), "CAG-Net"  # type: ignore[arg-type, misc]
    three = replace(own, head=replace(own.head, anchor_ratios=(0.5, 1, 2)))
    return found | {"three anchor shapes": (found[FASTER][0], three, FASTER)}


@lru_cache(maxsize=4)
def _splits(dataset: str, replicate: int, side: int, test_locations: int) -> Splits[PairSet]:
    pairs = deeppcb_field(replicate) if dataset == EVIDENCE else data.pairs(dataset)
    if dataset == EASY:  # its authors aligned it
        pairs = replace(pairs, photos=pairs.photos.assign(registered=True))
    locations = pairs.photos.drop_duplicates("location").groupby("split")["location"].agg(list)
    tested = np.random.default_rng(replicate).permutation(locations["test"])[:test_locations]
    return change.load_splits(pairs.where(location=[*locations["train"], *locations["validation"], *tested]), side)


@lru_cache(maxsize=64)
def rate(plan: str, name: str) -> float:
    """The learning rate that does best on the validation pairs."""
    method, settings, _ = detectors(PLANS[plan])[name]
    return change.tuned(method, _splits(PLANS[plan].dataset, TUNING_DRAW, settings.size, 1), settings).schedule.rate


def trial(plan: str, name: str, replicate: int, dataset: str = "") -> Trial:
    """One detector of one replicate, trained or fetched from the run store."""
    size = PLANS[plan]
    method, settings, tuned_as = detectors(size)[name]
    splits = _splits(dataset or size.dataset, replicate, settings.size, 1 if dataset else size.test_locations)
    return change.trial(method, splits, settings.scheduled(rate=rate(plan, tuned_as)), replicate, watched=not dataset)


def check(plan: str, name: str) -> Measurement:
    """Whether a detector learns the easy set at this budget. No test pair is scored."""
    trained = trial(plan, name, 0, EASY)
    return {"validation mAP": trained.on_validation().score()}, trained.runs


def measure(plan: str, name: str, replicate: int) -> Measurement:
    """The score at half the steps is that of the same run, halfway through."""
    trained, tuned_as = trial(plan, name, replicate), detectors(PLANS[plan])[name][2]
    halfway = trained.runs[0].history["halfway mAP"].dropna().item()
    scores: dict[str, metrics.Interval | float] = {"mAP": trained.map(), "learning rate": rate(plan, tuned_as)}
    scores |= trained.alarms()
    scores |= dict(metrics.box_ap(trained.found, trained.splits.test.truth).add_prefix("AP "))
    return scores | budget_check("mAP", trained.on_validation().score(), halfway), trained.runs


def heat(plan: str, name: str, replicate: int) -> Measurement:
    """Where a detector's heat lies, on the first test pairs with defects. CAG-Net's maps are also put to the test."""
    trained = trial(plan, name, replicate)
    chosen = [index for index, boxes in enumerate(trained.splits.test.targets) if len(boxes)][:HEAT_PAIRS]
    return {**heat_scores(trained.model, trained.splits.test, chosen, checked=name == PAPER)}, trained.runs


def jobs(plan: str) -> Iterator[Job]:
    """Faster R-CNN-d and Table 3, the other baselines, the other claims, and our controls: each after its check."""
    size = PLANS[plan]
    for name, (_, settings, tuned_as) in detectors(size).items():
        facts = change.facts(tuned_as, settings) | {"backbone": name.removesuffix("-c").removesuffix("-d")}
        tier = 0 if name in (PAPER, FASTER) or name.startswith("Improvement") else 1 if name in OTHERS else 2
        tier += 2 * (name in CONTROLS)
        if size.dataset == EVIDENCE:
            yield Job(tier - 1, EASY, 0, name, facts, partial(check, plan, name))
        for replicate in range(0 if name in size.only_checked else size.replicates):
            yield Job(tier, size.dataset, replicate, name, facts, partial(measure, plan, name, replicate))
            if name in (PAPER, FASTER):
                work = partial(heat, plan, name, replicate)
                yield Job(2, size.dataset, replicate, name, facts | {"switch": "heat"}, work)


def unfit(rows: pd.DataFrame) -> dict[object, str]:
    """The detectors whose recorded validation mAP is under `MIN_MAP`, each with the reason in words."""
    checked = rows[(rows["metric"] == "validation mAP") & rows["dataset"].isin(list(MIN_MAP))]
    scores = checked.groupby(["method", "dataset"], as_index=False)["value"].mean()
    return {
        name: f"{name} fails its check: {100 * value:.1f} mAP on {dataset}, where {100 * MIN_MAP[dataset]:.0f} is asked"
        for name, dataset, value in scores.to_numpy()
        if value < MIN_MAP[dataset]
    }


def _beats(text: str, printed: float, better: object, worse: object, **more: object) -> Claim:
    return Claim(text, printed, {"method": better, "switch": ""}, {"method": worse, "switch": ""}, **more)  # type: ignore[arg-type]


def claims() -> list[Claim]:
    """In points of mAP, from Tables 2 and 3; the last is in points of the share of heat."""
    scores = reported("cag-net-table-2").pivot_table("value", "method", "metric")
    table_3 = reported("cag-net-table-3").set_index("row")["value"].rename({"Baseline": FASTER, "whole method": PAPER})
    lead, forms = scores["mAP"], (tuple(f"{name}-{form}" for name in change.BASELINES) for form in "dc")
    steps = {
        "ELGCA beats ResNet": ("Improvement1", FASTER),
        "The change gate helps": ("Improvement2", "Improvement1"),
        "The detail fusion helps": ("Improvement3", "Improvement1"),
        "The gate helps more than the fusion": ("Improvement2", "Improvement3"),
        "ELGCA beats ResNet, beside gate and fusion": (PAPER, "Improvement4"),
    }
    heat = ({"method": name, "switch": "heat"} for name in (PAPER, FASTER))
    return [
        *(_beats(f"CAG-Net beats {name}", lead[PAPER] - lead[name], PAPER, name) for name in [FASTER, *OTHERS]),
        _beats(
            f"{FASTER} beats the other baselines, on average", lead[FASTER] - lead[OTHERS].mean(), FASTER, (*OTHERS,)
        ),
        _beats("A feature difference beats stacked photos", scores["d minus c"].mean(), *forms, shared=("backbone",)),
        *(_beats(text, table_3[one] - table_3[other], one, other) for text, (one, other) in steps.items()),
        _beats("Five anchor shapes beat three", math.nan, FASTER, "three anchor shapes"),
        Claim("CAG-Net's heat is more on the defect", math.nan, next(heat), next(heat), metric="heat inside"),
    ]


def questions() -> list[Claim]:
    """Ours, judged by the same rule and apart from the paper's claims."""
    return [
        _beats("The inspection's features help, with no gate", math.nan, "difference and inspection", "Improvement1"),
        _beats("The gate beats those features alone", math.nan, "Improvement2", "difference and inspection"),
        _beats("The gate does better without its ReLU", math.nan, "gate without ReLU", PAPER),
        _beats("The pyramid does better accumulated", math.nan, "accumulated pyramid", PAPER),
    ]


def costs() -> Iterator[dict[str, object]]:
    """Table 4's claims, which need no training: by how many percent one model exceeds another, at the paper's size."""
    printed, measured = (
        rows.set_index(["metric", "method"])["value"]
        for rows in (reported("cag-net-table-4"), recorded("change", plan="study").query("switch == 'cost'"))
    )
    unknown = "it turns on widths that the paper does not give"
    yolos = [name for name in OTHERS if "YOLO" in name]
    for claim, metric, more, less, reason in [
        ("CAG-Net needs more operations than Faster R-CNN-d", "GFLOPs", ["CAG-Net"], [FASTER], unknown),
        ("Faster R-CNN-d is faster than CAG-Net", "pairs a second", [FASTER], ["CAG-Net"], unknown),
        ("Faster R-CNN-d has more parameters than CAG-Net", "million parameters", [FASTER], ["CAG-Net"], ""),
        ("The four YOLOs are faster than CAG-Net", "pairs a second", yolos, ["CAG-Net"], ""),
    ]:
        claimed, effect = (
            100 * (one[metric][more].mean() / one[metric][less].mean() - 1) for one in (printed, measured)
        )
        verdict = UNRESOLVED if reason else HOLDS if effect > 0 else REVERSED
        row = {"claim": claim, "printed": claimed, "effect": effect, "replicates": 1, "dataset": "one pair of 640 px"}
        yield row | {"verdict": verdict, "reason": reason}
