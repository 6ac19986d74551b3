"""Registration: laying the reference over the inspection photo. The paper assumes it and names no method."""

from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import cv2
import numpy as np

WORKING_SIDE, COARSE_SIDE = 320, 80
POINTS, WINDOW, MAX_DRIFT = 10, (24, 24), 6  # points a side; the other two are pixels
MIN_GAIN, MIN_AGREEMENT, GOOD_AGREEMENT = 0.01, 0.2, 0.5
GAIN_A_MOVE, MAX_GAIN = 1.5, 0.2  # the first is for a move by the photo's whole side
BACKWARDS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


@dataclass(frozen=True)
class Registration:
    """`matrix` (3, 3) takes inspection pixels to reference pixels. `agreement` is their correlation afterwards."""

    matrix: np.ndarray
    agreement: float

    def apply(self, reference: np.ndarray, inspection: np.ndarray) -> np.ndarray:
        """The reference on the inspection's grid. Where it has no pixels it shows the inspection's: no change."""
        size = inspection.shape[1::-1]
        return cv2.warpPerspective(reference, self.matrix, size, inspection.copy(), BACKWARDS, cv2.BORDER_TRANSPARENT)


def register(reference: np.ndarray, inspection: np.ndarray) -> Registration:
    """Returns the `Registration` that lays one (H, W, 3) photo of bytes on another, of any size.

    It guesses, refines on pixels, and keeps the result only if that agrees clearly better than the pair as taken.
    """
    greys = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (reference, inspection)]
    (first, shrink_first), (second, shrink_second) = (shrunk(grey, WORKING_SIDE) for grey in greys)
    details = detail(first), detail(second)
    better = partial(max, key=attrgetter("agreement"))

    def scored(matrix: np.ndarray) -> Registration:
        return Registration(matrix, agreement(*details, matrix))

    def refined(guess: Registration) -> Registration:
        return better(guess, scored(refine(*details, guess.matrix, cv2.MOTION_HOMOGRAPHY)))

    unmoved = scored(stretch(second.shape, first.shape))
    guess = better(unmoved, scored(coarse_match(first, second)))
    followed = (better(guess, scored(matrix)) for matrix in follow_points(*details, guess.matrix))
    best = next((one for one in followed if one.agreement >= GOOD_AGREEMENT), None) or refined(guess)
    if best.agreement < GOOD_AGREEMENT:  # matching features takes longer than all the rest
        for matrix in feature_match(first, second):
            best = better(best, refined(scored(matrix)))
    # A nearly blank pair gains a little from almost any stretch, so a larger move must gain more.
    move = apart(best.matrix, unmoved.matrix, second.shape) / max(first.shape)
    if best.agreement < max(unmoved.agreement + np.clip(GAIN_A_MOVE * move, MIN_GAIN, MAX_GAIN), MIN_AGREEMENT):
        best = unmoved
    return Registration(np.linalg.inv(shrink_first) @ best.matrix @ shrink_second, best.agreement)


def apart(first: np.ndarray, second: np.ndarray, shape: tuple[int, ...]) -> float:
    """How far two maps put the corners of a (height, width) from each other, on average."""
    corners = np.array([[(0, 0), (0, 1), (1, 0), (1, 1)]], float) * shape[::-1]
    gaps = cv2.perspectiveTransform(corners, first) - cv2.perspectiveTransform(corners, second)
    return float(np.linalg.norm(gaps, axis=2).mean())


def coarse_match(reference: np.ndarray, inspection: np.ndarray) -> np.ndarray:
    """Slide the middle of one thumbnail over the other. It works where there are few features, or repeated ones."""
    thumbnail = COARSE_SIDE, COARSE_SIDE
    first, second = (
        detail(cv2.resize(grey, thumbnail, interpolation=cv2.INTER_AREA)) for grey in (reference, inspection)
    )
    margin = COARSE_SIDE // 8
    fits = cv2.matchTemplate(first, second[margin:-margin, margin:-margin], cv2.TM_CCORR_NORMED)
    down, across = np.unravel_index(fits.argmax(), fits.shape)
    shift = np.array([[1, 0, across - margin], [0, 1, down - margin], [0, 0, 1.0]])
    found = refine(first, second, shift, cv2.MOTION_AFFINE)
    return stretch(thumbnail, reference.shape) @ found @ stretch(inspection.shape, thumbnail)


