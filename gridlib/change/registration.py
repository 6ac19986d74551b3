"""Registration: laying the reference over the inspection photo. The paper assumes it and names no method."""

from dataclasses import dataclass

import cv2
import numpy as np

WORKING_SIDE = 320
LEAST_GAIN = 0.01
LEAST_AGREEMENT = 0.2


@dataclass(frozen=True)
class Registration:
    """`matrix` (3, 3) takes inspection pixels to reference pixels. `agreement` is their correlation afterwards."""

    matrix: np.ndarray
    agreement: float

    def apply(self, reference: np.ndarray, inspection: np.ndarray) -> np.ndarray:
        """The reference on the inspection's grid. Where it has no pixels it shows the inspection's: no change."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = inspection.shape[1::-1]
        return cv2.warpAffine(reference, self.matrix[:2], size, inspection.copy(), flags, cv2.BORDER_TRANSPARENT)


def register(reference: np.ndarray, inspection: np.ndarray) -> Registration:
    """Match features, refine on pixels, and keep the result only if it agrees better than leaving the pair alone."""
    (small_reference, shrink_reference), (small_inspection, shrink_inspection) = map(_shrunk, (reference, inspection))
    details = _detail(small_reference), _detail(small_inspection)
    best = _stretch(small_inspection.shape, small_reference.shape)
    best_agreement = agreement(*details, best)
    guesses = [best, *feature_match(small_reference, small_inspection)]
    for candidate in [*guesses[1:], *refine(*details, max(guesses, key=lambda guess: agreement(*details, guess)))]:
        found = agreement(*details, candidate)
        if found > max(best_agreement + LEAST_GAIN, LEAST_AGREEMENT):
            best, best_agreement = candidate, found
    return Registration(np.linalg.inv(shrink_reference) @ best @ shrink_inspection, best_agreement)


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


def refine(reference: np.ndarray, inspection: np.ndarray, guess: np.ndarray) -> list[np.ndarray]:
    """The affine map near `guess` with the highest correlation (ECC); empty if the search diverges."""
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3
    try:
        _, matrix = cv2.findTransformECC(inspection, reference, guess[:2].astype(np.float32), cv2.MOTION_AFFINE, stop)
    except cv2.error:
        return []
    return [np.vstack([matrix, (0, 0, 1)])]


def agreement(reference: np.ndarray, inspection: np.ndarray, matrix: np.ndarray) -> float:
    """The correlation of fine detail. Parts that the reference does not cover count against it."""
    moved = cv2.warpAffine(reference, matrix[:2], inspection.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return float((moved * inspection).sum() / (cv2.norm(moved) * cv2.norm(inspection) + 1e-6))


def _shrunk(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scale = min(1, WORKING_SIDE / max(image.shape[:2]))
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    small = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    return small, _stretch(image.shape, small.shape)


def _stretch(source: tuple[int, ...], target: tuple[int, ...]) -> np.ndarray:
    """The map between pixel centres that resizing makes."""
    across, down = target[1] / source[1], target[0] / source[0]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def _detail(grey: np.ndarray) -> np.ndarray:
    """A band-pass: what is left after light, which varies slowly, and noise are taken out."""
    values = grey.astype(np.float32)
    return cv2.GaussianBlur(values, (0, 0), 1) - cv2.blur(values, (15, 15))
