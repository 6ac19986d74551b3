"""A video's frames with the light evened out, the camera's own motion measured, and what else moves."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gridlib.actions.data.motion import optical_flow
from gridlib.actions.data.sampling import Sampling
from gridlib.actions.data.streams import frame_pairs

RATE = 12.5  # steps a second
MAX_SIDE, CHANGE_SIDE = 640, 240  # pixels: of a frame, and of the picture in which movement is looked for
MAX_BLACK, MIN_STRETCHED, MIDDLE_GREY, DARK = 16, 16, 0.42, 32
CAMERA_SIDE, CAMERA_POINTS = 128, 16


@dataclass(frozen=True)
class Frame:
    """One step of video. In a video slower than the steps, a `repeated` frame keeps the motion that led to it."""

    picture: np.ndarray  # (H, W, 3)
    before: np.ndarray  # the two grey pictures that motion is measured between
    grey: np.ndarray
    seconds: float  # from the one to the other
    camera: np.ndarray  # (2, 3): where a point of the background in `before` lies in `grey`
    repeated: bool
    middle: float  # the median grey level, before the light was evened out
    range: float  # and how far the brightest level lay from the darkest

    @property
    def size(self) -> np.ndarray:
        """Width and height."""
        return np.array(self.grey.shape[::-1])

    def drift(self, points: np.ndarray) -> np.ndarray:
        """How far the camera alone moves these points (..., 2)."""
        return points @ self.camera[:, :2].T + self.camera[:, 2] - points

    @cached_property
    def moving(self) -> np.ndarray:
        """(K, 4): a box around each patch that changes by more than the camera and the noise explain, largest first."""
        scale = min(1, CHANGE_SIDE / self.size.max())
        size = (self.size * scale).round().clip(1).astype(int).tolist()
        small = (cv2.resize(_halved(grey), size, interpolation=cv2.INTER_AREA) for grey in (self.before, self.grey))
        before, after = (cv2.blur(grey, (3, 3)) for grey in small)
        laid = cv2.warpAffine(
            before, self.camera * (1, 1, scale), after.shape[::-1], after.copy(), borderMode=cv2.BORDER_TRANSPARENT
        )
        near = np.ones((3, 3), np.uint8)  # an edge may be a pixel off
        change = cv2.max(cv2.subtract(after, cv2.dilate(laid, near)), cv2.subtract(cv2.erode(laid, near), after))
        change = cv2.blur(cv2.addWeighted(change, 1, cv2.absdiff(after, laid), 0.3, 0), (5, 5))
        mask = (change > 6 + 4 * np.median(change[::4, ::4])).view(np.uint8)
        patches = cv2.connectedComponentsWithStats(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, near, iterations=4))[2][1:]
        patches = patches[np.argsort(-patches[:, 4])][: (patches[:, 4] >= 30).sum()]
        return np.hstack([patches[:, :2], patches[:, :2] + patches[:, 2:4]]) / scale


def footage(frames: Iterable[tuple[float, np.ndarray]]) -> Iterator[Frame]:
    """From what `io.read_frames` gives at `RATE`."""
    last, light = None, Light()
    evened = ((seconds, light.evened(frame)) for seconds, frame in frames)
    for picture, before, grey, seconds in frame_pairs(evened, Sampling(RATE)):
        repeated = last is not None and last.grey is grey
        camera = last.camera if last and repeated else camera_motion(before, grey)
        yield (last := Frame(picture, before, grey, seconds, camera, repeated, light.middle, light.range))


class Light:
    """Dark footage is stretched to the full range and lifted to a middle grey. The curve follows the light slowly."""

    levels: np.ndarray | None = None

    def evened(self, frame: np.ndarray) -> np.ndarray:
        """The next frame. `middle` and `range` then describe it as it was."""
        every = max(1, len(frame) // 120)
        small = cv2.blur(frame[::every, ::every], (3, 3))[::3, ::3].reshape(-1, 3)
        darkest, middle, white, brightest = np.percentile(small.mean(1), (0, 50, 99, 100))
        now = np.array([*np.percentile(small, 1, 0).clip(0, MAX_BLACK), middle, white])
        self.levels = now if self.levels is None else 0.9 * self.levels + 0.1 * now
        self.middle, self.range = middle, brightest - darkest
        black, (middle, white) = self.levels[:3], self.levels[3:] - self.levels[:3].mean() + 1
        white = max(white, MIN_STRETCHED)
        gamma = np.log(MIDDLE_GREY) / np.log(np.clip(middle / white, MIDDLE_GREY**3, MIDDLE_GREY))
        curve = ((np.arange(256)[:, None] - black + 1).clip(0) / white) ** gamma
        return cv2.LUT(frame, (255 * curve).clip(0, 255).astype(np.uint8)[None])


def denoised(picture: np.ndarray) -> np.ndarray:
    """For the detector, in the dark: colour there is mostly noise, and a lamp leaves the rest with little contrast."""
    grey = cv2.createCLAHE(2, (3, 3)).apply(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
    return cv2.cvtColor(cv2.GaussianBlur(grey, (0, 0), 1), cv2.COLOR_GRAY2RGB)


def camera_motion(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(2, 3): the shift, turn and zoom that most of the picture agrees on."""
    size, every = np.array(before.shape[::-1]), CAMERA_SIDE // CAMERA_POINTS
    flow = (
        optical_flow(_halved(before), _halved(after), CAMERA_SIDE)[every // 2 :: every, every // 2 :: every].reshape(
            -1, 2
        )
        * size
    )
    points = (np.mgrid[:CAMERA_POINTS, :CAMERA_POINTS][::-1].reshape(2, -1).T + 0.5) / CAMERA_POINTS * size
    found, _ = cv2.estimateAffinePartial2D(points, points + flow, method=cv2.LMEDS, maxIters=100)
    return np.eye(2, 3) if found is None else found


def crop(picture: np.ndarray, box: np.ndarray, size: ArrayLike) -> np.ndarray:
    """What a box shows, resized to (width, height). Past the picture's edge, the edge goes on."""
    sides = np.array(size, int)
    fine = sides * int(np.clip(((box[2:] - box[:2]) / sides).max() + 0.5, 1, 4))  # else a large box aliases
    scale = (box[2:] - box[:2]) / fine
    matrix = np.column_stack([np.diag(scale), box[:2] + (scale - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    part = cv2.warpAffine(picture, matrix, fine.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(part, sides.tolist(), interpolation=cv2.INTER_AREA)


def _halved(grey: np.ndarray) -> np.ndarray:
    """If it is large. Shrinking by two is many times quicker than by an odd ratio."""
    is_large = max(grey.shape) >= 2 * CHANGE_SIDE and min(grey.shape) > 1
    return cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) if is_large else grey
