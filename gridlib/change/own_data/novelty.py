"""How unlike two aligned photos are to DINOv2, patch by patch. Leaves that moved still look like leaves."""

from typing import NamedTuple

import cv2
import numpy as np
import torch

from gridlib.training import inference, upload
from gridlib.training.augment import as_images
from gridlib.training.dinov2 import PATCH, FeatureExtractor


class Novelty(NamedTuple):
    """On a grid of patches: each one's `distance` (H, W), and both photos' `features` (2, H, W, width).

    `usual` is the distance of a patch that has not changed, which grows with noise and with a change of light.
    """

    distance: np.ndarray
    features: np.ndarray
    usual: float = 0.0


def novelty(extractor: FeatureExtractor, photos: np.ndarray, covered: np.ndarray, patches: int) -> Novelty:
    """For photos (2, H, W, 3), cut into about so many patches.

    A patch's distance is to the nearest of the nine at its place in the other photo, whichever way round is further.
    """
    sides = np.array(photos.shape[2:0:-1])
    columns, rows = (sides * (patches / sides.prod()) ** 0.5).round().clip(1, patches).astype(int).tolist()
    shown = np.where(covered[..., None], photos, 128)  # the reference's edge would be a seam in only one of them
    small = [cv2.resize(photo, (PATCH * columns, PATCH * rows), interpolation=cv2.INTER_AREA) for photo in shown]
    with inference(extractor) as device:
        features = extractor.middle_patches(as_images(upload(np.stack(small), device))).cpu()
    places = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).float()
    alike = (features[0] @ features[1].T).masked_fill(torch.cdist(places, places, torch.inf) > 1, -1)
    distance = (1 - torch.minimum(alike.amax(0), alike.amax(1))).view(rows, columns).numpy()
    share = cv2.resize(covered.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
    usual = float(np.quantile(distance[share >= share.max() / 2], 0.3))
    return Novelty(distance, features.view(2, rows, columns, -1).numpy(), usual)
