"""Weather that can be laid over any footage, drawn or real."""

import math

import cv2
import numpy as np
from numpy.random import default_rng

from gridlib.scenes.materials import Colour, noise

WEATHERS = ("sunny", "cloudy", "rainy")


def lay_weather(frame: np.ndarray, seconds: float, weather: str, seed: int = 0) -> np.ndarray:
    """An RGB uint8 frame as it would look in this weather, this far into a video. One seed serves one video."""
    if weather not in WEATHERS:
        raise ValueError(f"Unknown weather {weather!r}: choose from {', '.join(WEATHERS)}.")
    if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3:
        raise ValueError(f"Expected an RGB uint8 frame of shape (H, W, 3), not {frame.dtype} of shape {frame.shape}.")
    if weather == "sunny":
        return frame.copy()
    return (overcast if weather == "cloudy" else rain)(np.ascontiguousarray(frame), seconds, seed)


def overcast(frame: np.ndarray, seconds: float, seed: int) -> np.ndarray:
    """The frame under drifting cloud, `seconds` into the video."""
    rng = default_rng(seed)
    wind = rng.choice((-1, 1)) * rng.uniform(8, 16)
    clouds = window_on(
        noise(128, 2.0), frame, 56 / len(frame), rng.uniform(0, 128) + wind * seconds, rng.uniform(0, 128)
    )
    flicker = 0.035 * np.sin(2 * np.pi * (rng.uniform((0.2, 1, 3), (0.5, 2, 5)) * seconds + rng.random(3))).sum()
    light = 0.76 + float(flicker) + 0.13 * np.tanh(1.3 * clouds)
    return expose(fade(frame, 0.55, 0.66, (124, 130, 142)), light, seconds, seed, grain=0.025)


def rain(frame: np.ndarray, seconds: float, seed: int) -> np.ndarray:
    """The frame in rain, `seconds` into the video."""
    rng = default_rng(seed)
    height, width = frame.shape[:2]
    misty = fade(cv2.GaussianBlur(frame, (0, 0), height / 200), 0.65, 0.66, (138, 148, 160))

    count = math.ceil(100 * width / height)
    direction = np.array([rng.uniform(-0.35, 0.35), 1])
    nearness = rng.uniform(0.4, 1, (count, 1))
    fall = nearness * seconds * direction
    heads = (rng.random((count, 2)) + 1.7 * fall * (height / width, 1)) % 1 * (width, height)
    streaks = np.stack([heads - 0.07 * height * nearness * direction, heads + 0.07 * height * nearness * direction], 1)
    streaked = cv2.polylines(
        misty.copy(), list(streaks.astype(np.int32)), False, (226, 232, 240), max(1, height // 200)
    )
    wet = cv2.addWeighted(misty, 0.58, streaked, 0.42, 0)

    for x, y, size, speed in rng.random((7, 4)):
        slid = (y + 0.05 * speed * seconds) % 1
        lens_drop(wet, int(x * width), int(slid * height), round(height * (0.025 + 0.04 * size)))
    squall = window_on(noise(128, 2.0), frame, 40 / height, 20 * seconds * math.copysign(1, direction[0]), seed % 128)
    return expose(wet, 0.86 + 0.06 * squall, seconds, seed, grain=0.06)


def lens_drop(frame: np.ndarray, x: int, y: int, radius: int) -> None:
    """A drop on the lens, which shows what is behind it blurred and upside down."""
    left, top = max(x - radius, 0), max(y - radius, 0)
    patch = frame[top : y + radius + 1, left : x + radius + 1]
    inside = cv2.circle(np.zeros(patch.shape[:2], np.uint8), (x - left, y - top), radius, (255,), cv2.FILLED)
    refracted = cv2.blur(cv2.flip(patch, -1), (radius // 2 + 1, radius // 2 + 1))
    cv2.copyTo(cv2.convertScaleAbs(refracted, alpha=1.14), inside, patch)


def fade(frame: np.ndarray, saturation: float, contrast: float, haze: Colour) -> np.ndarray:
    """The frame with less colour and contrast, drawn towards the `haze`."""
    mix = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
    return cv2.transform(frame, np.column_stack([mix, (1 - contrast) * np.array(haze)]))


def window_on(texture: np.ndarray, frame: np.ndarray, zoom: float, x: float, y: float) -> np.ndarray:
    """A frame-sized view of an endlessly repeated texture."""
    view = np.array([[zoom, 0, x % len(texture)], [0, zoom, y % len(texture)]], float)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(texture, view, frame.shape[1::-1], flags=flags, borderMode=cv2.BORDER_WRAP)


def expose(frame: np.ndarray, light: np.ndarray, seconds: float, seed: int, grain: float) -> np.ndarray:
    """The frame under uneven light, with the sensor noise of this instant."""
    x, y = default_rng([seed, abs(round(1000 * seconds))]).integers(256, size=2).tolist()
    gain = cv2.scaleAdd(window_on(noise(256, 0.1), frame, 1, x, y), grain, light)
    return cv2.convertScaleAbs(frame * cv2.cvtColor(gain, cv2.COLOR_GRAY2RGB))
