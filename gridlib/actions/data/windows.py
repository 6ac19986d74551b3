"""The third stage: windows cut from clips, with their targets at each position."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gridlib.actions.data.clips import Clip
from gridlib.actions.data.streams import STREAMS
from gridlib.training import upload

STRIDE = 2  # the heads answer once for every two steps
SCALE = 16  # windows are whole multiples of the coarsest scale
CHUNK, CONTEXT = 512, 128  # steps of a long video answered in one pass, and steps seen on either side of them
VALUES_A_PASS = 2**22


class Windows(NamedTuple):
    """A batch of N windows of T steps."""

    streams: Tensor  # (N, T, 10, side, side) as bytes; or stored features (N, T, C, H, W) as floats
    valid: Tensor  # (N, T / 2): False past the video's end
    labels: Tensor  # (N, T / 2): the action at each position, or the number of classes for none
    distances: Tensor  # (N, T / 2, 2): steps back to that action's start, and on to its end
    label: Tensor  # (N,): the class of the window as a whole
    place: Tensor  # (N, 2): the index of its clip, and its first step


def positions(length: int) -> np.ndarray:
    """The times, in steps, that the heads' answers stand for."""
    return np.arange(0, length, STRIDE) + 0.5


def cut(clip: Clip, start: int, length: int, index: int = 0) -> tuple[np.ndarray, ...]:
    """One window, uncopied, in the order of `Windows`. An action that runs over its edge is taught as ending there."""
    seen = clip.streams[start : start + length]
    times, nothing = positions(length), len(clip.classes)
    labels, distances = np.full(len(times), nothing), np.ones((len(times), 2), np.float32)
    for first, last, label in sorted(clip.segments, key=lambda row: row[0] - row[1]):  # of two, the shorter wins
        first, last = np.clip((np.array([first, last]) - clip.origin) * clip.rate - start, 0, len(seen))
        inside = (times > first) & (times < last)
        labels[inside], distances[inside] = label, np.column_stack([times - first, last - times])[inside]
    valid = times < len(seen)
    counts = np.bincount(labels[valid], minlength=nothing + 1)
    label = counts[:nothing].argmax() if counts[:nothing].max() >= valid.sum() / 4 else nothing
    return seen, valid, labels, distances, np.array(label, np.int64), np.array([index, start], np.int64)


def stack(cuts: Sequence[tuple[np.ndarray, ...]], device: torch.device) -> Windows:
    """Windows that `cut` gave, as one batch on the device. Their steps are copied once, and padded past the end."""
    seen, *targets = zip(*cuts)
    dtype, padding = (torch.uint8, 128) if seen[0].dtype == np.uint8 else (torch.float32, 0)
    shape = len(seen), STRIDE * len(targets[0][0]), *seen[0].shape[1:]
    pinned = device.type == "cuda" and torch.cuda.is_initialized()  # until then, `upload` pins a copy
    streams = torch.empty(shape, dtype=dtype, pin_memory=pinned)
    for window, steps in zip(streams.numpy(), seen):
        window[: len(steps)], window[len(steps) :] = steps, padding
    return Windows(upload(streams, device), *(upload(np.stack(part), device) for part in targets))


def windows_a_pass(step: np.ndarray, length: int) -> int:
    """How many windows of such steps are answered at once. One at a time, small ones spend their time in Python."""
    return max(1, VALUES_A_PASS // (length * step.size))


def mirror_half(streams: Tensor) -> None:
    """In place, on bytes. Mirroring a window also reverses its sideways flow."""
    for window, mirrored in zip(streams, (torch.rand(len(streams)) < 0.5).tolist()):
        if mirrored:
            window.copy_(window.flip(-1))
            for name in ("whole flow", "local flow"):
                window[:, STREAMS[name].start].bitwise_not_()


def random_windows(
    clips: Sequence[Clip], count: int, length: int, device: torch.device, mirror: bool = True
) -> Windows:
    """`count` windows of `length` steps, each from a random place in a random clip. `mirror` flips half of them."""
    cuts = []
    for index, place in zip(torch.randint(len(clips), (count,)).tolist(), torch.rand(count).tolist()):
        room = max(0, len(clips[index].steps) - length)
        # Reaching past both ends gives a video's first and last seconds their share of windows.
        start = np.clip(round(place * (room + length / 2) - length / 4), 0, room)
        cuts.append(cut(clips[index], start, length, index))
    windows = stack(cuts, device)
    if mirror and cuts[0][0].dtype == np.uint8:  # features cannot be mirrored
        mirror_half(windows.streams)
    return windows


@dataclass(frozen=True)
class RandomWindows:
    """A batch of windows from `clips` and, if there is a memory, half as many from that."""

    clips: Sequence[Clip]
    length: int
    batch_size: int
    steps_an_epoch: int
    memory: Sequence[Clip] = ()
    mirror: bool = True
    separable = True

    def __len__(self) -> int:
        return self.steps_an_epoch

    def __call__(self, step: int, device: torch.device) -> tuple[Windows, ...]:
        sources = (self.clips, self.batch_size), (self.memory, max(1, self.batch_size // 2))
        draw = partial(random_windows, length=self.length, device=device, mirror=self.mirror)
        return tuple(draw(clips, count) for clips, count in sources if clips)


def sliding_windows(steps: Iterable[np.ndarray], device: torch.device) -> Iterator[tuple[Windows, int, int]]:
    """A video of any length, a chunk at a time: a window, the chunk's first step in it, and the chunk's length."""
    steps, held, lead = iter(steps), list[np.ndarray](), 0
    while len(held := [*held, *islice(steps, lead + CHUNK + CONTEXT - len(held))]) > lead:
        stretch = Clip("", np.stack(held), 1, np.empty((0, 3)), ("",))
        yield stack([cut(stretch, 0, -(-len(held) // SCALE) * SCALE)], device), lead, min(CHUNK, len(held) - lead)
        held, lead = held[lead + CHUNK - CONTEXT :], CONTEXT