def follow_points(reference: np.ndarray, inspection: np.ndarray, guess: np.ndarray) -> list[np.ndarray]:
    """The map that most of a grid of points agree on, each followed by Lucas and Kanade's method; else empty.

    It is much quicker than `refine`, and as exact if `guess` is already close, so it gives no map that is far from it.
    """
    size = inspection.shape[::-1]
    moved = cv2.warpPerspective(reference, guess, size, flags=BACKWARDS)
    first, second = (cv2.convertScaleAbs(one, alpha=40, beta=128) for one in (inspection, moved))
    points = ((np.mgrid[:POINTS, :POINTS].reshape(2, -1).T + 0.5) / POINTS * size).astype(np.float32)
    found, is_found, _ = cv2.calcOpticalFlowPyrLK(first, second, points, points.copy(), winSize=WINDOW, maxLevel=1)
    if (kept := is_found[:, 0] > 0).sum() < POINTS**2 / 4:
        return []
    matrix, agreed = cv2.findHomography(points[kept], found[kept], cv2.RANSAC, 1, maxIters=100)
    is_sure = matrix is not None and agreed.mean() > 0.5 and apart(matrix, np.eye(3), inspection.shape) < MAX_DRIFT
    return [guess @ matrix] if is_sure else []


def feature_match(reference: np.ndarray, inspection: np.ndarray) -> list[np.ndarray]:
    """The shift, turn and zoom that most SIFT matches agree on, by RANSAC; empty if there is none."""
    sift = cv2.SIFT.create(nfeatures=500)
    (sources, described), (targets, candidates) = (
        sift.detectAndCompute(grey, None) for grey in (inspection, reference)
    )
    if min(len(sources), len(targets)) < 4:
        return []
    nearest = cv2.BFMatcher().knnMatch(described, candidates, k=2)
    clear = [first for first, second in nearest if first.distance < 0.85 * second.distance]
    if len(clear) < 4:
        return []
    points = np.array([(sources[match.queryIdx].pt, targets[match.trainIdx].pt) for match in clear], np.float32)
    matrix, _ = cv2.estimateAffinePartial2D(points[:, 0].copy(), points[:, 1].copy(), ransacReprojThreshold=3)
    return [] if matrix is None else [np.vstack([matrix, (0, 0, 1)])]


def refine(reference: np.ndarray, inspection: np.ndarray, guess: np.ndarray, motion: int) -> np.ndarray:
    """The map near `guess` with the highest correlation (ECC), or `guess` itself if the search diverges."""
    rows = 3 if motion == cv2.MOTION_HOMOGRAPHY else 2
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3
    try:
        _, matrix = cv2.findTransformECC(inspection, reference, guess[:rows].astype(np.float32), motion, stop)
    except cv2.error:
        return guess
    return np.vstack([matrix, np.eye(3)[rows:]])


def agreement(reference: np.ndarray, inspection: np.ndarray, matrix: np.ndarray) -> float:
    """The correlation of fine detail. Parts that the reference does not cover count against it."""
    moved = cv2.warpPerspective(reference, matrix, inspection.shape[::-1], flags=BACKWARDS)
    return float((moved * inspection).sum() / (cv2.norm(moved) * cv2.norm(inspection) + 1e-6))


def shrunk(grey: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The picture at no more than `most` pixels a side, and the (3, 3) map from its old pixels to its new."""
    scale = min(1, most / max(grey.shape))
    small = cv2.resize(grey, [max(1, round(side * scale)) for side in grey.shape[::-1]], interpolation=cv2.INTER_AREA)
    return small, stretch(grey.shape, small.shape)


def stretch(source: tuple[int, ...], target: tuple[int, ...]) -> np.ndarray:
    """The map between pixel centres that resizing makes."""
    across, down = target[1] / source[1], target[0] / source[0]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def band_pass(grey: np.ndarray) -> np.ndarray:
    """Without the light and without the noise."""
    values = grey.astype(np.float32)
    return cv2.GaussianBlur(values, (0, 0), 1) - cv2.blur(values, (15, 15))


def detail(grey: np.ndarray) -> np.ndarray:
    """Local contrast is levelled, so that no one strong edge decides."""
    band = band_pass(grey)
    return band / np.sqrt(cv2.blur(band * band, (21, 21)) + 4)
