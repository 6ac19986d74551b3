"""Training isas-crew's network, and cross-validating it over whole people or recordings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from gridlib import metrics
from gridlib.actions.base.segments import TIOUS
from gridlib.actions.own_data.crew.descriptions import LOOK, STIR
from gridlib.actions.own_data.crew.events import events, found_in
from gridlib.actions.own_data.crew.network import RandomWindows, TrackNetwork
from gridlib.actions.own_data.crew.passages import CrewTask, Passage
from gridlib.metrics.thresholds import UNINFORMED
from gridlib.training import Schedule, fit, seeded

FOLDS, PASSES, MIN_STEPS, MAX_STEPS = 4, 40, 300, 1500
MIN_SHARE = 0.6  # of the likeliest person's chance, for another to be taught the same action
MAX_STILL = 0.3  # the share of its time, in a behaviour that needs movement
MIN_GAIN = 0.01  # of mAP, for the detail to be read


@dataclass(frozen=True, eq=False)
class Example:
    """A passage, and what is known of it."""

    passage: Passage
    task: int
    unknown: list[int]  # classes that its table does not speak of
    held: bool  # it is never trained on
    actors: np.ndarray  # (segments, tracks): who is taken to do each action

    def allowed(self, n_classes: int) -> Iterator[np.ndarray]:
        """For each track, as `TrackNetwork` takes it. Of two actions at once, the shorter is taught."""
        for track, acts in zip(self.passage.tracks, self.actors.T):
            allowed = np.zeros((len(track.steps), n_classes + 1), bool)
            allowed[:, [*self.unknown, n_classes]] = True
            for start, end, label in sorted(self.passage.segments[acts], key=lambda row: row[0] - row[1]):
                allowed[(track.times >= start) & (track.times < end)] = np.arange(n_classes + 1) == label
            yield allowed

    @property
    def is_ambiguous(self) -> bool:
        """Whether two people are there at once during an action."""
        return any(pd.concat(steps).index.has_duplicates for steps in self._during(self._movements) if steps)

    def assigned(self, chances: list[np.ndarray]) -> Example:
        """Each action goes to those who most seem to do it. A track with no rival at the time always keeps it."""
        actors = self.actors.copy()
        for row, (label, steps) in enumerate(zip(self.passage.segments[:, 2], self._during(chances))):
            if steps:
                best = pd.concat(steps)[int(label)].groupby(level=0).max()
                shares = np.array([own[int(label)].sum() / (best[own.index].sum() + 1e-9) for own in steps])
                actors[row, self.actors[row]] = shares >= MIN_SHARE * shares.max()
        return replace(self, actors=actors)

    def stillness(self) -> Iterator[tuple[int, float]]:
        """For each action and each who does it: its class, and the share of the time for which they do not move."""
        for label, steps in zip(self.passage.segments[:, 2], self._during(self._movements)):
            yield from ((int(label), (own[0] == 0).mean()) for own in steps)

    @property
    def _movements(self) -> list[np.ndarray]:
        return [track.steps[:, STIR].astype(float) for track in self.passage.tracks]

    def _during(self, values: list[np.ndarray]) -> Iterator[list[pd.DataFrame]]:
        """From a table a track: for each action, the rows of each who does it, by their time."""
        for (start, end, _), acts in zip(self.passage.segments, self.actors):
            pairs = compress(zip(self.passage.tracks, values), acts)
            yield [pd.DataFrame(own, track.times)[track.during(start, end)] for track, own in pairs]


def still_behaviours(examples: Sequence[Example], classes: Sequence[str]) -> list[str]:
    """Those, such as lying, in which a person often does not move."""
    shares = pd.DataFrame([row for example in examples for row in example.stillness()], columns=["label", "share"])
    return [classes[label] for label, share in shares.groupby("label")["share"].mean().items() if share > MAX_STILL]


def examples_of(tasks: Sequence[CrewTask], classes: Sequence[str]) -> list[Example]:
    """A table that never names a known behaviour does not say that it is absent, except from a video with no action."""
    examples, known = [], set[str]()
    for number, task in enumerate(tasks):
        unknown = sorted(map(classes.index, known - set(task.behaviours)))
        examples += [
            Example(one, number, [] if one.is_idle else unknown, task.roles[one.video], one.candidates())
            for one in task.passages
        ]
        known.update(task.behaviours)
    return examples


def trained(examples: Sequence[Example], n_classes: int, steps: int | None, seed: int) -> TrackNetwork:
    """A new network, taught these examples."""
    tracks = [track.steps for example in examples for track in example.passage.tracks]
    batches = RandomWindows(tracks, [own for example in examples for own in example.allowed(n_classes)])
    passes = PASSES * sum(map(len, tracks)) / batches.length / batches.batch_size
    steps = steps or int(np.clip(passes, MIN_STEPS, MAX_STEPS))
    with seeded(seed):
        network = TrackNetwork(n_classes, tracks[0][:, LOOK].shape[1])
    fit(network, batches, Schedule("adamw", 4e-3, steps=steps, weight_decay=0.1, clip=1), name="isas-crew", seed=seed)
    return network


def folds(examples: Sequence[Example], seed: int) -> list[list[Example]]:
    """Whole recordings, each dealt to the fold that has least of its behaviours so far."""
    by_recording: dict[str, list[Example]] = {}
    for index in np.random.default_rng(seed).permutation(len(examples)).tolist():
        by_recording.setdefault(examples[index].passage.recording, []).append(examples[index])
    dealt = [(list[Example](), Counter[int]()) for _ in range(min(FOLDS, len(by_recording)))]
    for own in sorted(by_recording.values(), key=len, reverse=True):
        labels = _labels(own)
        fold, counts = min(dealt, key=lambda one: (sum(one[1][label] for label in labels), len(one[0])))
        fold.extend(own)
        counts.update(labels)
    return [fold for fold, _ in dealt]


def _labels(examples: Sequence[Example]) -> Counter[int]:
    return Counter(int(label) for example in examples for label in example.passage.segments[:, 2])


@dataclass(frozen=True)
class Answers:
    """Each example's chances, a table a track, from a network that was not taught its recording."""

    chances: dict[Example, list[np.ndarray]]
    taught: Mapping[Example, Set[int]]  # the classes that this network knew
    classes: Sequence[str]
    still: Sequence[str]

    @cached_property
    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """What is found and the truth, with `task` and `video`, for the classes that can be judged."""
        found, truth = list[pd.DataFrame](), list[pd.DataFrame]()
        for number, (example, chances) in enumerate(self.chances.items()):
            judged = [self.classes[label] for label in self.taught[example] - set(example.unknown)]
            rows = (events(*pair, self.classes, self.still) for pair in zip(example.passage.tracks, chances))
            for tables, table in ((found, found_in(rows, UNINFORMED)), (truth, example.passage.truth(self.classes))):
                tables.append(table[table["label"].isin(judged)].assign(task=example.task, video=str(number)))
        return pd.concat(found, ignore_index=True), pd.concat(truth, ignore_index=True)

    @cached_property
    def score(self) -> float:
        """The mAP."""
        return metrics.segment_map(*self.tables, TIOUS)

    def ap(self, task: int) -> dict[str, float]:
        """For each behaviour that could be judged in this task."""
        found, truth = (table[table["task"] == task] for table in self.tables)
        return {str(label): ap for label, ap in metrics.segment_ap(found, truth, TIOUS).dropna().items()}


