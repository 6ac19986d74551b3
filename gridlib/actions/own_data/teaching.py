"""Teaching a recognizer one more task: room for new behaviours, labels for the old ones, and replay."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from gridlib.actions.base.continual import FineTune, Joint
from gridlib.actions.base.network import ActionNetwork
from gridlib.actions.base.segments import localize
from gridlib.actions.base.settings import Settings
from gridlib.actions.data.clips import Clip
from gridlib.actions.isas.replay import SelectiveReplay
from gridlib.actions.own_data.exemplars import ExemplarReplay, exemplars
from gridlib.actions.own_data.tasks import MAX_EXEMPLARS, MIN_EXEMPLARS, Task
from gridlib.metrics.overlaps import shared

PASSES, MIN_STEPS, MAX_STEPS = 60, 400, 4000


def grown(old: ActionNetwork, new: ActionNetwork) -> ActionNetwork:
    """`new`, which has room for more classes, with all that `old` knows. Outputs after the classes' move down."""
    weights = new.state_dict()
    for name, known in old.state_dict().items():
        if known.shape == weights[name].shape:
            weights[name] = known
        else:
            tail = 2 if ".locate." in f".{name}" else 1 if "classify" in name else 0  # two distances; no action
            kept = len(known) - tail
            added = weights[name][kept : len(weights[name]) - tail]
            weights[name] = torch.cat([known[:kept].cpu(), added, known[kept:].cpu()])
    new.load_state_dict(weights)
    return new


def pseudo_labelled(
    network: ActionNetwork, known: list[str], unlisted: list[str], min_score: float, clip: Clip
) -> Clip:
    """A table that never names a behaviour does not say that it is absent, so the model labels that one itself.

    A video that the table lists with no action at all is taken at its word.
    """
    if not unlisted or not len(clip.segments):
        return clip
    found = localize(network, [replace(clip, classes=tuple(known))])
    found = found[(found["score"] >= min_score) & found["label"].isin(unlisted)]
    rows = np.column_stack([found[["start", "end"]], found["label"].map(known.index)]).astype(float)
    labelled = shared(rows[:, :2], clip.segments[:, :2]).sum(1)
    free = labelled < (rows[:, 1] - rows[:, 0]) / 4  # else it is the new behaviour, mistaken
    return replace(clip, segments=np.vstack([clip.segments, rows[free]]))


def teach(
    network: ActionNetwork,
    strategy: type[FineTune],
    clips: list[Clip],
    tasks: Sequence[Task],
    settings: Settings,
    steps: int | None,
    seed: int,
) -> list[Clip]:
    """Train on the clips, with the earlier tasks' exemplars for a past. Gives this task's own exemplars."""
    past = [replace(clip, classes=clips[0].classes) for task in tasks for clip in task.memory]
    windows = sum(len(clip.steps) for clip in clips) / settings.window
    steps = steps or int(np.clip(PASSES * windows / settings.batch_size, MIN_STEPS, MAX_STEPS))
    settings = replace(settings, steps_an_epoch=-(-steps // settings.schedule.epochs))
    learner = strategy(settings, len(past) + max(1, round(settings.memory_share * len(clips))))
    taught = clips
    if issubclass(strategy, ExemplarReplay | SelectiveReplay):
        learner.memory = past
    elif issubclass(strategy, Joint):
        repeats = max(1, round(len(past) / max(1, len(tasks)) / len(clips)))  # each task gets about as many windows
        taught = [*past, *clips * repeats]
    elif past:
        learner.remember(network, past)
    learner.learn(network, taught, type(network).__name__, seed)
    count = int(np.clip(settings.memory_share * windows, MIN_EXEMPLARS, MAX_EXEMPLARS))
    return exemplars([clip for clip in clips if clip in learner.memory] or clips, count, settings.window)
