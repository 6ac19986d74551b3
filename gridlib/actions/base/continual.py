"""Learning tasks one after another. A strategy decides how; the network is none of its business."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from torch import Tensor, nn

from gridlib.actions.base.network import ActionNetwork, total
from gridlib.actions.base.segments import TIOUS, localize, score
from gridlib.actions.base.settings import Settings
from gridlib.actions.data.clips import Clip, truth_of
from gridlib.actions.data.windows import RandomWindows, Windows
from gridlib.metrics import segment_map
from gridlib.training import Run, fit, seeded, stored

Tasks = Mapping[str, Sequence[Clip]]


class Replay(nn.Module):
    """The task's losses, and the same on a batch from the memory."""

    def __init__(self, network: ActionNetwork, replay_weight: float):
        super().__init__()
        self.network, self.replay_weight = network, replay_weight

    def replayed(self, remembered: Windows) -> dict[str, Tensor]:
        """The losses on a batch from the memory."""
        return {"replay": self.replay_weight * total(self.network(remembered))}

    def forward(self, windows: Windows, remembered: Windows) -> dict[str, Tensor]:
        return self.network(windows) | self.replayed(remembered)


class FineTune:
    """The plainest strategy: train on the new task and on nothing else.

    Others override `method` and `remember`, or `learn` as a whole. `capacity` is the size of the `memory`, in videos.
    """

    def __init__(self, settings: Settings, capacity: int):
        self.settings, self.capacity = settings, capacity
        self.memory: list[Clip] = []
        self.watch: Callable[[int], dict[str, float]] | None = None  # what to measure after each epoch

    def plan(self, tasks: Tasks) -> Tasks:
        """The tasks as they are to be trained, in order."""
        return tasks

    def method(self, network: ActionNetwork) -> nn.Module:
        """What `fit` trains: a module whose `forward` takes a batch, and another from the memory if that holds any."""
        return network

    def remember(self, network: ActionNetwork, clips: Sequence[Clip]) -> None:
        """Keep what later tasks need of this one. Called after each task."""

    def batches(self, clips: Sequence[Clip]) -> RandomWindows:
        """Windows from the task's clips, and from the memory if that holds any."""
        own = self.settings
        return RandomWindows(clips, own.window, own.batch_size, own.steps_an_epoch, self.memory, own.mirror)

    def learn(self, network: ActionNetwork, clips: Sequence[Clip], name: str, seed: int) -> Run:
        """Train `network` in place on one task, as a stored run of this name."""
        method, schedule = self.method(network), self.settings.schedule
        run = fit(method, self.batches(clips), schedule, name=name, seed=seed, after_epoch=self.watch)
        self.remember(network, clips)
        return run


class Joint(FineTune):
    """The upper bound: all tasks at once, for as many steps as the others take over all of them."""

    def plan(self, tasks: Tasks) -> Tasks:
        """One task that holds every video."""
        self.settings = self.settings.scheduled(epochs=len(tasks) * self.settings.schedule.epochs)
        return {"all": sorted((clip for clips in tasks.values() for clip in clips), key=lambda clip: clip.video)}


@dataclass(frozen=True)
class Learned:
    """The network and its run after each task, and the strategy with its final memory."""

    networks: dict[str, ActionNetwork]
    runs: dict[str, Run]
    strategy: FineTune

    @property
    def network(self) -> ActionNetwork:
        """The network after the last task."""
        return list(self.networks.values())[-1]

    def matrix(self, tests: Tasks) -> pd.DataFrame:
        """mAP after each task (rows) on each task's test videos (columns)."""
        tasks = list(self.networks if set(self.networks) <= set(tests) else tests)
        rows = [
            [segment_map(stored(localize, network, tests[task]), truth_of(tests[task]), TIOUS) for task in tasks]
            for network in self.networks.values()
        ]
        return pd.DataFrame(rows, pd.Index(self.networks, name="after"), pd.Index(tasks, name="tested on"))


def learn_in_turn(
    architecture: type[ActionNetwork],
    strategy: type[FineTune],
    tasks: Tasks,
    settings: Settings,
    seed: int = 0,
    watched: Tasks | None = None,
) -> Learned:
    """Train a new network on each task in turn. Each task is one run in the store.

    Args:
        architecture: a subclass of `ActionNetwork`, such as `ISAS`.
        strategy: `FineTune` or a subclass, such as `SelectiveReplay`.
        tasks: each task's name and its clips, in the order of learning.
        settings: the sizes and the schedule of each task.
        seed: decides the starting weights and the batches.
        watched: validation clips by task. A run's history then has their `mAP` after each epoch.

    Returns:
        The network and the run after each task, and the strategy with its memory.

    >>> from gridlib import actions
    >>> streams = np.zeros((40, 10, 32, 32), np.uint8)  # four seconds, with a climb from 1 to 3
    >>> clip = Clip("pole", streams, rate=10, segments=np.array([[1.0, 3.0, 0]]), classes=("climb",))
    >>> tasks = {"sunny": [clip], "rainy": [clip]}
    >>> learned = learn_in_turn(actions.ISAS, actions.SelectiveReplay, tasks, actions.profile_settings())
    >>> learned.matrix(tasks).shape
    (2, 2)
    """
    if empty := [task for task, clips in tasks.items() if not clips]:
        raise ValueError(f"No video to learn from in: {', '.join(empty)}")
    everything = [clip for clips in tasks.values() for clip in clips]
    if (streams := everything[0].streams).dtype != np.uint8:
        settings = replace(settings, features=streams.shape[1])
    learner = strategy(settings, capacity=max(1, round(settings.memory_share * len(everything))))
    networks, runs = {}, {}
    with seeded(seed):
        network = architecture(len(everything[0].classes), settings)
        for task, clips in learner.plan(tasks).items():
            learner.watch = partial(_watch, network, watched[task]) if watched and watched.get(task) else None
            runs[task] = learner.learn(network, clips, f"{architecture.__name__} {task}", seed)
            networks[task] = deepcopy(network)
    return Learned(networks, runs, learner)


def _watch(network: ActionNetwork, clips: Sequence[Clip], epoch: int) -> dict[str, float]:
    return {"mAP": score(network, clips)}
