"""The connected regions of a change map."""

import cv2
import numpy as np

from gridlib.change.own_data.change_map import SLACK

LEVELS = (1, 1.6, 2.5, 4)


class Regions:
    """Those above `level`, with gaps of about `closing` pixels closed. `filled` is each one's share of its box."""

    def __init__(self, changes: np.ndarray, level: float, closing: int = 2):
        mask = (cv2.GaussianBlur(changes, (0, 0), 1) > level).view(np.uint8)
        closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, SLACK, iterations=closing)
        _, labels, sizes, _ = cv2.connectedComponentsWithStats(closed)
        ring = np.where(labels, 0, cv2.dilate(labels.astype(np.float32), SLACK, iterations=6)).astype(np.int32)
        self._parts = [(part > 0, part[part > 0] - 1) for part in (labels, ring)]
        self.boxes = np.column_stack([sizes[1:, :2], sizes[1:, :2] + sizes[1:, 2:4]])
        self.areas, self.filled = sizes[1:, 4], sizes[1:, 4] / sizes[1:, 2:4].prod(1)

    def means(self, values: np.ndarray) -> list[np.ndarray]:
        """Of a map of the same size: in each region, and in a ring around it."""
        count = len(self.boxes)
        return [
            np.bincount(ids, values[own], count) / np.bincount(ids, None, count).clip(1) for own, ids in self._parts
        ]
