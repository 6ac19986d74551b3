"""Paints, and the lit, textured tiles that shapes are filled with."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator, default_rng

Colour = tuple[float, ...]

BLACK, WHITE, RED, YELLOW = (22, 23, 26), (240, 240, 234), (200, 40, 34), (240, 196, 40)
STEEL, RUST, CONCRETE = (166, 172, 178), (128, 62, 26), (178, 174, 164)
PAINTS = ((176, 182, 186), (206, 204, 190), (112, 138, 128), (104, 130, 160), (134, 140, 146), (160, 178, 170))
GLAZES = ((128, 58, 38), (104, 50, 40), (206, 208, 206), (160, 62, 52), (122, 142, 156), (84, 140, 128))
GREENS = ((72, 112, 50), (52, 92, 54), (104, 130, 56), (128, 124, 58))
BRIGHTS = ((214, 52, 44), (44, 104, 204), (240, 196, 40), (236, 236, 236), (52, 160, 96), (232, 120, 36), (52, 52, 60))

TILE = 64
VARIANTS = 6
# Form: how far it curves across and down, its gloss, and its grain.
FORMS = {
    "plate": (0.22, 0.30, 0.00, 0.025),
    "stone": (0.10, 0.15, 0.00, 0.085),
    "tube": (0.97, 0.06, 0.50, 0.030),
    "cloth": (0.92, 0.15, 0.00, 0.060),
    "glaze": (0.92, 0.30, 0.85, 0.015),
    "ball": (0.72, 0.72, 0.65, 0.020),
    "matte": (0.62, 0.62, 0.05, 0.020),
    "beads": (0.90, 0.05, 0.25, 0.220),
    "leaves": (0.55, 0.80, 0.00, 0.300),
}


def pick[Option](rng: Generator, options: Sequence[Option]) -> Option:
    """One of the options, at random."""
    return options[int(rng.integers(len(options)))]


def pick_colour(rng: Generator, colours: Sequence[Colour]) -> Colour:
    """One of the colours, faded or deepened a little, as no two coats of paint are alike."""
    return tuple(np.clip(np.multiply(pick(rng, colours), rng.uniform(0.88, 1.1)) + rng.normal(0, 4, 3), 0, 255))


def dim(colour: Colour, factor: float) -> Colour:
    """The colour, darker for a `factor` below 1 and lighter above."""
    return tuple(min(channel * factor, 255) for channel in colour)


@cache
def noise(size: int, falloff: float, seed: int = 0) -> np.ndarray:
    """Seamless noise of unit variance: a falloff near 0 gives sand, and near 2 gives clouds."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    frequency[0, 0] = np.inf
    field = np.fft.irfft2(np.fft.rfft2(default_rng(seed).normal(size=(size, size))) / frequency**falloff)
    return (field / field.std()).astype(np.float32)


@cache
def surface(form: str, sun: int, variant: int) -> np.ndarray:
    """A tile of diffuse light, highlight and rust, which `tile` mixes linearly into any paint."""
    across, down, gloss, grain = FORMS[form]
    y, x = np.mgrid[-1 : 1 : TILE * 1j, -1 : 1 : TILE * 1j]
    sideways, upward = across * x, down * y
    normal = np.dstack([sideways, upward, np.sqrt(np.clip(1 - sideways**2 - upward**2, 0, 1))])
    light = np.array([0.4 * sun, -0.35 * down**0.5 - 0.25, 0.75])
    light /= np.linalg.norm(light)
    halfway = np.add(light, (0, -0.3 * (down > 0.5) + 0.25, 1))
    diffuse = 0.36 + 0.78 * np.clip(normal @ light, 0, 1)
    diffuse *= 1 + grain * noise(TILE, 0.5, variant) + 0.03 * noise(TILE, 1.8, variant)
    highlight = gloss * np.clip(normal @ halfway / np.linalg.norm(halfway), 0, 1) ** 45
    edges = np.maximum(abs(x), abs(y)) ** 6
    rust = np.clip(0.6 * noise(TILE, 1.3, variant + VARIANTS) + 0.6 * edges + 0.2 * y - 0.3, 0, 1)
    return np.dstack([diffuse, highlight, rust * diffuse]).astype(np.float32)


def tile(colour: Colour, form: str, sun: int, variant: int, wear: float) -> np.ndarray:
    """A texture of this form, painted, lit and rusted."""
    mix = np.array([(paint, 190, wear * (rust - paint)) for paint, rust in zip(colour, RUST)], np.float32)
    return cv2.convertScaleAbs(cv2.transform(surface(form, sun, variant % VARIANTS), mix))


@cache
def ground_texture(variant: int) -> np.ndarray:
    """Seamless gravel with patches of grass."""
    gravel = ((158, 154, 146), (168, 152, 128), (132, 134, 136))[variant % 3]
    stones = cv2.GaussianBlur(noise(512, 0.3, variant), (0, 0), 0.9)[..., None]
    patches = noise(512, 1.6, variant)[..., None]
    grassy = np.clip(1.5 * patches + 2 * stones + (variant - 3.5) * 0.7, 0, 1)
    colour = (1 - grassy) * gravel + grassy * np.array(GREENS[2])
    return np.clip(colour * (1 + 0.36 * stones - 0.04 * patches), 0, 255).astype(np.uint8)
