"""Following each person. The detector looks rarely, where something moves, and matching carries a box between."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from gridlib.actions.own_data.crew.footage import DARK, Frame, crop, denoised
from gridlib.metrics.overlaps import inside

Detector = Callable[[np.ndarray], np.ndarray]  # as `PersonDetector`
Boxes = dict[int, np.ndarray]

LOOK_PIXELS = 288 * 216
SURE, SURE_IF_MOVING = 0.9, 0.6  # the confidence that starts a track
TRUNK_SIDE, REACH = 40, 16  # a person is matched at this size in pixels, and this far around
MIN_LIKENESS = 0.25
# All in steps. The detector looks once in LOOK_EVERY on average, however busy the scene, and may save up a few looks.
LOOK_EVERY, SAVED_LOOKS, CHANCE_EVERY = 15, 12, 3
WHILE_MOVING, WHILE_STILL, IN_DOUBT = 9, 125, 6
LAG = 40  # a step's boxes are final this much later, since a look also corrects the past
MAX_MISSES = 4


@dataclass(eq=False)
class Person:
    """One track. `boxes` has the steps that are not final yet."""

    number: int
    boxes: Boxes
    seen: int  # the step at which the detector last found them
    looked: int  # and at which it last tried
    portrait: np.ndarray  # as they were seen
    alike: int  # the last step at which their box still showed that
    first_seen: int
    misses: int = 0
    streak: int = 0  # looks in a row that found them where they were expected
    moved: int | None = None  # the first step since they were seen at which they moved
    shift: np.ndarray = field(default_factory=lambda: np.zeros(4))  # of their box, in the last step


def follow(frames: Iterable[Frame], detector: Detector) -> Iterator[tuple[Frame, Boxes]]:
    """Each frame, with the corners of each person in it by their number. A box may reach past the frame's edge."""
    tracker = Tracker(detector)
    for frame in frames:
        tracker.advance(frame)
        if len(tracker.frames) > LAG:
            yield tracker.oldest()
    if tracker.frames:
        tracker.search(last=True)
    while tracker.frames:
        yield tracker.oldest()


