"""Small equipment: meter, insulator and breather.

Every prop fills about the square from -1 to 1. It takes its make from `look` and the details of its fault from
`chance`, so that the same piece of equipment can be drawn both intact and damaged.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from gridlib.scenes import damage
from gridlib.scenes.canvas import Pen, blob, oval, rounded, sag, spokes
from gridlib.scenes.materials import BLACK, GLAZES, PAINTS, RED, STEEL, WHITE, Colour, dim, pick, pick_colour

Prop = Callable[[Pen, Generator, str, Generator], None]


def meter(pen: Pen, look: Generator, fault: str, chance: Generator) -> None:
    """Faults: blurred, reading, broken, flooded."""
    case = pick_colour(look, [*PAINTS, STEEL, (58, 60, 66), (176, 146, 80)])
    face = pick_colour(look, [WHITE, (232, 224, 196), (214, 224, 230)])
    reading = look.uniform(190, 280)
    pen.drum(0, 0.7, 1.05, 0.17, (178, 150, 84))
    pen.disc(look.uniform(-0.14, 0.14), -0.05, 0.88, dim(case, 0.62), "matte")
    pen.disc(0, 0, 0.88, case, "ball")
    pen = pen.worn(0)
    pen.disc(0, 0, 0.76, dim(case, 0.35))
    pen.disc(-0.012 * pen.sun, 0.015, 0.72, face, "plate")
    pen.lines([oval(0, 0, 0.5, 0.5, 180, 290)], (60, 150, 84), 0.08)
    pen.lines([oval(0, 0, 0.5, 0.5, 335, 405)], RED, 0.08)
    for count, inner, width in ((41, 0.61, 0.008), (9, 0.54, 0.028)):
        ticks = spokes(np.linspace(135, 405, count))
        pen.lines(np.stack([inner * ticks, 0.67 * ticks], 1), BLACK, width)
    pen.box(-0.16, 0.36, 0.16, 0.45, (96, 98, 104))
    needle = pen.at(0, 0, turn=chance.uniform(355, 420) if fault == "reading" else reading)
    needle.fill([(-0.2, -0.06), (0.66, -0.018), (0.66, 0.018), (-0.2, 0.06)], BLACK)
    pen.disc(0, 0, 0.09, (70, 70, 74), "ball")
    pen.at(0, 0, turn=25 * pen.sun).wash(oval(0, 0, 0.7, 0.7, 205, 335), WHITE, 0.3, 0.04)
    if fault == "blurred":
        film = pick_colour(chance, [(196, 198, 196), (170, 158, 130), (150, 156, 150)])
        pen.wash(oval(0, 0, 0.72, 0.72), film, chance.uniform(0.72, 0.9), 0.03)
        for x, y in chance.uniform(-0.25, 0.25, (2, 2)):
            pen.wash(blob(chance, x, y, 0.35, 0.3, 0.3), dim(film, chance.uniform(0.7, 1.15)), 0.6, 0.08)
    elif fault == "broken":
        damage.shatter(pen.at(0, 0, 0.74), chance)
    elif fault == "flooded":
        level = chance.uniform(-20, 15)
        water = oval(0, 0, 0.73, 0.73, level, 180 - level)
        pen.wash(water, pick_colour(chance, [(124, 84, 30), (70, 100, 84)]), 0.8, 0.01)
        pen.lines([water[[0, -1]]], (60, 48, 30), 0.03)


def sheds(pen: Pen, glaze: Colour, count: int, radius: float, snapped: range = range(0), side: int = 1) -> None:
    """A stack of porcelain skirts between metal caps. The snapped ones have lost that side."""
    pitch = 1.5 / count
    skirt = np.vstack([oval(0, 0, radius, radius / 5, 0, 180), [(-0.14, -0.7 * pitch), (0.14, -0.7 * pitch)]])
    pen.drum(0, 0.75, 1, 0.23, STEEL)
    porcelain = pen.worn(0)
    porcelain.drum(0, -0.8, 0.78, 0.16, dim(glaze, 0.55))
    for index in range(count):
        shed = porcelain.at(0, 0.68 - index * pitch)
        outline = skirt
        if index in snapped:
            stump = 0.03 + 0.07 * (index % 2) + 0.04 * np.sin(3 * np.arange(len(skirt)))
            outline = np.column_stack([side * np.minimum(side * skirt[:, 0], stump), skirt[:, 1]])
        shed.fill(outline + np.array([0, 0.035]), dim(glaze, 0.35))
        shed.fill(outline, glaze, "glaze")
        if index in snapped:
            scar = np.array([(0, -0.7), (0.17, -0.6), (0.13, -0.2), (0.2, 0.2), (0.02, 0.4), (-0.07, 0), (0.02, -0.3)])
            shed.fill(scar * (side, pitch), (240, 230, 208), "stone")
    pen.drum(0, -0.98, 0.72 - count * pitch, 0.17, STEEL)


def insulator(pen: Pen, look: Generator, fault: str, chance: Generator, span: float = 3) -> None:
    """A post insulator on its crossarm, under a conductor. Faults: broken, burnt, leaning, nest, litter."""
    glaze, count, radius = pick_colour(look, GLAZES), int(look.integers(5, 8)), look.uniform(0.42, 0.56)
    side = pick(chance, (-1, 1))
    pen.box(-1.05, 0.98, 1.05, 1.16, pick_colour(look, PAINTS), "plate")
    pen.lines([[(-1.05, 1.17), (1.05, 1.17)]], (60, 62, 66), 0.03)
    tilt = side * chance.uniform(22, 38) if fault == "leaning" else 0
    post = pen.at(0, 1, turn=tilt).at(0, -1)
    first = int(chance.integers(count - 2))
    sheds(post, glaze, count, radius, range(first, first + 3) if fault == "broken" else range(0), side)
    top = (1.95 * np.sin(np.radians(tilt)), 1 - 1.95 * np.cos(np.radians(tilt)))
    wires = [sag(top, (end, look.uniform(-1.2, -0.7)), 0.12) for end in (-span, span)]
    pen.lines(wires, (74, 76, 82), 0.04)
    if fault == "burnt":
        soot = blob(chance, side * 0.12, chance.uniform(-0.2, 0.2), 0.27, 0.68, 0.35)
        pen.wash(rounded(soot), (14, 12, 12), 0.93, 0.06)
        pen.lines([np.column_stack([chance.normal(side * 0.12, 0.07, 8), np.linspace(-0.55, 0.6, 8)])], STEEL, 0.02)
    elif fault == "nest":
        damage.nest(pen.at(side * chance.uniform(0.2, 0.55), 0.62, chance.uniform(0.62, 0.82)), chance)
    elif fault == "litter":
        damage.litter(pen.at(side * chance.uniform(0.5, 0.8), -0.9, chance.uniform(0.65, 0.85)), chance)


def breather(pen: Pen, look: Generator, fault: str, chance: Generator) -> None:
    """A glass cartridge of silica gel, which dries a transformer's air. Faults: discoloured, broken."""
    metal, radius = pick_colour(look, PAINTS), look.uniform(0.42, 0.56)
    gel = pick_colour(look, [(44, 76, 190), (36, 56, 136), (226, 136, 36), (56, 112, 186)])
    glass = pen.worn(0)
    pen.drum(0, 0.75, 1.02, 0.6 * radius, (170, 136, 60), "glaze")
    pen.drum(0, 0.62, 0.76, radius + 0.12, metal)
    glass.drum(0, -0.7, 0.6, radius, (150, 168, 172), "glaze")
    glass.drum(0, chance.uniform(0.1, 0.35) if fault == "broken" else -0.52, 0.6, radius - 0.03, gel, "beads")
    if fault == "discoloured":
        spent = pick_colour(chance, [(232, 150, 176), (226, 190, 200), (204, 128, 170)])
        glass.drum(0, chance.uniform(-0.55, -0.2), 0.6, radius - 0.03, spent, "beads")
    glare = 0.18 * radius * pen.sun
    glass.wash(
        [(glare - 0.06, -0.6), (glare + 0.06, -0.6), (glare + 0.06, 0.64), (glare - 0.06, 0.64)], WHITE, 0.4, 0.03
    )
    if fault == "broken":
        damage.shatter(glass.at(0, -0.08, 0.68, stretch=radius / 0.62), chance)
    pen.lines([[(x, -0.7), (x, 0.66)] for x in (-radius - 0.06, radius + 0.06)], dim(metal, 0.6), 0.045)
    pen.drum(0, -0.8, -0.66, radius + 0.12, metal)
    pen.fill(oval(0, -0.8, radius + 0.12, (radius + 0.12) / 5), dim(metal, 1.1), "plate")
    pen.drum(0, -1.05, -0.8, 0.13, metal)
