"""Tiny folders as users lay them out, and one model of each kind trained on them."""

from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np
import pytest
import torch
from PIL import Image

COLOURS = {"red": (220, 30, 30), "blue": (30, 30, 220), "green": (30, 200, 30)}
MOVES = {"across": (1, 0), "down": (0, 1), "aslant": (1, 1)}


class Make:
    @staticmethod
    def yard(seed, height=128, width=160):
        coarse, fine = (
            cv2.resize(
                np.random.default_rng([seed, cell]).random((height // cell, width // cell), np.float32), (width, height)
            )
            for cell in (max(8, width // 40), 3)
        )
        return (50 + 110 * coarse + 40 * fine).astype(np.uint8)[..., None].repeat(3, 2)

    @classmethod
    def classes(cls, folder, counts, seed=0):
        for label, count in counts.items():
            (folder / label).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                photo = (cls.yard(seed + number, 48, 64) * 0.3 + np.array(COLOURS[label]) * 0.7).astype(np.uint8)
                Image.fromarray(photo).save(folder / label / f"{number}.png")
        return folder

    @classmethod
    def locations(cls, folder, count, seed=0):
        random = np.random.default_rng(seed)
        for number in range(count):
            (place := folder / f"bay {number}").mkdir(parents=True)
            Image.fromarray(cls.yard(seed + number)).save(place / "reference.png")
            for name, label in enumerate(["red", "blue", None]):
                photo, (x, y), box = cls.yard(seed + number), random.integers(8, 96, 2), ""
                if label:
                    photo[y : y + 16, x : x + 18] = COLOURS[label]
                    corners = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + 18}</xmax><ymax>{y + 16}</ymax>"
                    box = f"<object><name>{label}</name><bndbox>{corners}</bndbox></object>"
                Image.fromarray(photo).save(place / f"{name}.png")
                (place / f"{name}.xml").write_text(f"<annotation>{box}</annotation>")
        return folder

    @classmethod
    def video(cls, file, moves, seconds=10, seed=0, rate=25):
        """A dark patch that shakes along each (start, end, direction)."""
        file.parent.mkdir(parents=True, exist_ok=True)
        yard = cls.yard(seed, 96, 128)
        with av.open(str(file), "w") as container:
            stream = container.add_stream("libx264", Fraction(rate), {"crf": "12", "preset": "ultrafast"})
            stream.codec_context.width, stream.codec_context.height = 128, 96
            for time in np.arange(round(rate * seconds)) / rate:
                swing = [np.multiply(MOVES[name], 16 * np.sin(6 * (time - a))) for a, b, name in moves if a <= time < b]
                (x, y), frame = (sum(swing, np.array([52, 34]))).astype(int), yard.copy()
                frame[y : y + 28, x : x + 24] = yard[:28, :24] // 3
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            container.mux(stream.encode())
        return file

    @classmethod
    def videos(cls, folder, count, names=("across", "down"), seed=0, unlisted=()):
        random, rows = np.random.default_rng(seed), ["video,start,end,label"]
        for number in range(count):
            starts = np.round(np.array([1, 5.5]) + random.random(2), 1)
            moves = [(start, start + 2.1, name) for start, name in zip(starts, random.permutation(names))]
            cls.video(folder / f"{number}.mp4", moves, seed=seed + number)
            rows += [f"{number}.mp4,{a},{b},{name}" for a, b, name in moves if name not in unlisted]
        (folder / "labels.csv").write_text("\n".join(rows))
        return folder, folder / "labels.csv"

    @staticmethod
    def backbone(folder):
        """A DINOv2 with random weights, small enough to keep in a test."""
        from transformers import Dinov2Config, Dinov2Model

        torch.manual_seed(0)
        config = Dinov2Config(
            hidden_size=8, num_hidden_layers=4, num_attention_heads=1, image_size=28, initializer_range=0.2
        )
        Dinov2Model(config).save_pretrained(folder)
        return folder


@pytest.fixture(scope="session")
def make():
    return Make


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("变电站 données")


@pytest.fixture(scope="session")
def shared_store(root):
    """Fixtures of a whole session start before each test's own settings do."""

    def within(train, *arguments, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GRIDLIB_RUNS", str(root / "store"))
            return train(*arguments, **options)

    return within


@pytest.fixture(scope="session")
def backbone(root):
    return Make.backbone(root / "dino")


@pytest.fixture(scope="session")
def pretrained():
    """The folder of a default pretrained model, by its name. Where it cannot be had, the test is skipped."""
    from gridlib.training.pretrained import ModelUnavailable, model_folder

    def folder(name):
        try:
            model_folder(name)
        except ModelUnavailable:
            pytest.skip(f"needs {name}")
        return name

    return folder


@pytest.fixture(params=["pixels", pytest.param("DINOv2", marks=pytest.mark.slow)])
def compare(request, pretrained):
    from gridlib import change
    from gridlib.training.dinov2 import BACKBONE

    return partial(change.compare, backbone=None if request.param == "pixels" else pretrained(BACKBONE))


@pytest.fixture(scope="session")
def classifier(root, backbone):
    from gridlib import fewshot

    return fewshot.train(Make.classes(root / "photos", {"red": 1, "blue": 4, "green": 60}), backbone=backbone)


@pytest.fixture(scope="session")
def detector(root, shared_store):
    from gridlib import change

    return shared_store(change.train, Make.locations(root / "locations", 10), steps=150)


@pytest.fixture(scope="session")
def recognizer(root, shared_store):
    from gridlib import actions

    return shared_store(actions.train, *Make.videos(root / "videos", 8), "isas-lite", steps=120)
