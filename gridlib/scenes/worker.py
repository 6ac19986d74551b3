"""An articulated worker, one unit tall, who stands on the origin and faces right."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from gridlib.scenes.canvas import Pen, Point, oval, rounded
from gridlib.scenes.materials import BLACK, BRIGHTS, RED, WHITE, YELLOW, Colour, dim, pick_colour

ARM, LEG, SPINE = 0.175, 0.245, 0.31
OVERALLS = ((48, 76, 140), (226, 116, 36), (96, 116, 140), (52, 104, 112), (150, 140, 108))
SKINS = ((246, 204, 172), (232, 184, 142), (200, 146, 106), (146, 102, 74))
REFLECTOR = (226, 232, 200)


@dataclass(frozen=True)
class Pose:
    """Where the body is. Of each pair the far limb comes first; elbows and knees follow from the hands and feet."""

    hip: Point = (0, -0.5)
    hands: tuple[Point, Point] = ((0.07, -0.47), (-0.03, -0.47))
    feet: tuple[Point, Point] = ((0.06, -0.02), (-0.05, -0.02))
    lean: float = 0  # degrees forward
    nod: float = 0  # degrees down
    gaze: float = 1  # 1 ahead, -1 over the shoulder


@dataclass(frozen=True)
class Outfit:
    """The colours of one worker."""

    top: Colour
    trousers: Colour
    skin: Colour
    hair: Colour
    helmet: Colour | None
    build: float
    overalls: bool = True

    @classmethod
    def random(cls, rng: Generator, helmet: bool = True, overalls: bool = True) -> Outfit:
        """An outfit drawn at random."""
        cloth = pick_colour(rng, OVERALLS)
        return cls(
            top=cloth if overalls else pick_colour(rng, BRIGHTS),
            trousers=dim(cloth, 0.85),
            skin=pick_colour(rng, SKINS),
            hair=pick_colour(rng, [(34, 30, 30), (34, 30, 30), (84, 56, 36), (110, 106, 104)]),
            helmet=pick_colour(rng, [YELLOW, WHITE, RED, (44, 104, 204)]) if helmet else None,
            build=rng.uniform(0.88, 1.2),
            overalls=overalls,
        )


def bend(root: Point, target: Point, bone: float, direction: int) -> tuple[np.ndarray, np.ndarray]:
    """The middle joint and the end of a limb of two equal bones that reaches for the target."""
    reach = np.subtract(target, root)
    distance = max(math.hypot(*reach), 1e-6)
    along, half = reach / distance, min(distance / 2, bone)
    outward = direction * math.sqrt(bone**2 - half**2) * np.array([along[1], -along[0]])
    return root + half * along + outward, root + 2 * half * along


def draw_leg(pen: Pen, hip: Point, foot: Point, outfit: Outfit, light: float) -> None:
    """A leg, bent at the knee to reach `foot`."""
    knee, ankle = bend(hip, foot, LEG, 1)
    cloth = dim(outfit.trousers, light)
    pen.rod(knee, ankle, 0.042 * outfit.build, cloth, "cloth", 0.75)
    pen.rod(hip, knee, 0.056 * outfit.build, cloth, "cloth", 0.76)
    pen.lines([[ankle + np.array([-0.01, 0]), ankle + np.array([0.055, 0.005])]], (38, 34, 32), 0.045)


def draw_arm(pen: Pen, shoulder: Point, hand: Point, outfit: Outfit, light: float) -> None:
    """An arm, bent at the elbow to reach `hand`."""
    elbow, wrist = bend(shoulder, hand, ARM, -1)
    sleeve, skin = dim(outfit.top, light), dim(outfit.skin, light)
    pen.rod(elbow, wrist, 0.03 * outfit.build, sleeve if outfit.overalls else skin, "cloth", 0.75)
    pen.rod(shoulder, elbow, 0.037 * outfit.build, sleeve if outfit.overalls else skin, "cloth", 0.82)
    if not outfit.overalls:
        pen.rod(shoulder, (shoulder + elbow) / 2, 0.04 * outfit.build, sleeve, "cloth")
    pen.disc(wrist[0], wrist[1], 0.027, dim(WHITE, 0.85 * light) if outfit.overalls else skin)


def draw_head(pen: Pen, outfit: Outfit) -> None:
    """A head of unit radius."""
    pen.fill(oval(-0.1, -0.2, 0.98, 1), outfit.hair, "matte")
    face = np.array([(-0.6, -0.1), (-0.1, -0.75), (0.95, -0.75), (1, 0.3), (0.75, 1.25), (-0.5, 0.95)])
    pen.fill(rounded(face), outfit.skin, "matte")
    if pen.unit > 8:  # Features would only be smudges on a distant face.
        pen.lines([[(x, -0.02), (x, 0.04)] for x in (0.15, 0.7)], BLACK, 0.13)
        pen.lines([[(x - 0.14, -0.22), (x + 0.12, -0.24)] for x in (0.15, 0.7)], outfit.hair, 0.07)
        pen.lines([[(0.5, 0.1), (0.56, 0.4)], [(0.22, 0.7), (0.6, 0.7)]], dim(outfit.skin, 0.62), 0.07)
    if outfit.helmet is not None:
        pen.fill(oval(0, -0.38, 1.16, 1.15, 180, 360), outfit.helmet, "ball")
        pen.lines([[(-1.2, -0.36), (1.5, -0.4)]], dim(outfit.helmet, 0.78), 0.18)


def draw_worker(pen: Pen, outfit: Outfit, pose: Pose) -> None:
    """A whole worker, in this pose."""
    pen = pen.worn(0)
    upward = np.array([math.sin(math.radians(pose.lean)), -math.cos(math.radians(pose.lean))])
    shoulder = pose.hip + (SPINE - 0.025) * upward
    chest = 0.088 * outfit.build
    draw_arm(pen, shoulder + np.array([0.6 * chest, 0]), pose.hands[0], outfit, 0.8)
    draw_leg(pen, np.add(pose.hip, (0.025, 0)), pose.feet[0], outfit, 0.8)
    draw_leg(pen, np.add(pose.hip, (-0.025, 0)), pose.feet[1], outfit, 1)
    trunk = pen.at(pose.hip[0], pose.hip[1], turn=pose.lean)
    trunk.lines([[(0.005, -SPINE), (0.01, -SPINE - 0.06)]], dim(outfit.skin, 0.7), 0.05)
    flank = np.array([(0.95, 0.04), (0.9, -0.1), (1.08, -0.25), (0.95, -0.315), (0.2, -0.335)]) * (chest, 1)
    trunk.fill(np.vstack([flank, flank[::-1] * (-1, 1)]), outfit.top, "cloth")
    if outfit.overalls:
        braces = [[(x * chest, -0.32), (x * chest, -0.16)] for x in (-0.3, 0.65)]
        trunk.lines([*braces, [(-0.85 * chest, -0.15), (0.9 * chest, -0.15)]], REFLECTOR, 0.018)
        trunk.lines([[(-0.85 * chest, -0.01), (0.85 * chest, -0.01)]], (48, 40, 34), 0.022)
    draw_head(trunk.at(0.012, -SPINE - 0.1, 0.068, pose.nod, math.copysign(1, pose.gaze)), outfit)
    draw_arm(pen, shoulder - np.array([0.7 * chest, 0]), pose.hands[1], outfit, 1.08)


def portrait(pen: Pen, look: Generator, fault: str, chance: Generator) -> None:
    """A worker from the waist up, as a prop. Faults: bareheaded, casual, fallen."""
    outfit = Outfit.random(look, helmet=fault != "bareheaded", overalls=fault != "casual")
    far, near = look.uniform((0.2, -0.8), (0.32, -0.5)), look.uniform((-0.1, -0.5), (0.12, -0.42))
    pose = Pose(hands=(far, near), lean=look.uniform(-4, 10), nod=look.uniform(-12, 12))
    pen = pen.at(0, 0, stretch=look.choice((-1, 1)))
    if fault == "fallen":
        pen.wash(oval(0, 0.48, 1.1, 0.2), opacity=0.5, soft=0.08)
        sprawl = Pose(hands=(far, chance.uniform((-0.2, -1.1), (0.1, -0.6))), feet=((0.05, -0.12), (-0.04, 0)))
        draw_worker(pen.at(1.05, 0.38, 2.1, chance.uniform(-98, -80)), outfit, sprawl)
    else:
        draw_worker(pen.at(-0.1, 3.85, 4.8), outfit, pose)
