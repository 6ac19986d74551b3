"""The grounds of an inspected location, as they look on one day."""

import numpy as np
from numpy.random import Generator

from gridlib.scenes.canvas import Pen, blob
from gridlib.scenes.materials import CONCRETE, GREENS, dim, pick_colour
from gridlib.scenes.yard import LEFT, RIGHT, draw_yard


def scatter_stones(pen: Pen, rng: Generator, horizon: float) -> None:
    """Sharp detail for the near ground, whose texture is soft in a large picture."""
    for colour, width in (((176, 172, 162), 0.004), ((198, 194, 186), 0.007)):
        stones = rng.uniform((0, horizon + 0.25), (1, 1), (130, 2))[:, None] + rng.normal(
            0, (0.003, 0.001), (130, 2, 2)
        )
        pen.lines(np.add(stones, (-0.001 * pen.sun, 0.003)), (84, 82, 76), width)
        pen.lines(stones, colour, width)
    roots = rng.uniform((0, horizon + 0.2), (1, 1), (25, 2)).repeat(6, axis=0)
    tips = roots + rng.normal((0, -0.016), (0.008, 0.004), roots.shape)
    pen.lines(np.stack([roots, tips], 1), GREENS[0], 0.0015)


def draw_grounds(pen: Pen, place: Generator, day: Generator) -> None:
    """All but the equipment. The sky, the bushes and the shadows differ from day to day, and are no defect."""
    horizon = place.uniform(0.26, 0.38)
    draw_yard(pen, place, horizon, clutter=3, day=day)
    scatter_stones(pen, place, horizon)
    path, slab = pen.at(0, place.uniform(0.6, 0.7), turn=place.uniform(-6, 6)), pick_colour(place, [CONCRETE])
    path.box(LEFT, -0.004, RIGHT, 0.056, dim(slab, 0.5))
    for x in np.arange(LEFT, 1.1, 0.13):
        lean = 0.1 * (x - 0.45)
        path.fill([(x, 0), (x + 0.124, 0), (x + 0.137 + lean, 0.05), (x + lean, 0.05)], slab, "stone")
    for x, y in place.uniform((0, 0.5), (1, 1), (5, 2)):
        radius, green = y * day.uniform(0.025, 0.06), pick_colour(day, GREENS)
        pen.wash(blob(day, x - 0.01 * pen.sun, y, 1.4 * radius, 0.4 * radius, 0.2), soft=0.008)
        for offset in (-0.5, 0.5, 0):
            pen.fill(
                blob(day, x + offset * radius, y - 0.6 * radius, 0.8 * radius, 0.7 * radius, 0.3, 36), green, "leaves"
            )
    x, y = day.uniform((0, 0.55), (1, 1))
    pen.wash(blob(day, x, y, day.uniform(0.1, 0.35), 0.08, 0.5), opacity=day.uniform(0.15, 0.45), soft=0.012)


def draw_foreground(pen: Pen, day: Generator) -> None:
    """What falls across the equipment itself: the shadows of a gantry's beams, glare, and wind-blown twigs."""
    slant = day.uniform(-14, 14)
    for y, half in day.uniform((0.5, 0.006), (0.9, 0.022), (2, 2)):
        beam = [(-0.6, -half), (0.6, -half), (0.6, half), (-0.6, half)]
        pen.at(0.5, y, turn=slant).wash(beam, opacity=day.uniform(0.25, 0.55), soft=0.005)
    for x, y in day.uniform((0, 0.25), (1, 0.9), (2, 2)):
        pen.wash(blob(day, x, y, 0.06, 0.06, 0.2), (255, 250, 235), opacity=day.uniform(0.15, 0.5), soft=0.035)
    for side, y, turn in zip((0, 1, *day.integers(2, size=1)), day.uniform(0.2, 0.9, 3), day.uniform(-30, 30, 3)):
        twig, length, green = pen.at(side, y, turn=turn + 180 * side), day.uniform(0.15, 0.5), pick_colour(day, GREENS)
        twig.lines(np.array([[(0, 0), (length, 0)]]), (70, 54, 40), 0.003)
        for number, along in enumerate(np.arange(0.02, length, 0.03)):
            leaf = twig.at(along, 0, turn=(-1) ** number * day.uniform(30, 70))
            leaf.fill(blob(day, 0.016, 0, 0.016, 0.007, 0.1), green, "leaves")
