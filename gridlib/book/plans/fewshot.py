"""The plan for 2-SCL.

A replicate draws a seed and a split of the classes, and tunes every method on its own validation classes. The paper's
claims are means over backbones, shots and swept values, so the replicates take those in turn.
The verdicts rest on Defects-17, whose nine base classes are near the paper's ten. The infrared modules leave only four,
and repeat the comparison with the baselines.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import torch

from gridlib import fewshot
from gridlib.book import data
from gridlib.book.plans.plan import Claim, Job, Measurement, budget_check
from gridlib.book.results import reported
from gridlib.fewshot import Learner, Photos, ProtoNet, Settings, Splits, SupportTuned, Together, TwoSCL
from gridlib.training import Run

PAPER, EVIDENCE, REPEAT, METRIC = "2-SCL", "defects-17", "infrared-solar-modules", "accuracy"
TEST_CLASSES, VALIDATION_CLASSES = 5, 3
ONLY_WITH = {"RelationNet2": "Conv-4", "TADAM": "ResNet-12"}  # as in Tables 1 and 2
SWEPT = {"beta1": (0.2, 0.6, 0.8), "stage 2 tau": (0.1, 0.3, 0.5), "stage 1 batch": (16, 32)}
SLOW_EPISODES = 20  # where each episode trains a network


@dataclass(frozen=True)
class Size:
    """How much a plan spends."""

    replicates: int
    repeats: int  # replicates on the second data set
    resnet: str
    settings: Settings
    dataset: str = EVIDENCE


def _slim(size: int, epochs: int, episodes: int) -> Settings:
    settings = Settings(size=size, episodes=episodes, rate_factor=0.25, pooled_blocks=3)
    return settings.stage_1(epochs=epochs).stage_2(epochs=epochs)


PLANS = {
    "smoke": Size(2, 0, "narrow ResNet-12", replace(_slim(24, 1, 2), photos_an_epoch=16), "drawn"),
    "study": Size(8, 4, "narrow ResNet-12", _slim(24, 5, 100)),  # 40,000 images through the backbone
    "large": Size(24, 12, "ResNet-12", _slim(48, 15, 300)),
    "paper": Size(8, 8, "ResNet-12", Settings(rate_factor=0.25)),
}


class Mislabelled(ProtoNet):
    """A planted handicap, which the rule must find: ProtoNet trained on shuffled labels."""

    def learn(self, photos: Photos, settings: Settings, seed: int) -> list[Run]:
        return super().learn(replace(photos, labels=photos.labels[torch.randperm(len(photos))]), settings, seed)


class Reseeded(ProtoNet):
    """No change at all, in which the rule must find nothing: ProtoNet with other starting weights and batches."""

    def __init__(self, settings: Settings):
        torch.rand(1)  # moves the generator on, so that the weights differ
        super().__init__(settings)

    def learn(self, photos: Photos, settings: Settings, seed: int) -> list[Run]:
        return super().learn(photos, settings, seed + 1000)


def class_split(table: pd.DataFrame, replicate: int) -> pd.DataFrame:
    """The photos with a new `split`: five test classes, three for validation, and the rest as base classes."""
    classes = np.random.default_rng(replicate).permutation(sorted(set(table["label"])))
    splits = ["test"] * TEST_CLASSES + ["validation"] * VALIDATION_CLASSES + ["base"] * len(classes)
    return table.assign(split=table["label"].map(dict(zip(classes, splits))))


@lru_cache(maxsize=1)
def _splits(dataset: str, replicate: int, size: int) -> Splits[Photos]:
    return fewshot.load_splits(class_split(data.photos(dataset), replicate), size)


def measure(
    dataset: str,
    replicate: int,
    method: type[Learner],
    settings: Settings,
    rate_of: tuple[type[Learner], Settings] | None,
) -> Measurement:
    """Tune at half the steps, or take the rate of another method; then train in full, and score both budgets."""
    splits, (tuned_method, tuned_settings) = _splits(dataset, replicate, settings.size), rate_of or (method, settings)
    factor = fewshot.tuned(tuned_method, splits, _halved(tuned_method, tuned_settings), replicate).rate_factor
    settings = replace(settings, rate_factor=factor)
    full = replace(fewshot.trial(method, splits.base, splits.test, settings, replicate), splits=splits)
    half = fewshot.trial(method, splits.base, splits.validation, _halved(method, settings), replicate)
    checks = budget_check(METRIC, full.on_validation().score(), half.score())
    return {**full.outcome.intervals(), **checks, "rate factor": factor}, full.runs


def _halved(method: type[Learner], settings: Settings) -> Settings:
    half = settings.times(0.5)  # an epoch of SupportTuned's stage 2 is one pass over the shots, whatever that says
    return half.stage_2(epochs=math.ceil(half.finetuning.epochs / 2)) if method is SupportTuned else half


def jobs(plan: str) -> Iterator[Job]:
    """The baselines first, then the ablations and sweeps, the checks of the rule, and the second data set."""
    size = PLANS[plan]
    for dataset, count in ((size.dataset, size.replicates), (REPEAT, size.repeats)):
        for replicate in range(count):
            for tier, name, switch, choice, method, settings, rate_of in _arms(size, replicate):
                if dataset != REPEAT or tier == 0:
                    work = partial(measure, dataset, replicate, method, settings, rate_of)
                    facts = settings.facts(switch, choice)
                    yield Job(3 if dataset == REPEAT else tier, dataset, replicate, name, facts, work)


def _arms(size: Size, replicate: int) -> Iterator[tuple]:
    """Tier, method's name, switch, choice, method, settings, and whose learning rate it takes if not its own."""
    shots = replace(size.settings, n_shot=(5, 1)[replicate % 2])
    cases = {"Conv-4": shots, "ResNet-12": replace(shots, backbone=size.resnet)}
    own, deep = list(cases.values())[replicate // 2 % 2], cases["ResNet-12"]
    whole, beta, tau = (TwoSCL, own), *(SWEPT[name][replicate % 3] for name in ("beta1", "stage 2 tau"))
    batch = SWEPT["stage 1 batch"][replicate // 4 % 2]

    for settings in cases.values():
        yield 0, "2-SCL", "", "", TwoSCL, settings, None
    for name, method in fewshot.METHODS.items():
        if method is not TwoSCL:
            yield 0, name, "", "", method, cases[ONLY_WITH[name]] if name in ONLY_WITH else own, None

    on_shots = replace(own, episodes=min(SLOW_EPISODES, own.episodes))
    for switch, choice, method, settings, rate_of in [
        ("no stage 1", "", TwoSCL, deep.stage_1(epochs=0), None),
        ("no stage 2", "", TwoSCL, own.stage_2(epochs=0), whole),
        ("no contrastive loss", "", TwoSCL, own.stage_2(contrastive_weight=0, classification_weight=1), whole),
        ("no classification loss", "", TwoSCL, own.stage_2(contrastive_weight=1, classification_weight=0), whole),
        ("stages together", "", Together, own, None),
        (
            "stage 2 on the test shots",
            "",
            SupportTuned,
            on_shots.stage_2(epochs=min(30, 3 * own.finetuning.epochs)),
            None,
        ),
        ("no stage 2 on those episodes", "", TwoSCL, on_shots.stage_2(epochs=0), whole),
        ("beta1", beta, TwoSCL, own.stage_2(contrastive_weight=beta, classification_weight=1 - beta), whole),
        ("stage 2 tau", tau, TwoSCL, own.stage_2(temperature=tau), whole),
        ("stage 1 batch", batch, TwoSCL, own.stage_1(batch_size=batch), whole),
    ]:
        yield 1, "2-SCL", switch, choice, method, settings, rate_of
    yield 2, "ProtoNet", "other seeds", "", Reseeded, own, (ProtoNet, own)
    yield 2, "ProtoNet", "shuffled labels", "", Mislabelled, own, (ProtoNet, own)


_claim = partial(Claim, metric=METRIC)


def _beats(text: str, printed: float, method: str = "2-SCL", switch: str = "", margin: float = 0) -> Claim:
    return _claim(
        text, printed, {"method": "2-SCL", "switch": ""}, {"method": method, "switch": switch}, ("backbone",), margin
    )


def claims() -> list[Claim]:
    """Each printed effect is the mean over the backbones and shots for which the paper prints it."""
    tables = {number: reported(f"2-scl-table-{number}") for number in range(1, 6)}
    accuracy = pd.concat([tables[1], tables[2]]).query("metric == 'accuracy'")
    accuracy = accuracy.pivot_table("value", ["backbone", "shots"], "method")
    leads, own = accuracy.rsub(accuracy["2-SCL"], axis=0).mean().drop("2-SCL"), accuracy["2-SCL"]
    losses, weights = tables[4].groupby("switch")["value"].mean(), tables[5].groupby("beta1")["value"].mean()
    whole = {"method": "2-SCL", "switch": ""}
    return [
        *(_beats(f"2-SCL beats {name}", lead, str(name)) for name, lead in leads.items()),
        _claim(
            "ResNet-12 beats Conv-4",
            (own["ResNet-12"] - own["Conv-4"]).mean(),
            whole | {"backbone": ("ResNet-12", "narrow ResNet-12")},
            whole | {"backbone": "Conv-4"},
        ),
        _beats("Stage 1 helps", -tables[3].query("switch == 'no stage 1'")["value"].mean(), switch="no stage 1"),
        _beats("Stage 2 helps, on episodes of the base classes", math.nan, switch="no stage 2"),
        _claim(
            "Stage 2 helps, on the test shots",
            math.nan,
            {"switch": "stage 2 on the test shots"},
            {"switch": "no stage 2 on those episodes"},
        ),
        *(
            _beats(f"The {loss} helps", losses["whole method"] - losses[f"no {loss}"], switch=f"no {loss}")
            for loss in ("contrastive loss", "classification loss")
        ),
        _beats("Both stages at once gain under two points", math.nan, switch="stages together", margin=2),
        _beats("β₁ = 0.4 beats the other weights, on average", weights[0.4] - weights.drop(0.4).mean(), switch="beta1"),
        _beats("In stage 1, batches of 64 beat smaller ones", math.nan, switch="stage 1 batch"),
        _beats("In stage 2, τ = 0.05 beats the others, on average", math.nan, switch="stage 2 tau"),
    ]


def checks() -> list[Claim]:
    """Two claims whose truth is known: the first is false, and the second is true."""
    control = {"method": "ProtoNet", "switch": ""}
    return [
        _claim("ProtoNet beats itself with other seeds", math.nan, control, {"switch": "other seeds"}),
        _claim("ProtoNet beats itself with shuffled labels", math.nan, control, {"switch": "shuffled labels"}),
    ]