def answered(network: TrackNetwork, examples: Sequence[Example]) -> dict[Example, list[np.ndarray]]:
    """The network's chances for each track of each example."""
    return {example: [network.chances(track.steps) for track in example.passage.tracks] for example in examples}


def cross_validated(
    examples: Sequence[Example], classes: Sequence[str], steps: int | None, seed: int
) -> tuple[Answers, bool] | None:
    """The answers, and whether they are better with the detail. None if no action can be held out."""
    chances: dict[bool, dict[Example, list[np.ndarray]]] = {False: {}, True: {}}
    taught: dict[Example, Set[int]] = {}
    for fold in folds(examples, seed):
        out = set(fold)
        rest = [example for example in examples if example not in out and not example.held]
        if any(example.actors.any() for example in rest):
            network = trained(rest, len(classes), steps, seed)
            taught |= dict.fromkeys(fold, frozenset(_labels(rest)))
            for detail in chances:
                network.sees_detail.fill_(detail)
                chances[detail] |= answered(network, fold)
    if not any(known & set(_labels([example])) for example, known in taught.items()):
        return None
    still = still_behaviours(examples, classes)
    plain, detailed = (Answers(own, taught, classes, still) for own in chances.values())
    return (detailed, True) if detailed.score > plain.score + MIN_GAIN else (plain, False)


def teach(
    examples: Sequence[Example], classes: Sequence[str], steps: int | None, seed: int
) -> tuple[TrackNetwork, list[str], Answers | None]:
    """A network that is taught everything, the still behaviours, and what to expect of it.

    Labels do not say who acts. A first network is taught each action for everybody present. Someone who only stands by
    does the same while nothing is labelled, so without the detail it is less sure of them, and they are let go.
    """
    if any(example.is_ambiguous for example in examples):
        first = trained([example for example in examples if not example.held], len(classes), steps, seed)
        first.sees_detail.fill_(False)
        examples = [example.assigned(chances) for example, chances in answered(first, examples).items()]
    validated = cross_validated(examples, classes, steps, seed)
    network = trained([example for example in examples if not example.held], len(classes), steps, seed)
    answers, detail = validated or (None, True)
    network.sees_detail.fill_(detail)
    return network, still_behaviours(examples, classes), answers
