"""A pen that paints shaded shapes in its own coordinates, with y pointing down."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from gridlib.scenes.materials import BLACK, TILE, Colour, tile

Point = tuple[float, float] | np.ndarray
Points = Sequence[Point] | np.ndarray

OVERSAMPLE = 2  # Pictures are painted larger and then shrunk, which smooths every edge.
SUBPIXEL_BITS = 4


def oval(x: float, y: float, wide: float, tall: float, start: float = 0, end: float = 360) -> np.ndarray:
    """Points along an ellipse with these radii, clockwise from three o'clock, in degrees."""
    return spokes(start + (end - start) / 31 * np.arange(32)) * (wide, tall) + (x, y)


def spokes(degrees: np.ndarray) -> np.ndarray:
    """Unit vectors at these angles."""
    return np.exp(1j * np.radians(degrees)).view(float).reshape(-1, 2)


def blob(rng: Generator, x: float, y: float, wide: float, tall: float, rough: float, corners: int = 14) -> np.ndarray:
    """An ellipse with a ragged edge."""
    reach = rng.uniform(1 - rough, 1 + rough, (corners, 1))
    return spokes(np.arange(corners) * 360 / corners) * reach * (wide, tall) + (x, y)


def rounded(points: np.ndarray) -> np.ndarray:
    """The outline with its corners cut twice (Chaikin's algorithm)."""
    for _ in range(2):
        following = np.roll(points, -1, axis=0)
        points = np.stack([0.75 * points + 0.25 * following, 0.25 * points + 0.75 * following], 1).reshape(-1, 2)
    return points


def sag(start: Point, end: Point, droop: float) -> np.ndarray:
    """A hanging wire."""
    along = np.arange(13)[:, None] / 12
    return (1 - along) * start + along * end + 4 * along * (1 - along) * (0, droop)


