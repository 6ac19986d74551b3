"""What is kept of a person at each step: how their body and their box move, and how they look. No pixels are."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F

from gridlib.actions.data.motion import optical_flow
from gridlib.actions.own_data.crew.footage import RATE, Frame, crop
from gridlib.actions.own_data.crew.tracks import Boxes, clipped, grown, overlaps, visible
from gridlib.metrics.overlaps import inside
from gridlib.training import inference, upload
from gridlib.training.augment import as_images
from gridlib.training.dinov2 import PATCH, FeatureExtractor

ROWS, COLUMNS, FLOW_SIDE = 8, 5, 64  # the grid over a person, and the side at which their flow is measured
CELLS = ROWS * COLUMNS
# The columns of a step. Speeds are in the person's own size a second, without the camera's motion.
FLOW = slice(0, 2 * CELLS)  # each cell's speed across, then each cell's speed down
CHANGE = slice(2 * CELLS, 3 * CELLS)  # how much each cell's pixels change
SIDES = slice(3 * CELLS, 3 * CELLS + 4)  # the speed of the box's left, top, right and bottom
ASPECT, VISIBLE = 3 * CELLS + 4, 3 * CELLS + 5  # log(width / height); the share of the box that is in the frame
STIR = slice(3 * CELLS + 6, 3 * CELLS + 8)  # the share that moves, of the person's place and of a wider one
SILHOUETTE = slice(STIR.stop, STIR.stop + CELLS)  # from -1 for background to 1 for the person
LOOK = slice(SILHOUETTE.stop, None)  # DINOv2's mean over the silhouette

LOOK_EVERY, LOOKS_A_BATCH = 6, 16  # in steps, while they move
MARGIN = 20  # steps kept before and after a track, since people label an action from its first shadow
MAX_STEPS = 4096  # a longer track is given in pieces, so that memory stays flat


@dataclass(frozen=True, eq=False)
class Track:
    """One person, from the step `first` on. `boxes` (T, 4) are shares of the frame, and `steps` (T, C) as above."""

    number: int
    first: int
    boxes: np.ndarray
    steps: np.ndarray

    @property
    def times(self) -> np.ndarray:
        """Of each step, in seconds."""
        return (self.first + np.arange(len(self.steps))) / RATE

    @property
    def present(self) -> np.ndarray:
        """False in the margins."""
        return self.steps[:, VISIBLE] > 0

    def during(self, start: float, end: float) -> np.ndarray:
        """For each step, whether the person is there and it lies between these seconds."""
        return self.present & (self.times >= start) & (self.times < end)


def described(followed: Iterable[tuple[Frame, Boxes]], extractor: FeatureExtractor) -> Iterator[Track]:
    """Each track of `follow`, as soon as it ends."""
    people: dict[int, Notes] = {}
    past: deque[np.ndarray] = deque(maxlen=MARGIN)  # what moved in the last frames, and was nobody
    for step, (frame, boxes) in enumerate(followed):
        everybody = np.reshape(list(boxes.values()), (-1, 4))
        unowned = frame.moving[(overlaps(frame.moving, everybody) < 0.1).all(1)]
        for number in boxes.keys() - people.keys():
            people[number] = Notes(number, step - len(past), boxes[number], extractor)
            for moving in past:
                people[number].absent(moving, frame)
        for number, notes in list(people.items()):
            if number in boxes:
                notes.present(boxes[number], frame)
            else:
                notes.absent(unowned, frame)
            if notes.gone >= MARGIN and number not in boxes:
                yield people.pop(number).taken()
            elif len(notes.motions) == MAX_STEPS:
                yield notes.taken()
        past.append(unowned)
    yield from (notes.taken() for notes in people.values() if notes.motions)


class Notes:
    """A track while it is being described."""

    def __init__(self, number: int, first: int, box: np.ndarray, extractor: FeatureExtractor):
        self.number, self.first, self.box, self.extractor = number, first, box, extractor
        self.gone, self.since, self.moved = 1, LOOK_EVERY, True  # steps since they were there, and since their look
        self.boxes, self.motions, self.crops = list[np.ndarray](), list[np.ndarray](), list[np.ndarray]()
        self.looks = [np.zeros(CELLS + extractor.width, np.float16)]  # the first is for absence
        self.shown: list[int] = []  # which of the looks each step has

    def present(self, box: np.ndarray, frame: Frame) -> None:
        """One more step."""
        held = frame.repeated and not self.gone and self.motions
        step = self.motions[-1] if held else motion(box, None if self.gone else self.box, frame)
        self.box, self.gone, self.since, self.moved = box, 0, self.since + 1, self.moved or any(step[STIR])
        if self.since >= LOOK_EVERY and self.moved:
            if len(self.crops) == LOOKS_A_BATCH:
                self._look()
            self.crops.append(crop(frame.picture, framing(box), (PATCH * COLUMNS, PATCH * ROWS)))
            self.since, self.moved = 0, False
        self._add(step, len(self.looks) + len(self.crops) - 1, frame)

    def absent(self, moving: np.ndarray, frame: Frame) -> None:
        """One step of margin, with only what stirs where they came or went."""
        self.gone += 1
        self._add(np.concatenate([np.zeros(STIR.start), stir(self.box, moving)]), 0, frame)

    def taken(self) -> Track:
        """The steps so far. Any further ones start a new piece."""
        self._look()
        steps = np.hstack([np.array(self.motions, np.float16), np.array(self.looks)[self.shown]])
        track = Track(self.number, self.first, np.array(self.boxes, np.float32), steps)
        self.first, self.looks = self.first + len(steps), [self.looks[0], self.looks[-1]]
        self.boxes, self.motions, self.shown = [], [], []
        return track

    def _add(self, step: np.ndarray, shown: int, frame: Frame) -> None:
        self.boxes.append(clipped(self.box, frame) / np.tile(frame.size, 2))
        self.motions.append(step)
        self.shown.append(shown)

    def _look(self) -> None:
        if self.crops:
            self.looks += list(looks(np.stack(self.crops), self.extractor))
            self.crops = []


def framing(box: np.ndarray) -> np.ndarray:
    """What the grid covers: the person, with room for their limbs."""
    width, height = box[2:] - box[:2]
    return grown(box, np.array([max(1.3, 0.55 * height / width), max(1.15, 0.4 * width / height)]))


def motion(box: np.ndarray, previous: np.ndarray | None, frame: Frame) -> np.ndarray:
    """A step's columns up to `STIR`. Flow is measured after the box's own shift, which may be too far for it."""
    area, (width, height), drift = framing(box), box[2:] - box[:2], frame.drift(box.reshape(2, 2))
    sides = np.zeros(4) if previous is None else box - previous - drift.ravel()
    shift, camera, square = (sides[:2] + sides[2:]) / 2, drift.mean(0), (FLOW_SIDE, FLOW_SIDE)
    after = crop(frame.grey, area, square)
    ground, before = (crop(frame.before, area - np.tile(back, 2), square) for back in (camera, camera + shift))
    flow = shift - optical_flow(after, before, FLOW_SIDE) * (area[2:] - area[:2])
    change = cv2.blur(cv2.absdiff(after, ground).astype(np.float32), (5, 5))[..., None]
    weighted = np.dstack([flow * change, change]).astype(np.float32)  # where nothing changes, flow is a guess
    cells = cv2.resize(weighted, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA).reshape(CELLS, 3).T
    unit = max(width, height) * frame.seconds
    speeds = cells[:2].ravel() / np.tile(cells[2] + 0.5, 2) / unit
    shape = np.log(width / height), visible(box, frame)
    return np.concatenate([speeds, cells[2] / (after.std() + 8), sides / unit, shape, stir(box, frame.moving)])


def stir(box: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """The columns `STIR`."""
    places = np.tile((box[:2] + box[2:]) / 2, 2) + (box[2:] - box[:2]).max() * np.outer([0.6, 1.5], [-1, -1, 1, 1])
    return np.sqrt(inside(places, moving).sum(1).clip(0, 1))


def looks(crops: np.ndarray, extractor: FeatureExtractor) -> np.ndarray:
    """`SILHOUETTE` and `LOOK` for each crop. The person is what resembles its middle more than its sides."""
    with inference(extractor) as device:
        patches = F.normalize(extractor(as_images(upload(crops, device)))[:, -1, 1:], dim=2)
    grid = patches.unflatten(1, (ROWS, COLUMNS))
    middle, sides = (F.normalize(part.mean((1, 2))) for part in (grid[:, 1:-1, 2:3], grid[:, :, :: COLUMNS - 1]))
    person = (3 * F.layer_norm((patches @ (middle - sides)[..., None])[..., 0], [CELLS])).sigmoid()
    return torch.cat([2 * person - 1, F.normalize((person[..., None] * patches).sum(1))], 1).half().cpu().numpy()
