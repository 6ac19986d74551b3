"""Knowing footage again once it was cut, resized or encoded anew, so that no score is measured on what was taught."""

from collections.abc import Collection, Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from gridlib import io
from gridlib.training import stored
from gridlib.training.parallel import in_threads

# Model files keep signatures, so these four are part of their format. The old generator's numbers never change.
RATE, SMOOTHING, SIDE = 12.5, 2, 16  # frames a second; frames; pixels of a thumbnail
SIGNS = np.random.RandomState(0).choice(np.float32([-1, 1]), (SIDE * SIDE, 16))
MARGIN = 3  # rows at each end of a signature, which a cut alters
# As a share of a signature's own mean square. Most copies of KTH's and ARID's videos lie under half of this, and no
# two different ones under it.
MAX_MISFIT = 0.2
MIN_MOVEMENT = 1.0  # a mean square below this is noise


def signature(file: Path) -> np.ndarray:
    """(T, 16): how fast some sums of the picture's parts change. What stands still, such as the place, drops out."""
    frames = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for _, frame in io.read_frames(file, RATE, 4 * SIDE, lost=[]))
    sums = [cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA).ravel() @ SIGNS for grey in frames]
    return gaussian_filter1d(sums, SMOOTHING, 0, order=1).astype(np.float16)


def signatures(files: Collection[Path]) -> list[np.ndarray]:
    """The same for many videos, on all cores, and from the run store if they are there."""
    return list(in_threads(lambda file: stored(signature, file), files, "Looking for copies"))


def copies(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> np.ndarray:
    """From N and M signatures to booleans (N, M): whether one video shows the other, or a cut from it."""
    return within(first, second) | within(second, first).T


def within(parts: Sequence[np.ndarray], wholes: Sequence[np.ndarray]) -> np.ndarray:
    """(N, M): whether all of each part's signature is found in each whole's."""
    found, owners = np.zeros((len(parts), len(wholes)), bool), np.repeat(range(len(wholes)), list(map(len, wholes)))
    joined = np.concatenate([SIGNS[:0], *wholes])
    for row, part in enumerate(parts):
        middle = part[MARGIN:-MARGIN].astype(np.float32)
        if MARGIN <= len(middle) <= len(joined) and (energy := np.square(middle).sum()) > MIN_MOVEMENT * middle.size:
            starts = np.flatnonzero(cv2.matchTemplate(joined, middle, cv2.TM_SQDIFF) < MAX_MISFIT * energy)
            found[row, owners[starts][owners[starts] == owners[starts + len(middle) - 1]]] = True
    return found