@dataclass(frozen=True)
class Pen:
    """Draws on `image` in coordinates of its own."""

    image: np.ndarray
    matrix: np.ndarray  # 2 x 3, from the pen's coordinates to pixels
    sun: int = 1  # -2 (far left) to 2 (far right)
    wear: float = 0.0  # how much rust shows
    variant: int = 0  # which grain and rust pattern

    @classmethod
    def blank(cls, height: int, width: int, sun: int = 1) -> Pen:
        """A pen on a grey sheet one unit high, for a picture of this size."""
        image = np.full((height * OVERSAMPLE, width * OVERSAMPLE, 3), 128, np.uint8)
        return cls(image, np.eye(2, 3) * len(image), sun)

    def at(self, x: float, y: float, scale: float = 1, turn: float = 0, stretch: float = 1, shear: float = 0) -> Pen:
        """A pen with its origin here, turned clockwise in degrees. A negative stretch mirrors it."""
        cos, sin = scale * math.cos(math.radians(turn)), scale * math.sin(math.radians(turn))
        move = [[cos * stretch - sin * shear, -sin, x], [sin * stretch + cos * shear, cos, y], [0, 0, 1]]
        return Pen(self.image, self.matrix @ move, self.sun if stretch > 0 else -self.sun, self.wear, self.variant)

    def worn(self, wear: float, variant: int = 0) -> Pen:
        """The same pen, with this much rust on what it paints."""
        return replace(self, wear=wear, variant=variant)

    def copy(self) -> Pen:
        """The same pen on a copy of the picture so far."""
        return replace(self, image=self.image.copy())

    @property
    def unit(self) -> float:
        """Pixels to one unit of length."""
        return math.hypot(self.matrix[0, 1], self.matrix[1, 1])

    def fill(self, points: Points, colour: Colour, form: str | None = None) -> None:
        """Fill an outline, either flat or shaded as one of `materials.FORMS`."""
        points = np.asarray(points, float)
        if form is None:
            cv2.fillPoly(self.image, [self._fixed(points)], colour, cv2.LINE_AA, SUBPIXEL_BITS)
            return
        window, mask, corner = self._stencil(points)
        if window.size:
            low = points.min(0)
            placement = self.matrix.copy()
            placement[:, 2] += self.matrix[:, :2] @ low - corner
            placement[:, :2] *= (points.max(0) - low) / (TILE - 1)
            paint = tile(colour, form, self.sun, self.variant + int(abs(low[0] + low[1]) * 37), self.wear)
            cv2.copyTo(
                cv2.warpAffine(paint, placement, mask.shape[::-1], borderMode=cv2.BORDER_REPLICATE), mask, window
            )

    def box(
        self, left: float, top: float, right: float, bottom: float, colour: Colour, form: str | None = None
    ) -> None:
        """Fill a rectangle."""
        self.fill([(left, top), (right, top), (right, bottom), (left, bottom)], colour, form)

    def disc(self, x: float, y: float, radius: float, colour: Colour, form: str | None = None) -> None:
        """Fill a circle."""
        self.fill(oval(x, y, radius, radius), colour, form)

    def drum(self, x: float, top: float, bottom: float, radius: float, colour: Colour, form: str = "tube") -> None:
        """An upright cylinder, seen a little from above."""
        rim = oval(x, 0, radius, radius / 5, 0, 180)
        self.fill(np.vstack([np.add(rim, (0, bottom)), (rim * (1, -1) + (0, top))[::-1]]), colour, form)

    def rod(
        self, start: Point, end: Point, radius: float, colour: Colour, form: str = "tube", taper: float = 1
    ) -> None:
        """A round-ended cylinder between two points."""
        across, down = end[0] - start[0], end[1] - start[1]
        tip = oval(0, math.hypot(across, down), radius * taper, radius * taper, 0, 180)
        along = self.at(start[0], start[1], turn=math.degrees(math.atan2(-across, down)))
        along.fill(np.vstack([oval(0, 0, radius, radius, 180, 360), tip]), colour, form)

    def lines(self, paths: Sequence[Points] | np.ndarray, colour: Colour, width: float) -> None:
        """Stroke several paths of equally many points."""
        fixed = self._fixed(np.asarray(paths, float))
        thickness = max(1, round(width * self.unit))
        edge = cv2.LINE_AA if thickness == 1 else cv2.LINE_8  # Thick smooth lines are slow, and come out too fat.
        cv2.polylines(self.image, list(fixed), False, colour, thickness, edge, SUBPIXEL_BITS)

    def wash(self, points: Points, colour: Colour = BLACK, opacity: float = 0.4, soft: float = 0.05) -> None:
        """Tint an area with a soft edge: shadow, soot, smoke or glare."""
        reach = round(soft * self.unit)
        window, mask, _ = self._stencil(np.asarray(points, float), reach)
        if window.size:
            weight = cv2.blur(mask, (2 * reach + 1, 2 * reach + 1)) * np.float32(opacity / 255)
            tint = cv2.rectangle(np.empty_like(window), (0, 0), mask.shape[::-1], colour, cv2.FILLED)
            window[:] = cv2.blendLinear(tint, window, weight, 1 - weight)

    def _fixed(self, points: np.ndarray) -> np.ndarray:
        """Pixel coordinates in OpenCV's fixed-point form."""
        return ((points @ self.matrix[:, :2].T + self.matrix[:, 2]) * 2**SUBPIXEL_BITS).astype(np.int32)

    def _stencil(self, points: np.ndarray, margin: int = 0) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
        """The part of the picture around an outline, the outline's mask there, and that part's corner."""
        fixed = self._fixed(points)
        x, y, width, height = cv2.boundingRect(fixed >> SUBPIXEL_BITS)
        left, top = max(x - margin, 0), max(y - margin, 0)
        window = self.image[top : max(y + height + margin + 1, 0), left : max(x + width + margin + 1, 0)]
        mask = np.zeros(window.shape[:2], np.uint8)
        if window.size:
            fixed -= (left << SUBPIXEL_BITS, top << SUBPIXEL_BITS)
            cv2.fillPoly(mask, [fixed], (255,), cv2.LINE_8, SUBPIXEL_BITS)
        return window, mask, (left, top)
