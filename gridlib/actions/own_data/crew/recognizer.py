"""The recognizer that isas-crew gives: it says who does what, and when."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gridlib import io, metrics
from gridlib.actions.base.settings import Settings
from gridlib.actions.data.clips import segment_rows
from gridlib.actions.own_data import holdout
from gridlib.actions.own_data.crew.events import events, found_in, rejoined
from gridlib.actions.own_data.crew.footage import RATE
from gridlib.actions.own_data.crew.network import TrackNetwork
from gridlib.actions.own_data.crew.observer import Observer
from gridlib.actions.own_data.crew.passages import CrewTask, Passage, passages, relabelled, trimmed
from gridlib.actions.own_data.crew.people import PersonDetector
from gridlib.actions.own_data.crew.teaching import Answers, Example, answered, examples_of, teach
from gridlib.actions.own_data.labelled import warn_if_never_idle
from gridlib.actions.own_data.recognizer import Recognizer
from gridlib.actions.own_data.tasks import by_task
from gridlib.io.boxes import CORNERS
from gridlib.io.problems import warn_about
from gridlib.io.timeline import Timeline
from gridlib.metrics.thresholds import UNINFORMED
from gridlib.predictors.files import Facts, Tensors
from gridlib.predictors.packing import under, unpacked
from gridlib.training.dinov2 import FeatureExtractor

METHOD = "isas-crew"
MIN_FOUND = 0.5  # the share of each behaviour's actions in which somebody must be found
THRESHOLDS = 0.25, 0.6  # a score is a chance, so a best cut far from the middle is the luck of a few actions
GROUPS = {
    "subjects": "Each of the {} subjects was scored by a network that was not taught them.",
    "recordings": "Each of the {} recordings, told by the videos' names, was scored by a network that was not "
    "taught it.",
    "videos": "Each of the {} videos was scored by a network that was not taught it. If they share people or places, "
    "it will do worse on new ones; a `subject` column would show how much.",
}


class NobodyFound(io.InputError):
    """The person detector finds nobody during most actions of a behaviour."""


@dataclass(repr=False, eq=False, kw_only=True)
class CrewRecognizer(Recognizer):
    """A `Recognizer` that follows people. Its rows also have the person's `track` and their box."""

    kind = "crew recognizer"
    columns = [*Recognizer.columns, "track", *CORNERS]  # noqa: RUF012

    network: TrackNetwork  # type: ignore[assignment]
    observer: Observer
    backbone: dict[str, Any]  # the shape of the observer's DINOv2
    tasks: list[CrewTask] = field(default_factory=list)  # type: ignore[assignment]
    held_out: list[dict[str, float]] = field(default_factory=list)  # for each task, its behaviours' cross-validated AP
    reliability: str = ""

    @classmethod
    def untaught(cls, detector: str | Path, backbone: str | Path) -> Self:
        """With the pretrained networks of these names or folders, and no behaviour."""
        observer = Observer(PersonDetector.pretrained(detector), extractor := FeatureExtractor.pretrained(backbone))
        network = TrackNetwork(1, extractor.width)
        return cls(METHOD, Settings(), [], 1, network=network, observer=observer, backbone=extractor.config)

    @classmethod
    def restore(cls, facts: Facts, tensors: Tensors) -> Self:
        """The model whose fields `save` wrote."""
        extractor = FeatureExtractor(facts["backbone"], under("observer.extractor", tensors))
        network = TrackNetwork(len(facts["classes"]), extractor.width)
        network.load_state_dict(under("network", tensors))
        observer = Observer(PersonDetector(under("observer.detector", tensors)), extractor)
        return unpacked(cls, facts, tensors, network=network, observer=observer)

    def _learn(self, videos: io.Videos, name: str, seed: int, steps: int | None) -> pd.DataFrame:
        """A new network is taught every task's passages together, so none is forgotten."""
        classes = [*self.classes, *(label for label in videos.classes if label not in self.classes)]
        recordings, grouping = holdout.recordings(videos)
        task = self._task(videos, classes, recordings := holdout.with_copies(recordings, videos), name)
        _check_for_people(task.passages, classes)
        io.labels.warn_about_lookalikes(classes)
        warn_if_never_idle(videos)
        earlier = [
            replace(one, passages=[own for own in one.passages if own.video not in task.roles]) for one in self.tasks
        ]
        examples = examples_of(tasks := [*earlier, task], classes)
        network, still, answers = teach(examples, classes, steps, seed)
        after: list[dict[str, float]] = [answers.ap(number) if answers else {} for number in range(len(tasks))]
        scores = {"AP before": [*self.held_out, self._ap_so_far(examples, classes)]} if self.tasks else {}
        scores["AP after"] = after
        threshold = metrics.best_threshold(*answers.tables) if answers else UNINFORMED
        self.threshold = float(np.clip(threshold, *THRESHOLDS))
        self.network, self.classes, self.tasks, self.still = network, classes, trimmed(tasks), still
        self.held_out, self.reliability = after, GROUPS[grouping].format(recordings.nunique())
        if earlier:
            self.reliability += " That count is the last task's. Anyone who is in two tasks may flatter the scores."
        if not answers:
            warn_about("Too few videos to hold out an action, so the recognizer's score is unknown", recordings.index)
        return pd.DataFrame({column: by_task(tasks, own) for column, own in scores.items()})

    def _ap_so_far(self, examples: list[Example], classes: list[str]) -> dict[str, float]:
        """Today's network on the newest task, without the videos that it was taught before."""
        roles = holdout.known_roles(self.tasks)
        new = [one for one in examples if one.task == len(self.tasks) and roles.get(one.passage.video, True)]
        every_class = dict.fromkeys(new, frozenset(range(len(classes))))
        return Answers(answered(self.network, new), every_class, classes, self.still).ap(len(self.tasks)) if new else {}

    def _task(self, videos: io.Videos, classes: list[str], recordings: pd.Series, name: str) -> CrewTask:
        """A video that was taught before moves to this task, where the new table has the last word on it."""
        table = videos.videos.assign(digest=videos.videos["file"].map(holdout.digest))
        earlier, every = defaultdict[str, list[Passage]](list), list[Passage]()
        for passage in (passage for task in self.tasks for passage in task.passages):
            earlier[passage.video].append(passage)
        numbers = recordings.factorize()[0]
        rows, named = segment_rows(videos, classes), [classes.index(label) for label in videos.classes]
        for number, video, tracks in zip(numbers, table.itertuples(), self.observer.stored_tracks([*table["file"]])):
            segments = relabelled(rows[video.video], earlier[digest := str(video.digest)], named)
            whole = Passage(digest, f"{len(self.tasks)}.{number}", segments, tracks)  # a name may be a secret
            every += passages(whole, float(video.seconds))  # type: ignore[arg-type]
        held = table.get("split", table["digest"]) == "validation"
        roles = dict(zip(table["digest"], (held & (not held.all())).tolist()))
        known = holdout.known_roles(self.tasks)
        return CrewTask(videos.classes, roles | {key: known[key] for key in roles.keys() & known}, every, name)

    def _find(self, file: Path, timeline: Timeline, min_score: float) -> tuple[pd.DataFrame, list[str]]:
        lost, tracks = list[str](), self.observer.tracks
        rows = (events(one, self.network.chances(one.steps), self.classes, self.still) for one in tracks(file, lost))
        found = rejoined(found_in((own[own["score"] >= min_score] for own in rows), min_score or self.threshold))
        if len(found):
            _, first = next(io.read_frames(file, RATE))
            found[CORNERS] = (found[CORNERS] * np.tile(first.shape[1::-1], 2)).round()
            found["end"] = found["end"].clip(upper=timeline.seconds)
        return found, lost

    def summary(self) -> tuple[str, pd.DataFrame]:
        """The threshold, and each behaviour's cross-validated AP. Tasks go by number, as in a saved file."""
        what = f"A recognizer ({self.method}) with a threshold of {self.threshold:.2f}."
        if not any(self.held_out):
            return f"{what} Its score is unknown: evaluate it on other videos.", pd.DataFrame()
        scores = by_task([replace(task, name="") for task in self.tasks], self.held_out).to_frame("AP")
        return f"{what} {self.reliability}", scores


def _check_for_people(every: list[Passage], classes: list[str]) -> None:
    found = np.concatenate([passage.candidates().any(1) for passage in every])
    shares = pd.Series(found).groupby(np.concatenate([passage.segments[:, 2] for passage in every])).mean()
    if labels := [classes[int(label)] for label in shares.index[shares < MIN_FOUND]]:
        raise NobodyFound(f"Nobody is found during most actions of {json.dumps(labels, ensure_ascii=False)[1:-1]}")
