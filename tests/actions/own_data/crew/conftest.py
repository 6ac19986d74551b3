"""A drawn crew. Their suits are red, so that a few lines can stand in for the person detector."""

import cv2
import numpy as np
import pytest
import torch
from torch import nn
from users_folders import Make

from gridlib import actions
from gridlib.actions.own_data.crew import recognizer
from gridlib.scenes.videos import save_mp4

WIDTH, HEIGHT, RATE = 256, 144, 12.5


class RedSuits(nn.Module):
    looks = 0

    def __init__(self, checkpoint=None):
        super().__init__()

    @classmethod
    def pretrained(cls, source):
        return cls()

    def state_dict(self, *_, **__):
        return {"nothing": torch.zeros(1)}

    def forward(self, picture):
        self.looks += 1
        red = cv2.blur((picture[..., 0].astype(int) - picture[..., 2] > 40).astype(np.float32), (3, 3)) > 0.5
        found = cv2.connectedComponentsWithStats(red.view(np.uint8))[2][1:]
        found = found[found[:, 4] > 60]
        corners = np.hstack([found[:, :2], found[:, :2] + found[:, 2:4]]) / (picture.shape[1::-1] * 2)
        return np.column_stack([corners, np.ones(len(found))])


class Crew:
    detector = RedSuits

    @staticmethod
    def box(x, acts, time):
        """Someone who stands at `x`, and does each (start, end, behaviour)."""
        width, height, y = 20, 52, 120
        for start, end, name in acts:
            swing = np.sin(2 * np.pi * (time - start) / (end - start) * round(1.5 * (end - start)))
            if start <= time < end:
                x, y = x + 12 * swing * (name == "pace"), y - 14 * abs(swing) * (name == "jump")
                width, height = (52, 20) if name == "lie" else (width, height)
        return np.round([x - width / 2, y - height, x + width / 2, y]).astype(int)

    @classmethod
    def frames(cls, people, seconds, seed=0, sway=0):
        """`people` maps each one's place to their acts."""
        yard, suit = Make.yard(seed, HEIGHT, WIDTH), Make.yard(99, 64, 64) * np.array([1.1, 0.2, 0.2])
        for time in np.arange(round(seconds * RATE)) / RATE:
            frame = yard.copy()
            for x, acts in people.items():
                left, top, right, bottom = cls.box(x, acts, time)
                frame[top:bottom, left:right] = suit[: bottom - top, : right - left]
            shift = np.column_stack([np.eye(2), sway * np.sin(6 * time + np.arange(2))])
            yield time, cv2.warpAffine(frame, shift, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)

    @classmethod
    def video(cls, file, people, seconds=8, seed=0, sway=0):
        file.parent.mkdir(parents=True, exist_ok=True)
        save_mp4(file, (frame for _, frame in cls.frames(people, seconds, seed, sway)))
        return file

    @classmethod
    def videos(cls, folder, count, names=("jump", "pace"), seed=0):
        """Two people in each, who act in turn. The table does not say who does what."""
        random, rows = np.random.default_rng(seed), ["video,start,end,label,subject"]
        for number in range(count):
            starts = (np.array([0.8, 4.6]) + random.random(2)).round(1)
            acts = [(start, start + 2, name) for start, name in zip(starts, random.permutation(names))]
            places = random.permutation([70, 180]).tolist()
            cls.video(folder / f"{number}.mp4", {x: [act] for x, act in zip(places, acts)}, seed=seed + number)
            rows += [f"{number}.mp4,{a},{b},{name},Secret worker {number // 2}" for a, b, name in acts]
        (folder / "labels.csv").write_text("\n".join(rows))
        return folder, folder / "labels.csv"


@pytest.fixture(scope="session")
def crew():
    return Crew


@pytest.fixture
def red_suits(monkeypatch):
    monkeypatch.setattr(recognizer, "PersonDetector", RedSuits)


@pytest.fixture(scope="session")
def taught(root, shared_store, backbone):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recognizer, "PersonDetector", RedSuits)
        return shared_store(actions.train, *Crew.videos(root / "Secret yard", 6), steps=100, backbone=backbone)
