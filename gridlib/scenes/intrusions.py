"""Pairs for `change.compare`: one place twice, with a nudged camera, other light, and things that were not there."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.random import default_rng

from gridlib.scenes import damage
from gridlib.scenes.camera import develop
from gridlib.scenes.canvas import Pen
from gridlib.scenes.grounds import draw_grounds
from gridlib.scenes.locations import Box, arrange, changed_box, draw_fixtures


def draw_intrusions(seed: int, size: int = 320) -> tuple[np.ndarray, np.ndarray, list[Box]]:
    """A reference, an inspection photo with up to two nests, kites or plastic sheets, and their boxes."""
    rng = default_rng([seed, 99])
    pen = Pen.blank(size, size, 1)
    draw_grounds(pen, rng, rng)
    sheets = [draw_fixtures(pen, arrange(rng), [], 0)]
    for half in rng.permutation(2)[: rng.choice(3, p=(0.2, 0.5, 0.3))]:
        sheets.append(sheets[-1].copy())
        spot = sheets[-1].at(0.5 * half + rng.uniform(0.15, 0.35), rng.uniform(0.15, 0.8), rng.uniform(0.04, 0.1))
        (damage.nest if rng.random() < 0.35 else damage.litter)(spot, rng)
    reference, inspection = (develop(sheet.image, rng, white_balance=0.15) for sheet in (sheets[0], sheets[-1]))
    aim = cv2.getRotationMatrix2D((size / 2, size / 2), rng.uniform(-1.5, 1.5), rng.uniform(0.98, 1.02))
    aim[:, 2] = aim[:, 2] + rng.uniform(-0.025, 0.025, 2) * size
    light = cv2.resize(rng.normal(0.85, 0.15, (3, 3)).clip(0.4), (size, size), interpolation=cv2.INTER_CUBIC)
    reference = cv2.warpAffine(reference, aim, (size, size), borderMode=cv2.BORDER_REPLICATE) * light[..., None]
    boxes = [changed_box(before.image, after.image) for before, after in pairwise(sheets)]
    return reference.clip(0, 255).astype(np.uint8), inspection, boxes
