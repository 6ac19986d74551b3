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
SIGNS = np.float32([np.random.RandomState(seed).permutation(SIDE**2) % 2 * 2 - 1 for seed in range(16)]).T
MARGIN = 3  # rows at each end of a signature, which a cut alters
# A sum of squared differences, as a share of the part's own. Chosen on KTH and ARID: with more, two jumps of one person
# begin to pass for one, and with less, small and coarse copies pass for new.
MAX_MISFIT = 0.2
MIN_MOVEMENT = 1.0  # changes with a smaller mean square are noise


def signature(file: Path) -> np.ndarray:
    """(T, 16): at each step, how much brighter one random half of the picture is than the other, for 16 halves."""
    frames = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for _, frame in io.read_frames(file, RATE, 4 * SIDE, lost=[]))
    sums = [cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA).ravel() @ SIGNS for grey in frames]
    return gaussian_filter1d(sums, SMOOTHING, 0).astype(np.float16)


def signatures(files: Collection[Path]) -> list[np.ndarray]:
    """The same for many videos, on all cores, and from the run store if they are there."""
    return list(in_threads(lambda file: stored(signature, file), files, "Looking for copies"))


def copies(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> np.ndarray:
    """From N and M signatures to booleans (N, M): whether one video shows the other, or a cut from it."""
    return within(first, second) | within(second, first).T


def within(parts: Sequence[np.ndarray], wholes: Sequence[np.ndarray]) -> np.ndarray:
    """(N, M): whether each whole has a stretch that changes as all of each part does, and shows the same place."""
    found, owners = np.zeros((len(parts), len(wholes)), bool), np.repeat(range(len(wholes)), list(map(len, wholes)))
    joined = np.concatenate([SIGNS[:0], *wholes])
    changes = np.diff(joined, axis=0)
    for row, part in enumerate(parts):
        middle = part[MARGIN:-MARGIN].astype(np.float32)
        own = np.diff(middle, axis=0)
        if MARGIN <= len(own) <= len(changes) and (energy := np.square(own).sum()) > MIN_MOVEMENT * own.size:
            starts = np.flatnonzero(cv2.matchTemplate(changes, own, cv2.TM_SQDIFF) < MAX_MISFIT * energy)
            most = MAX_MISFIT * np.square(middle).sum()
            for start in starts[owners[starts] == owners[starts + len(own)]]:
                found[row, owners[start]] |= np.square(joined[start : start + len(middle)] - middle).sum() < most
    return found
