"""One network and strategy, trained and scored the way that every other is."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
import torch
from sklearn.metrics import average_precision_score

from gridlib import metrics
from gridlib.actions.base.continual import FineTune, Joint, Learned, Tasks, learn_in_turn
from gridlib.actions.base.network import ActionNetwork
from gridlib.actions.base.segments import TIOUS, localize
from gridlib.actions.base.settings import Settings
from gridlib.actions.baselines import EWC, DERPlusPlus
from gridlib.actions.baselines.methods import Method
from gridlib.actions.data.clips import Clip, Overlay, load_clips, truth_of
from gridlib.actions.data.sampling import Sampling
from gridlib.actions.data.windows import cut, stack
from gridlib.io import Videos
from gridlib.training import autocast, inference, stored, trials
from gridlib.training.trials import Splits, best_value

WEIGHTS = {EWC: ("ewc_weight", 10), DERPlusPlus: ("dark_weight", 10)}  # what else is tuned, and the ratio of its grid


@dataclass(frozen=True)
class TaskSplits(Splits[Tasks]):
    """Each split maps a task's name to its clips. `videos` has the subject and scenario of each video."""

    videos: pd.DataFrame

    def ordered(self, order: str) -> TaskSplits:
        """With the tasks "forward", as they are, or "reversed"."""
        return self.sliced(slice(None, None, {"forward": 1, "reversed": -1}[order]))

    def sliced(self, chosen: slice) -> TaskSplits:
        """With only these tasks."""
        train, validation, test = (dict([*tasks.items()][chosen]) for tasks in (self.train, self.validation, self.test))
        return TaskSplits(train, validation, test, self.videos)


def load_splits(
    videos: Videos, sampling: Sampling, overlay: Overlay | None = None, validation: bool = True
) -> TaskSplits:
    """Read the videos by their `split`, with a task for each `scenario`. An `overlay` is drawn on every frame."""

    def tasks(split: str) -> Tasks:
        parts = {name: videos.where(split=split, scenario=name) for name in videos.videos["scenario"].unique()}
        return {
            name: load_clips(part, sampling, videos.classes, overlay)
            for name, part in parts.items()
            if len(part.videos)
        }

    described = videos.videos.set_index("video")[["subject", "scenario"]]
    return TaskSplits(tasks("train"), tasks("validation") if validation else {}, tasks("test"), described)


def window_ap(network: ActionNetwork, clips: Iterable[Clip], length: int) -> float:
    """The mean AP of eq. 12 over half-overlapping windows: what a method that only classifies can be scored on."""
    chances, labels = [], []
    with inference(network) as device, autocast(device):
        for clip in clips:
            for starts in torch.arange(0, max(1, len(clip.steps) - length // 2), length // 2).split(16):
                windows = stack([cut(clip, start, length) for start in starts.tolist()], device)
                chances.append(network.answer(windows).window_logits.softmax(1)[:, :-1])
                labels.append(windows.label)
    chance, label = torch.cat(chances).cpu(), torch.cat(labels).cpu()
    scores = [average_precision_score(label == c, chance[:, c]) for c in range(chance.shape[1]) if (label == c).any()]
    return float(pd.Series(scores, dtype=float).mean())


@dataclass(frozen=True)
class Trial(trials.Trial[Learned, Tasks]):
    """A network that has learnt the tasks in turn, and its scores on the test videos."""

    splits: TaskSplits

    @property
    def clips(self) -> list[Clip]:
        """Those of all test tasks."""
        return [clip for clips in self.splits.test.values() for clip in clips]

    @cached_property
    def found(self) -> pd.DataFrame:
        """Every candidate segment, after the last task."""
        return pd.concat([stored(localize, self.model.network, clips) for clips in self.splits.test.values()])

    def by_scenario(self, segments: pd.DataFrame) -> pd.DataFrame:
        """With each scenario's behaviours as classes of their own, mAP is the mean over scenarios."""
        scenario = self.splits.videos["scenario"].reindex(segments["video"])
        return segments.assign(label=[f"{name}: {label}" for name, label in zip(scenario, segments["label"])])

    def ap(self) -> pd.Series:
        """For each `scenario: behaviour`, after the last task."""
        return metrics.segment_ap(self.by_scenario(self.found), self.by_scenario(truth_of(self.clips)), TIOUS)

    def score(self) -> float:
        return float(self.ap().mean())

    def map(self, minus: Trial | None = None) -> metrics.Interval:
        """The final average, or its lead over another trial on the same draws of subjects."""
        found, truth = self.by_scenario(self.found), self.by_scenario(truth_of(self.clips))
        subjects = self.splits.videos["subject"][[clip.video for clip in self.clips]]
        other = None if minus is None else self.by_scenario(minus.found)
        return metrics.map_interval(found, truth, TIOUS, subjects, "subjects", minus=other)

    def scores(self) -> dict[str, metrics.Interval | float]:
        """`mAP`, and what it is made of, under names of the form `scenario: metric`."""
        ap = self.ap()
        scenarios, _, labels = zip(*(name.partition(": ") for name in ap.index))
        means = ap.groupby(list(scenarios)).mean()
        parts = {f"{scenario}: AP {label}": value for scenario, label, value in zip(scenarios, labels, ap)}
        return {"mAP": self.map(), "scenario gap": means.max() - means.min()} | dict(means.add_suffix(": mAP")) | parts

    def matrix(self) -> pd.DataFrame:
        """mAP after each task (rows) on each task's test videos (columns)."""
        return self.model.matrix(self.splits.test)

    def window_ap(self) -> float:
        """On the test videos, after the last task."""
        return stored(window_ap, self.model.network, self.clips, self.model.strategy.settings.window)


def trial(method: Method, splits: TaskSplits, settings: Settings, seed: int = 0, watched: bool = True) -> Trial:
    """Learn the training tasks in turn with `method`, a network and a strategy, or fetch that from the run store.

    If `watched`, each run's history has the validation mAP after each epoch.
    """
    learned = learn_in_turn(*method, splits.train, settings, seed, splits.validation if watched else None)
    return Trial(learned, list(learned.runs.values()), splits)


def tuned(method: Method, splits: TaskSplits, settings: Settings, order: str = "forward") -> Settings:
    """On the validation videos: a network's rate on each task alone, then a strategy's weight on all in `order`.

    A method that learns all tasks at once gets its rate that way. A weight may be 0, where EWC is fine-tuning.
    """
    (network, strategy), splits = method, splits.on_validation()
    alone = [((network, FineTune), splits.sliced(slice(task, task + 1))) for task in range(len(splits.train))]
    cases = [(method, splits)] if issubclass(strategy, Joint) else alone

    def at_rate(rate: float) -> float:
        return sum(trial(*case, settings.scheduled(rate=rate), watched=False).score() for case in cases)

    rated = settings.scheduled(rate=best_value(at_rate, settings.schedule.rate, ratio=2))
    if strategy not in WEIGHTS:
        return rated
    name, ratio = WEIGHTS[strategy]

    def weighted(weight: Any) -> Settings:
        return replace(rated, **{name: weight})

    def at_weight(weight: float) -> float:
        return trial(method, splits.ordered(order), weighted(weight), watched=False).score()

    return weighted(max(0.0, best_value(at_weight, getattr(rated, name), ratio), key=at_weight))
