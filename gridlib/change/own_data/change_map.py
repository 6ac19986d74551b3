"""The part of the difference between two aligned photos that light, noise and a pixel of slack cannot explain."""

import cv2
import numpy as np

from gridlib.change.data.registration import detail

USUAL_SIDE = 400  # the sizes in pixels here suit a picture of about this side
LARGE = 0.1  # the share of a photo from which a change would pass for light or noise
HIDDEN = np.float32(5)  # the least that the change map says of such an area
SLACK = np.ones((3, 3), np.uint8)
# For brightness and the two colour ratios. Shadows are common, so brightness counts less.
WEIGHTS, MIN_NOISE = np.array([0.8, 1, 1]), np.array([0.025, 0.022, 0.022])


def opponent(photo: np.ndarray) -> np.ndarray:
    """Log brightness and two log colour ratios. A change of light adds to the first, and hardly moves the others."""
    logs = cv2.LUT(cv2.GaussianBlur(photo, (0, 0), 0.8), np.log(np.arange(256, dtype=np.float32) + 50))
    return cv2.transform(logs, np.array([[1 / 3, 1 / 3, 1 / 3], [0.7, 0, -0.7], [-0.4, 0.8, -0.4]]))


def relit(before: np.ndarray, after: np.ndarray, covered: np.ndarray, unchanged: np.ndarray) -> np.ndarray:
    """`before` in the other's light: a gain a channel, and an offset that gets ever finer. Misfits get no say."""
    height, width = before.shape[:2]
    step = max(1, min(max(height, width), USUAL_SIDE) // 80)
    size = max(1, width // step), max(1, height // step)
    first, second, known = (cv2.resize(one, size, interpolation=cv2.INTER_AREA) for one in (before, after, covered))
    share = cv2.resize(unchanged.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    measured = share >= share.max() / 2
    gain, offset = np.ones(3, np.float32), np.median((second - first)[measured], axis=0) + np.zeros_like(first)
    for reach in (16, 8, 8, 4, 4, 4):
        left = second - gain * first - offset
        misfit = np.square(left).sum(2)
        trust = known / (1 + misfit / (6 * np.median(misfit[measured]) + 1e-4)) ** 2
        local, weight, mean = (cv2.GaussianBlur(one, (0, 0), reach) for one in (left * trust[..., None], trust, first))
        shift, contrast = local / (weight[..., None] + 0.1), first - mean
        slope, spread = (np.tensordot(trust, contrast * one) for one in (left - shift, contrast))
        steeper = (gain + slope / (spread + 1e-3 * trust.size)).clip(0.5, 2) - gain
        gain, offset = gain + steeper, offset + shift - steeper * mean
    return gain * before + cv2.resize(offset, (width, height))


def beyond(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How far each value lies outside what the other picture has within a pixel of it."""
    return np.maximum(first - cv2.dilate(second, SLACK), cv2.erode(second, SLACK) - first).clip(0)


def hidden(reference: np.ndarray, inspection: np.ndarray) -> np.ndarray:
    """(H, W): 1 in any large area that shows something else in the two photos, such as a sheet over the view.

    Its detail disagrees, which a change of light does not cause. It also has another colour, or is blank in one photo.
    """
    small = [cv2.resize(photo, (160, 160), interpolation=cv2.INTER_AREA) for photo in (reference, inspection)]
    details = [detail(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)) for photo in small]
    first, shared, second = (cv2.blur(details[i] * details[j], (9, 9)) for i, j in ((0, 0), (0, 1), (1, 1)))
    alike, unlike = shared > 0.3 * (first + second) + 0.05, shared < 0.15 * (first + second) - 0.05
    found = np.zeros_like(alike)
    if alike.any():
        difference = opponent(small[1]) - opponent(small[0])
        recoloured = np.linalg.norm(difference - np.median(difference[alike], axis=0), axis=2) > 0.15
        blank = np.minimum(first, second) < 0.05 * np.maximum(first, second)
        _, areas = cv2.connectedComponents(((recoloured | blank) & ~alike).view(np.uint8))
        size, disagreeing = np.bincount(areas.ravel()), np.bincount(areas.ravel(), unlike.ravel())
        found = ((size > LARGE * areas.size) & (disagreeing > 0.3 * size))[areas] & (areas > 0)
    return cv2.resize(found.view(np.uint8), inspection.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def change_map(reference: np.ndarray, inspection: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """(H, W), in units of the pair's own noise; 0 where the reference is not `covered`, and next to there."""
    inside = cv2.erode(covered, SLACK, iterations=2, borderValue=(0,)).astype(np.float32)
    blocked = hidden(reference, inspection)
    # Light and noise are measured on the whole photo, unless much of it cannot be compared.
    usable = covered > cv2.dilate(blocked, SLACK, iterations=4)
    unchanged = usable if usable.mean() < 1 - LARGE else np.ones_like(usable)
    if not unchanged[::3, ::3].any():
        return HIDDEN * blocked * inside
    after = opponent(inspection)
    before = relit(opponent(reference), after, inside * usable, unchanged)
    left = np.maximum(beyond(after, before), beyond(before, after))
    usual, rare = np.quantile(left[::3, ::3][unchanged[::3, ::3]], (0.7, 0.93), axis=0)
    noise = MIN_NOISE + np.minimum(rare, 8 * usual + 0.01)  # a change must not count as noise
    changes = np.sqrt(np.square(left) @ np.square(WEIGHTS / noise).astype(np.float32))
    return np.maximum(changes, HIDDEN * blocked) * inside
