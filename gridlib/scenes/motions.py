"""How the worker moves. A motion maps its progress (0 to 1) and its beat (in cycles) to a pose and a pole."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from gridlib.scenes.worker import Pose

CONDUCTOR = 1.62  # above the ground, in body heights
LADDER = 0.2  # ahead of a worker who is about to climb it
RUNG = 0.14


@dataclass(frozen=True)
class Pole:
    """A telescopic insulating pole in the near hand."""

    length: float = 0
    tilt: float = 25  # degrees forward of upright


Stance = tuple[Pose, Pole]


def ease(value: float, start: float, end: float) -> float:
    """Rises smoothly from 0 to 1 between start and end."""
    part = min(max((value - start) / (end - start), 0), 1)
    return part * part * (3 - 2 * part)


def wave(beat: float) -> float:
    """A sine with one period a beat."""
    return math.sin(2 * math.pi * beat)


def blend[Part: (Pose, Pole)](first: Part, second: Part, weight: float) -> Part:
    """The pose or pole that lies `weight` of the way from `first` to `second`."""
    mixed: dict[str, Any] = {
        field.name: (1 - weight) * np.array(getattr(first, field.name)) + weight * np.array(getattr(second, field.name))
        for field in fields(first)
    }
    return replace(first, **mixed)


def both_hands_on(pole: Pole, x: float, y: float) -> tuple[tuple[float, float], tuple[float, float]]:
    """Where two hands grip the pole, the lower one at (x, y)."""
    tilt = math.radians(pole.tilt)
    return (x + 0.17 * math.sin(tilt), y - 0.17 * math.cos(tilt)), (x, y)


def stand(progress: float, beat: float) -> Stance:
    """Standing, with a slight sway."""
    return Pose(hip=(0.012 * wave(beat / 3), -0.495), lean=2 * wave(beat / 4)), Pole()


def look_about(progress: float, beat: float) -> Stance:
    """One hand shades the eyes."""
    turn = wave(beat / 2)
    return Pose(hands=((0.06, -0.47), (0.12, -0.9)), lean=-3 + 4 * turn, nod=-15, gaze=turn + 0.3), Pole()


def walk(progress: float, beat: float) -> Stance:
    """Walking with empty hands."""
    stride, lift = 0.15 * wave(beat), 0.06 * wave(beat + 0.25)
    feet = ((stride, -0.02 - max(lift, 0)), (-stride, -0.02 - max(-lift, 0)))
    hands = ((0.06 - 0.8 * stride, -0.48), (0.8 * stride - 0.02, -0.48))
    return Pose(hip=(0, -0.5 + 0.16 * abs(stride)), hands=hands, feet=feet, lean=5), Pole()


def carry(progress: float, beat: float) -> Stance:
    """Walking with the pole."""
    pose, _ = walk(progress, beat)
    return replace(pose, hands=(pose.hands[0], (0.13, -0.58))), Pole(0.7, 20 + 5 * wave(beat))


def hold(progress: float, beat: float) -> Stance:
    """Standing with the pole."""
    pose, _ = stand(progress, beat)
    return replace(pose, hands=(pose.hands[0], (0.16, -0.56))), Pole(0.75, 12 + 6 * wave(beat / 3))


def climb(progress: float, beat: float) -> Stance:
    """Up the ladder hand over hand, and down again."""
    height = 0.58 * (ease(progress, 0, 0.55) - ease(progress, 0.55, 1))

    def grip(phase: float) -> float:
        """A limb rests on its rung while the body rises, then moves up two."""
        steps, part = divmod(height / (2 * RUNG) + phase, 1)
        return 2 * RUNG * (steps + ease(part, 0.5, 1) - phase)

    hands = ((LADDER + 0.03, -1.02 - grip(0)), (LADDER - 0.05, -1.02 - grip(0.5)))
    feet = ((LADDER - 0.03, -0.16 - grip(0.5)), (LADDER - 0.08, -0.16 - grip(0)))
    return Pose(hip=(0.01, -0.52 - height), hands=hands, feet=feet, lean=10, nod=-15), Pole()


def verify(progress: float, beat: float) -> Stance:
    """Stand well back, and touch the detector to the conductor again and again."""
    away = (1 - wave(0.8 * beat)) / 2
    pole = Pole(1.02, 26 + 24 * away)
    hands = both_hands_on(pole, 0.1, -0.7 + 0.1 * away)
    feet = ((0.14, -0.02), (-0.13, -0.02))
    return Pose(hip=(0, -0.48), hands=hands, feet=feet, lean=-5 + 10 * away, nod=-25), pole


def ground(progress: float, beat: float) -> Stance:
    """Crouch to clamp the lead to earth, then hoist the hook onto the conductor and screw it tight."""
    feet, fiddle = ((0.14, -0.02), (-0.1, -0.02)), 0.04 * wave(1.6 * beat)
    low, high = Pole(0.65, 55), Pole(0.82, 10)
    crouched = Pose(hip=(-0.08, -0.25), hands=((0.3 + fiddle, -0.14), (0.14, -0.3)), feet=feet, lean=48, nod=10)
    reaching = Pose(hip=(0.02, -0.49), hands=both_hands_on(high, 0.15, -0.82 + fiddle), feet=feet, lean=-6, nod=-30)
    risen = ease(progress, 0.34, 0.58)
    return blend(crouched, reaching, risen), blend(low, high, risen)


Motion = Callable[[float, float], Stance]
ACTION_MOTIONS: dict[str, Motion] = {"climbing": climb, "voltage verification": verify, "grounding rod": ground}
ACTIONS = tuple(ACTION_MOTIONS)
