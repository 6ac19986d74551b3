"""Untrimmed videos of a worker in a yard, with the actions and weathers of the ISAS paper."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.random import Generator, default_rng

from gridlib.scenes.camera import shrink
from gridlib.scenes.canvas import Pen, oval, sag
from gridlib.scenes.materials import (
    BLACK,
    CONCRETE,
    GLAZES,
    PAINTS,
    RED,
    STEEL,
    WHITE,
    YELLOW,
    Colour,
    dim,
    pick,
    pick_colour,
)
from gridlib.scenes.motions import CONDUCTOR, LADDER, RUNG, Pole, ground, verify
from gridlib.scenes.plant import block, bushing, ground_shadow
from gridlib.scenes.shifts import FRAME_RATE, Stretch, plan_shift
from gridlib.scenes.weather import WEATHERS, lay_weather
from gridlib.scenes.worker import Outfit, Pose, draw_worker
from gridlib.scenes.yard import draw_yard

# Strong colours only: khaki or grey overalls vanish against gravel in the rain.
OVERALLS = ((30, 52, 130), (240, 104, 20), (20, 84, 96), (186, 36, 32), (28, 92, 190), (36, 40, 62))


def draw_bays(pen: Pen, rng: Generator, bays: list[float]) -> None:
    """Like ladders under one conductor, so that where the worker stands does not tell what comes next."""
    steel, glaze, top = dim(pick_colour(rng, PAINTS), 0.9), pick_colour(rng, GLAZES), 0.28 - CONDUCTOR
    for x in bays:
        bay = pen.at(x, -0.03)
        ground_shadow(bay, 0.16, 0, 0.15)
        block(bay, 0.15, -0.05, 0.01, 0.05, CONCRETE, "stone")
        bay.lines([[(-0.08, y), (0.08, y)] for y in np.arange(-RUNG, top, -RUNG)], dim(steel, 0.7), 0.018)
        for rail in (-0.085, 0.085):
            bay.drum(rail, top, -0.05, 0.014, steel)
        bay.box(-0.14, top, 0.14, top + 0.05, steel, "plate")
        bushing(bay.at(0, top, 0.26, stretch=1.6), glaze)
    ends = [bays[0] - 2, *bays, bays[-1] + 2]
    pen.lines([sag((a, -CONDUCTOR), (b, -CONDUCTOR), 0.03) for a, b in pairwise(ends)], (58, 60, 66), 0.016)


def draw_pole(pen: Pen, pose: Pose, pole: Pole, stretch: Stretch, frame: int, colour: Colour) -> None:
    """The pole in the worker's hands, if there is one."""
    if pole.length < 0.1:
        return
    hand = np.asarray(pose.hands[1])
    shaft = pen.at(hand[0], hand[1], turn=pole.tilt)
    shaft.rod((0, 0.2 * pole.length), (0, -pole.length), 0.016, colour)
    head = shaft.at(0, -pole.length)
    if stretch.motion is verify:
        head.rod((0, 0), (0, 0.08), 0.036, RED if frame % 6 < 3 else WHITE)
    elif stretch.motion is ground:
        head.lines([oval(0.04, 0, 0.045, 0.06, 160, 380)], STEEL, 0.024)
        tip = hand + pole.length * np.array([np.sin(np.radians(pole.tilt)), -np.cos(np.radians(pole.tilt))])
        pen.lines([sag(tip, (0.42, -0.02), 0.12)], (168, 96, 48), 0.018)


def film(seed: int, worker: int, weather: str, frames: int, size: int) -> tuple[list[Stretch], Iterator[np.ndarray]]:
    """The plan of one video, and its frames."""
    person, rng = default_rng([seed, worker]), default_rng([seed, worker, 1 + WEATHERS.index(weather)])
    cloth = pick_colour(person, OVERALLS)
    outfit = replace(Outfit.random(person), top=cloth, trousers=dim(cloth, 0.8))
    tempo = person.uniform(0.85, 1.2) * rng.uniform(0.92, 1.08)
    stature = person.uniform(0.39, 0.44) * rng.uniform(0.96, 1.04)
    bays: list[float] = list(rng.uniform(0.74, 0.86) * np.arange(-1, 2) + rng.uniform(-0.15, 0.15))
    plan = plan_shift(rng, frames, bays, LADDER)

    sheet = Pen.blank(size, 2 * round(size * 2 / 3), pick(rng, (-2, -1, 1, 2)))
    draw_yard(sheet, rng, rng.uniform(0.45, 0.62), clutter=4)
    # A soft, pale distance sets the worker off.
    cv2.convertScaleAbs(cv2.GaussianBlur(sheet.image, (0, 0), size / 130), sheet.image, 0.92, 26)
    stage = sheet.at(2 / 3, rng.uniform(0.82, 0.94), stature)
    draw_bays(stage, rng, bays)
    pole_colour, weather_seed = pick_colour(rng, [YELLOW, (236, 120, 36), RED]), int(rng.integers(2**32))

    def shoot(stretch: Stretch, frame: int) -> np.ndarray:
        pose, pole = stretch.stance(frame, tempo)
        pen = stage.copy().at(stretch.place(frame), 0, stretch=stretch.facing)
        pen.wash(oval(-0.08 * pen.sun, 0.01, 0.24, 0.04), BLACK, 0.45, 0.02)
        draw_worker(pen, outfit, pose)
        draw_pole(pen, pose, pole, stretch, frame, pole_colour)
        return lay_weather(shrink(pen.image), frame / FRAME_RATE, weather, weather_seed)

    return plan, (shoot(stretch, frame) for stretch in plan for frame in stretch.frames if frame < frames)


def save_mp4(path: Path, frames: Iterable[np.ndarray]) -> None:
    """Write RGB frames as H.264, with the same bytes every time."""
    # Threads and the macroblock tree would both let the bytes vary from run to run.
    options = {"crf": "19", "preset": "veryfast", "x264-params": "threads=1:mbtree=0:keyint=25"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", Fraction(FRAME_RATE), options)
        for index, frame in enumerate(frames):
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def write_videos(folder: Path, workers: int, seconds: float = 40, size: int = 120, seed: int = 0) -> None:
    """Write one MP4 for each worker in each weather, and `labels.csv`. From 12 seconds on, each holds an action."""
    if size % 2:
        raise ValueError(f"H.264 needs an even height, not {size}.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    rows: list[tuple[str | float, ...]] = [("video", "start", "end", "label", "subject", "scenario")]
    for worker in range(workers):
        for weather in WEATHERS:
            subject = f"worker{worker:02d}"
            name = f"{subject}_{weather}.mp4"
            plan, frames = film(seed, worker, weather, round(seconds * FRAME_RATE), size)
            save_mp4(Path(folder, name), frames)
            rows += [
                (name, part.frames.start / FRAME_RATE, part.frames.stop / FRAME_RATE, part.label, subject, weather)
                for part in plan
                if part.label
            ]
    with Path(folder, "labels.csv").open("w", newline="", encoding="utf-8") as table:
        csv.writer(table, lineterminator="\n").writerows(rows)
