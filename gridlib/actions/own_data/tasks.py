"""What a recognizer keeps of each folder that it was taught, so that it can learn more once the videos are gone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from gridlib import metrics
from gridlib.actions.base.network import ActionNetwork
from gridlib.actions.base.segments import TIOUS, localize
from gridlib.actions.data.clips import Clip, truth_of
from gridlib.predictors.packing import UNSAVED

MIN_EXEMPLARS, MAX_EXEMPLARS, MAX_HELD_OUT = 60, 180, 24  # each takes a megabyte or two


@dataclass(frozen=True)
class Task:
    """One folder that was taught."""

    behaviours: list[str]  # those that its table names
    roles: dict[str, bool]  # for each video's digest, whether it was held out
    memory: list[Clip]  # exemplars to replay
    held_out: list[Clip]  # exemplars that are never trained on
    name: str = field(default="", metadata=UNSAVED)  # the folder's, which may be a secret

    def tested(self, network: ActionNetwork, classes: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """What the network finds of this task's behaviours in the held-out exemplars, and the truth."""
        clips = [replace(clip, video=str(number)) for number, clip in enumerate(self.held_out)]
        found = localize(network, [replace(clip, classes=tuple(classes)) for clip in clips])
        return found[found["label"].isin(self.behaviours)], truth_of(clips)


def held_out_ap(network: ActionNetwork, classes: Sequence[str], tasks: Sequence[Task]) -> pd.Series:
    """By task and behaviour, on their held-out exemplars."""
    return by_task(tasks, [metrics.segment_ap(*task.tested(network, classes), TIOUS) for task in tasks])


def by_task(tasks: Sequence[Any], scores: Sequence[Any]) -> pd.Series:
    """Each task's scores by behaviour, with NaN for one that had too few examples to hold one out.

    A task goes by its folder's name, or by its number if it has none or an earlier task has taken it.
    """
    named: dict[str, pd.Series] = {}
    for number, (task, own) in enumerate(zip(tasks, scores), 1):
        name = task.name or f"task {number}"
        name += f" ({number})" * (name in named)
        named[name] = pd.Series(own, dtype=float).reindex(task.behaviours)
    return pd.concat(named, names=["task", "behaviour"])


def held_out_segments(
    network: ActionNetwork, classes: Sequence[str], tasks: Sequence[Task]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What is found in the held-out exemplars of all tasks, and the truth."""
    parts = [
        [table.assign(video=f"{number} " + table["video"].astype(str)) for table in task.tested(network, classes)]
        for number, task in enumerate(tasks)
    ]
    found, truth = (pd.concat(tables, ignore_index=True) for tables in zip(*parts))
    return found, truth


def trimmed(tasks: list[Task]) -> list[Task]:
    """So that the model's file stays bounded, though no task is ever dropped."""
    memory, held_out = (max(6, most // len(tasks)) for most in (MAX_EXEMPLARS, 2 * MAX_HELD_OUT))
    return [replace(one, memory=one.memory[:memory], held_out=one.held_out[:held_out]) for one in tasks]
