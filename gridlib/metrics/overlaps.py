"""How boxes (K, 4) or segments (K, 2) overlap, each with each. A row has its low corner, and then its high one."""

import numpy as np


def shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(K, L): the area or the time that two have in common.

    >>> shared(np.array([[0, 4]]), np.array([[1, 9], [5, 6]])).tolist()
    [[3, 0]]
    """
    half = first.shape[1] // 2
    sides = np.minimum(first[:, None, half:], second[:, half:]) - np.maximum(first[:, None, :half], second[:, :half])
    return sides.clip(0).prod(2)


def inside(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(K, L): the share of each box that lies in each other.

    >>> inside(np.array([[0, 0, 4, 2]]), np.array([[1, 1, 9, 9], [-1, 0, 4, 2]])).tolist()
    [[0.375, 1.0]]
    """
    return shared(boxes, others) / (boxes[:, 2:] - boxes[:, :2]).prod(1).clip(1e-9)[:, None]
