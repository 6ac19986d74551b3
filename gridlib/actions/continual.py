"""Learning tasks one after another. A strategy decides how; the network is none of its business."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass

import pandas as pd

from gridlib.actions.clips import Clip
from gridlib.actions.network import ActionNetwork
from gridlib.actions.segments import score
from gridlib.actions.settings import Settings
from gridlib.actions.windows import RandomWindows
from gridlib.training import Run, fit, seeded, stored

Tasks = Mapping[str, Sequence[Clip]]


class FineTune:
    """The plainest strategy: train on the new task and on nothing else. Others override `learn`."""

    def __init__(self, settings: Settings, capacity: int):
        self.settings, self.capacity = settings, capacity
        self.memory: list[Clip] = []

    def batches(self, clips: Sequence[Clip]) -> RandomWindows:
        settings = self.settings
        return RandomWindows(clips, settings.window, settings.batch_size, settings.steps_an_epoch, self.memory)

    def learn(self, network: ActionNetwork, clips: Sequence[Clip], name: str, seed: int) -> Run:
        return fit(network, self.batches(clips), self.settings.schedule, name=name, seed=seed)


@dataclass(frozen=True)
class Learned:
    """The network and its run after each task, and the strategy with its final memory."""

    networks: dict[str, ActionNetwork]
    runs: dict[str, Run]
    strategy: FineTune

    @property
    def network(self) -> ActionNetwork:
        return list(self.networks.values())[-1]

    def matrix(self, tests: Tasks) -> pd.DataFrame:
        """mAP after each task (rows) on each task's test videos (columns)."""
        rows = [[stored(score, network, tests[task]) for task in self.networks] for network in self.networks.values()]
        return pd.DataFrame(rows, pd.Index(self.networks, name="after"), pd.Index(self.networks, name="tested on"))


def learn_in_turn(
    architecture: type[ActionNetwork], strategy: type[FineTune], tasks: Tasks, settings: Settings, seed: int = 0
) -> Learned:
    """Each task is one run in the store."""
    if empty := [task for task, clips in tasks.items() if not clips]:
        raise ValueError(f"No video to learn from in: {', '.join(empty)}")
    everything = [clip for clips in tasks.values() for clip in clips]
    learner = strategy(settings, capacity=max(1, round(settings.memory_share * len(everything))))
    networks, runs = {}, {}
    with seeded(seed):
        network = architecture(len(everything[0].classes), settings)
        for task, clips in tasks.items():
            runs[task] = learner.learn(network, clips, f"{architecture.__name__} {strategy.__name__} {task}", seed)
            networks[task] = deepcopy(network)
    return Learned(networks, runs, learner)
