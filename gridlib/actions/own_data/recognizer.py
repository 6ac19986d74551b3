"""From videos and a table of their actions to a recognizer that can be used, scored, saved and taught more."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from gridlib import io, metrics
from gridlib.actions.base.network import ActionNetwork
from gridlib.actions.base.segments import TIOUS, find_segments
from gridlib.actions.base.settings import Settings
from gridlib.actions.data.clips import load_clips
from gridlib.actions.data.features import read_steps
from gridlib.actions.own_data import holdout
from gridlib.actions.own_data.copies import signatures
from gridlib.actions.own_data.events import (
    is_blank,
    joined,
    noting,
    noting_changes,
    one_row_each,
    still_behaviours,
    unfrozen,
)
from gridlib.actions.own_data.labelled import open_ended, read_part, usual_seconds, warn_if_never_idle
from gridlib.actions.own_data.methods import METHODS
from gridlib.actions.own_data.tasks import Task, held_out_ap, held_out_segments, trimmed
from gridlib.actions.own_data.teaching import grown, pseudo_labelled, teach
from gridlib.io.folders import absolute
from gridlib.io.frames import read_stills
from gridlib.io.problems import Problems
from gridlib.io.timeline import Timeline, read_timeline
from gridlib.predictors.marks import mark_timeline, over_stills
from gridlib.predictors.model import Answers, Model, listed, readable
from gridlib.training import seeded
from gridlib.training.progress import progress

MAX_STILLS = 24  # under a timeline
MIN_RATE = 3  # frames a second. With fewer, a movement looks like another, unless it was taught so


@dataclass(repr=False, eq=False)
class Recognizer(Model):
    """Finds actions in video. `train` makes one, and `gridlib.load` opens a saved one.

    `classes` are its behaviours, `threshold` the score that a row must reach, and `tasks` the folders it was taught.
    """

    kind = "recognizer"
    columns = ["video", "start", "end", "label", "score"]  # noqa: RUF012

    method: str
    network: ActionNetwork
    settings: Settings
    classes: list[str]
    every: int  # of this many steps, one is kept
    tasks: list[Task] = field(default_factory=list)
    threshold: float = 0.0
    slow: list[str] = field(default_factory=list)  # behaviours that may outlast a window, and so are found in pieces
    still: list[str] = field(default_factory=list)  # behaviours that were taught on a picture that does not change
    distinct: bool = True  # whether an event gives only its surest row
    least_rate: float = 0.0  # frames a second, of the slowest video that it was taught
    taught: list[np.ndarray] = field(default_factory=list)  # a signature of each video, by which its copies are known

    def predict(self, videos: str | Path, min_score: float | None = None) -> pd.DataFrame:
        """Find the actions in one video, or in a folder of them.

        Gives a row an action: `video`, `start` and `end` in seconds from the first frame, `label`, and `score` from 0
        to 1. isas-crew adds the person's `track`, and their box halfway through, in the video's pixels. `min_score`
        replaces the threshold. `attrs["problems"]` names the files and stretches that were not seen.
        """
        return self.predict_files(videos, min_score)

    def evaluate(self, folder: str | Path, table: str | Path | None = None) -> pd.DataFrame:
        """Score the model on videos that are labelled as for `train`. `attrs["left out"]` has those that it was taught.

        Gives a row for each behaviour and for all: AP over tIoU 0.3 to 0.7, and the errors at the threshold, as shares.
        """
        videos, left_out = holdout.untaught(read_part(folder, table, tested=True), self.tasks, self.taught)
        named = dict(zip(videos.videos["file"], videos.videos["video"]))
        found = self._to_score(self._answers, named, "Stretches that are lost, in which any action counts as missed")
        report = metrics.report(found, videos.segments, named.values(), self.threshold, {"AP": TIOUS})
        report.attrs["left out"] = left_out
        return report

    def update(
        self, folder: str | Path, table: str | Path | None = None, seed: int = 0, steps: int | None = None
    ) -> pd.DataFrame:
        """Learn new conditions or new behaviours, in place. The arguments are those of `train`.

        Gives `AP before` and `AP after` on held-out footage, for each behaviour of each task so far.
        """
        return self._add_task(read_part(folder, table), absolute(folder).name, seed, steps)

    def _add_task(self, videos: io.Videos, name: str, seed: int, steps: int | None) -> pd.DataFrame:
        rates = [read_timeline(file).rate for file in videos.videos["file"]] + [self.least_rate] * bool(self.tasks)
        files, known = {holdout.digest(file): file for file in videos.videos["file"]}, holdout.known_roles(self.tasks)
        new = {digest: file for digest, file in files.items() if known.get(digest, True)}
        marks, scores = signatures(new.values()), self._learn(videos, name, seed, steps)
        self.taught = [*self.taught, *(mark for digest, mark in zip(new, marks) if not self.tasks[-1].roles[digest])]
        self.least_rate = min(rates)
        return scores

    def _learn(self, videos: io.Videos, name: str, seed: int, steps: int | None) -> pd.DataFrame:
        classes = [*self.classes, *(label for label in videos.classes if label not in self.classes)]
        unlisted = [label for label in self.classes if label not in videos.classes]
        io.labels.warn_about_lookalikes(classes)
        warn_if_never_idle(videos)
        clips = load_clips(videos, self.settings.sampling, classes, every=self.every)
        roles = holdout.assign_roles(videos, self.tasks, self.taught, seed)
        with seeded(seed):
            taught, held_out = holdout.split(clips, roles["held"], self.settings.window)
            network = grown(self.network, self.build(self.method, classes, self.settings))
            taught = [pseudo_labelled(self.network, self.classes, unlisted, self.threshold, clip) for clip in taught]
            memory = teach(network, METHODS[self.method][1], taught, self.tasks, self.settings, steps, seed)
        trained_on = set(roles["digest"][[clip.video for clip in taught]])
        task = Task(videos.classes, {key: key not in trained_on for key in roles["digest"]}, memory, held_out, name)
        tasks = trimmed([*self.tasks, task])
        scores = {"AP before": held_out_ap(self.network, self.classes, tasks)} if self.tasks else {}
        scores["AP after"] = held_out_ap(network, classes, tasks)
        self.still = sorted({*self.still, *still_behaviours(clips)})
        self.threshold = metrics.best_threshold(*held_out_segments(network, classes, tasks))
        self.network, self.classes, self.tasks = network, classes, tasks
        steps_each = usual_seconds(videos) * self.settings.sampling.rate / self.every
        self.slow = sorted({*self.slow, *steps_each.index[steps_each > self.settings.window], *open_ended(videos)})
        return pd.DataFrame(scores)

    def answers(self, source: Path, problems: Problems, min_score: float | None) -> Answers:
        """Each video of `source` with its rows."""
        root, files = source if source.is_dir() else source.parent, listed(source, io.video_files, "videos")
        return self._answers({file: file.relative_to(root).as_posix() for file in files}, problems, min_score)

    def _answers(self, named: dict[Path, str], problems: Problems, min_score: float | None) -> Answers:
        least = self.least_score(min_score)

        def find(file: Path) -> tuple[pd.DataFrame, list[str]]:
            if (timeline := read_timeline(file)).rate < min(MIN_RATE, self.least_rate / 2):
                raise io.InputError(
                    f"{file}: has too few frames a second ({timeline.rate:.2g}) for a recognizer that was taught at "
                    f"{self.least_rate:.3g} or more. Record faster, or teach it such videos with `update`"
                )
            return self._find(file, timeline, least)

        for file, (found, lost) in readable(find, {file: file for file in named}, problems, "Videos"):
            if lost:
                problems.add(file, *lost)
            rows = found[found["score"] >= least].assign(video=named[file])
            yield file, rows[self.columns].sort_values("start", ignore_index=True)

    def _find(self, file: Path, timeline: Timeline, min_score: float) -> tuple[pd.DataFrame, list[str]]:
        seconds, rate = timeline.seconds, self.settings.sampling.rate / self.every
        lost, changes = list[str](), list[int]()
        steps = read_steps(file, self.settings.sampling, self.every, lost=lost)
        streams = (step["streams"] for step in progress(steps, file.name, total=round(seconds * rate)))
        noted = noting_changes(noting(streams, is_blank, rate, lost, f"{file}: the picture is blank"), changes)
        found = find_segments(self.network, noted, rate, self.classes, (0, seconds))
        found = joined(unfrozen(found, np.divide(changes, rate), self.still), self.slow, self.threshold)
        return one_row_each(found, min_score or self.threshold) if self.distinct else found, lost

    def mark(self, file: Path, rows: pd.DataFrame) -> Image.Image:
        """The video's timeline, over a still from the middle of each of its surest events."""
        shown = (
            rows.nlargest(MAX_STILLS, "score").assign(middle=(rows["start"] + rows["end"]) / 2).sort_values("middle")
        )
        stills = read_stills(file, shown["middle"])
        return over_stills(mark_timeline(rows, self.classes, read_timeline(file).seconds), shown, stills, self.classes)

    def summary(self) -> tuple[str, pd.DataFrame]:
        """The threshold, and each behaviour's AP on the held-out exemplars. Tasks go by number, as in a saved file."""
        scores = held_out_ap(self.network, self.classes, [replace(task, name="") for task in self.tasks]).to_frame("AP")
        return f"A recognizer ({self.method}) with a threshold of {self.threshold:.2f}. On held-out footage:", scores

    @classmethod
    def build(cls, method: str, classes: list[str], settings: Settings) -> ActionNetwork:
        """The method's untrained network."""
        return METHODS[method][0](len(classes), settings)

    def __post_init__(self) -> None:
        sampling = replace(self.settings.sampling, person_detector=None, imagenet=None)  # a file names none to fetch
        self.settings = replace(self.settings, sampling=sampling)