class Tracker:
    """The last `LAG` frames, and the people in them."""

    def __init__(self, detector: Detector):
        self.detector, self.numbers = detector, count(1)
        self.frames: deque[Frame] = deque()
        self.people: list[Person] = []
        self.step, self.looks, self.surveyed = -1, float(SAVED_LOOKS), -WHILE_STILL
        self.vain: deque[tuple[int, np.ndarray]] = deque(maxlen=32)  # movement that was nobody, such as a tree's

    @property
    def present(self) -> list[Person]:
        """Those who are in the newest frame."""
        return [person for person in self.people if self.step in person.boxes]

    def oldest(self) -> tuple[Frame, Boxes]:
        """Give up the oldest frame, with its boxes."""
        step = self.step + 1 - len(self.frames)
        boxes = {person.number: person.boxes.pop(step) for person in self.people if step in person.boxes}
        self.people = [person for person in self.people if person.boxes]
        return self.frames.popleft(), boxes

    def advance(self, frame: Frame) -> None:
        """Take the next frame."""
        for person in self.present:
            box = person.boxes[self.step]
            if not frame.repeated:
                person.shift = shift_of(box, frame, person.shift)
            if visible(box := box + person.shift * (not frame.repeated), frame) > 0:
                person.boxes[self.step + 1] = box
                if person.moved is None and (inside(frame.moving, grown(box, 1.5)[None]) > 0.3).any():
                    person.moved = self.step + 1
                if likeness(box, frame, person.portrait) > MIN_LIKENESS and person.alike >= self.step - 1:
                    person.alike = self.step + 1
        self.frames.append(frame)
        self.step, self.looks = self.step + 1, min(SAVED_LOOKS, self.looks + 1 / LOOK_EVERY)
        if self.step % CHANCE_EVERY == 0:
            self.search()

    def search(self, last: bool = False) -> None:
        """Spend a look, if one is due: on the whole frame, on a stranger's movement, or on whoever has waited most."""
        frame, present = self.frames[-1], self.present
        known = [grown(person.boxes[self.step], 1.5) for person in present]
        known += [box for step, box in self.vain if self.step - step < WHILE_STILL // 5]
        strange = frame.moving[inside(frame.moving, np.reshape(known, (-1, 4))).max(1, initial=0) < 0.5]
        due = [one for one in present if self.step - one.looked >= (CHANCE_EVERY if last else self._patience(one))]
        waiting = min(due, key=lambda person: person.looked, default=None)
        if self.looks < 1:
            return
        whole = np.array([0, 0, *frame.size])
        # A small movement may be the hand of someone large, so the whole frame has its turn first.
        is_part = len(strange) and not present and (window(strange[0], frame) != whole).any()
        if self.step - self.surveyed >= (WHILE_MOVING if is_part else WHILE_STILL):
            self.look(whole)
        elif len(strange) and not (waiting and self.step - waiting.looked > 2 * WHILE_MOVING):
            self.look(window(strange[0], frame))
            self.vain.append((self.step, grown(strange[0], 1.1)))
        elif waiting and (self.looks >= 2 or len(strange)):  # one look is kept for a newcomer
            self.look(window(waiting.boxes[self.step], frame))
            waiting.looked = self.step

    def _patience(self, person: Person) -> int:
        if person.misses or person.alike < self.step - 1:
            return IN_DOUBT
        return WHILE_MOVING * min(3, 1 + person.streak // 5) if person.moved is not None else 2 * WHILE_STILL

    def look(self, area: np.ndarray) -> None:
        """Run the detector on this part of the newest frame, and bring the tracks there up to date."""
        frame, sides = self.frames[-1], area[2:] - area[:2]
        self.looks -= 1
        if (sides == frame.size).all():
            self.surveyed = self.step
        width, height = (sides * (LOOK_PIXELS / sides.prod()) ** 0.5).clip(32).round().astype(int)
        picture = crop(frame.picture, area, (width, height))
        found = one_each(self.detector(denoised(picture) if frame.middle < DARK else picture))
        inner_edges = area != (0, 0, *frame.size)
        found = found[~((np.abs(found[:, :4] - (0, 0, 1, 1)) < 0.02) & inner_edges).any(1)]  # cut off by the window
        boxes, present = found[:, :4] * np.tile(sides, 2) + np.tile(area[:2], 2), self.present
        expected = np.reshape([clipped(person.boxes[self.step], frame) for person in present], (-1, 4))
        overlap = overlaps(expected, boxes)
        matched = {one: box for one, box in zip(*linear_sum_assignment(-overlap)) if overlap[one, box] > 0.15}
        for index, person in enumerate(present):
            if index in matched:
                self._correct(person, boxes[matched[index]])
            elif inside(expected[index, None], area[None])[0, 0] > 0.95:
                self._miss(person)
        apart = inside(boxes, np.reshape([grown(boxes[one], 1.5) for one in matched.values()], (-1, 4))) < 0.5
        moves = (inside(frame.moving, boxes) > 0.5).any(0) & apart.all(1)
        is_sure = found[:, 4] > np.where(moves, SURE_IF_MOVING, SURE)
        for index in set(np.flatnonzero(is_sure).tolist()) - set(matched.values()):
            self._start(boxes[index])
        self.people = [person for person in self.people if not self._is_glimpse(person)]

    def _is_glimpse(self, person: Person) -> bool:
        """Whether their one sighting was of a part of somebody who was found later, and followed back to there."""
        step = person.seen
        later = (one.boxes[step] for one in self.people if one.first_seen > step and step in one.boxes)
        is_once = person.first_seen == step and step in person.boxes
        return is_once and any(inside(person.boxes[step][None], grown(box, 1.6)[None]) > 0.5 for box in later)

    def _correct(self, person: Person, box: np.ndarray) -> None:
        """The error has grown since they began to move, and is spread over that time."""
        expected, frame = person.boxes[self.step], self.frames[-1]
        error = np.where(at_edge(box, frame) & at_edge(expected, frame), 0, box - expected)  # what is beyond is unseen
        since = max(person.seen, (person.moved or 0) - 1, self.step - LAG)
        for step in range(since + 1, self.step + 1):
            person.boxes[step] = person.boxes[step] + error * (step - since) / (self.step - since)
        person.streak = (person.streak + 1) * (person.alike >= self.step - 1 and not person.misses)
        person.seen = person.looked = person.alike = self.step
        person.portrait, person.misses, person.moved = portrait_of(person.boxes[self.step], frame), 0, None

    def _miss(self, person: Person) -> None:
        person.looked, person.misses = self.step, person.misses + 1
        if person.misses >= (MAX_MISSES if person.alike >= self.step - 1 else 2):
            last = min(person.alike + 1, person.seen + 2 * WHILE_MOVING, self.step - 1)
            person.boxes = {step: box for step, box in person.boxes.items() if step <= last}

    def _start(self, box: np.ndarray) -> None:
        """A newcomer is followed back to where they came in, or to another track, which they then continue."""
        frames, shift, unlike = list(self.frames), np.zeros(4), 0
        person = Person(0, {self.step: box}, self.step, self.step, portrait_of(box, frames[-1]), self.step, self.step)
        is_cut = at_edge(box, frames[-1])[::2].any()
        for step, frame, earlier in zip(count(self.step - 1, -1), frames[::-1], frames[-2::-1]):
            if not frame.repeated:
                box = box + (shift := shift_of(box, frame, shift, backwards=True))
            lost = (one for one in self.people if step in one.boxes and step <= one.alike and one.seen < self.step)
            same = [one for one in lost if overlaps(box[None], one.boxes[step][None]) > 0.5]
            if same:
                kept = {key: value for key, value in same[0].boxes.items() if key <= step}
                person.number, person.first_seen, person.boxes = same[0].number, same[0].first_seen, kept | person.boxes
                self.people.remove(same[0])
            unlike = 0 if likeness(box, earlier, person.portrait) > MIN_LIKENESS else unlike + 1
            came_in = is_cut and not inside(frame.moving, box[None]).any()  # a sliver of someone matches any background
            if same or unlike > 2 or came_in or visible(box, frame) == 0:
                break
            person.boxes[step] = box
        person.number = person.number or next(self.numbers)
        self.people.append(person)


def shift_of(box: np.ndarray, frame: Frame, before: np.ndarray, backwards: bool = False) -> np.ndarray:
    """How a person's box moves into this frame, or back out of it: to where their trunk fits best.

    One who is half outside keeps the shift `before`.
    """
    if visible(box, frame) < 0.6 and before.any():
        return before
    sign, trunk = -1 if backwards else 1, grown(box, np.array([0.9, 0.8]))
    pixel, drift = max(1, (box[2:] - box[:2]).max() / TRUNK_SIDE), sign * frame.drift((box[:2] + box[2:]) / 2)
    sides = ((trunk[2:] - trunk[:2]) / pixel).round().clip(2)
    trunk = np.concatenate([trunk[:2], trunk[:2] + pixel * sides])
    around = trunk + np.tile(drift, 2) + pixel * REACH * np.array([-1, -1, 1, 1])
    first, second = (frame.before, frame.grey)[::sign]
    misfit = cv2.matchTemplate(crop(second, around, sides + 2 * REACH), crop(first, trunk, sides), cv2.TM_SQDIFF)
    offsets = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1][::-1].reshape(2, -1).T
    surprise = np.square(offsets - 0.5 * (before[:2] - drift) / pixel).sum(1) / REACH**2
    misfit = (misfit.ravel() / sides.prod() + 10) * (1 + surprise)  # of equal fits, the likelier
    weights = np.exp(-20 * (misfit / misfit.min() - 1))
    return np.tile(drift + pixel * weights @ offsets / weights.sum(), 2)


def likeness(box: np.ndarray, frame: Frame, portrait: np.ndarray) -> float:
    """The correlation of what the box shows with the `portrait_of` someone."""
    return float((portrait_of(box, frame) * portrait).sum())


def portrait_of(box: np.ndarray, frame: Frame) -> np.ndarray:
    """A thumbnail with no mean and a length of 1, or nearly 0 if the box shows nothing."""
    small = crop(frame.grey, grown(box, 1.2), (6, 10)).astype(float)
    small -= small.mean()
    return small / np.sqrt(np.square(small).sum() + 4 * small.size)


def window(box: np.ndarray, frame: Frame) -> np.ndarray:
    """The part of the frame to look at for this box: all of it, unless a person of that size would be too small."""
    height = np.clip(3 * (box[2:] - box[:2]).max(), max(frame.size.min() / 3, 120), None)
    sides = np.minimum((4 / 3 * height, height), frame.size)
    sides = np.where(sides > 0.7 * frame.size, frame.size, sides)
    corner = ((box[:2] + box[2:] - sides) / 2).clip(0, frame.size - sides)
    return np.concatenate([corner, corner + sides]).round()


def one_each(found: np.ndarray) -> np.ndarray:
    """Of detections (K, 5), surest first, those that neither lie in a surer one nor hold it."""
    shares = inside(found[:, :4], found[:, :4])
    return found[~np.tril(np.maximum(shares, shares.T) > 0.7, -1).any(1)]


def overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(K, L): the shared area over the geometric mean of the two."""
    return np.sqrt(inside(boxes, others) * inside(others, boxes).T)


def visible(box: np.ndarray, frame: Frame) -> float:
    """The share of the box that lies in the frame."""
    return float(inside(box[None], np.array([[0, 0, *frame.size]]))[0, 0])


def clipped(box: np.ndarray, frame: Frame) -> np.ndarray:
    """The part of the box that lies in the frame."""
    return box.clip(0, np.tile(frame.size, 2))


def at_edge(box: np.ndarray, frame: Frame) -> np.ndarray:
    """For each of the four sides, whether it reaches the frame's."""
    return np.concatenate([box[:2] < 0.02 * frame.size, box[2:] > 0.98 * frame.size])


def grown(box: np.ndarray, factor: float | np.ndarray) -> np.ndarray:
    """With the same centre."""
    centre, half = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]) / 2 * factor
    return np.concatenate([centre - half, centre + half])
