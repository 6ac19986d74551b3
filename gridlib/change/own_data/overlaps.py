"""Choosing among boxes that overlap, in time that grows only with their number."""

from collections import defaultdict
from collections.abc import Callable
from itertools import product

import pandas as pd

from gridlib.io.boxes import CORNERS

CELL = 64  # pixels. A box is compared only with those that touch one of its cells


def distinct(rows: pd.DataFrame, too_much: Callable[[float, float, float], bool]) -> pd.DataFrame:
    """Non-maximum suppression: the rows best first, without those that overlap a better one of the same label.

    `too_much(shared, first, second)` judges an overlap by its area and those of the two boxes.
    """
    rows, kept = rows.sort_values("score", ascending=False, kind="stable"), []
    in_cell: dict[tuple[object, ...], list[list[float]]] = defaultdict(list)
    for number, (label, box) in enumerate(zip(rows["label"], rows[CORNERS].to_numpy().tolist())):
        columns, lines = (range(int(box[axis] // CELL), int(box[axis + 2] // CELL) + 1) for axis in (0, 1))
        cells = [in_cell[place] for place in product([label], columns, lines)]
        if not any(too_much(*_areas(box, other)) for cell in cells for other in cell):
            kept.append(number)
            for cell in cells:
                cell.append(box)
    return rows.iloc[kept]


def is_nested(shared: float, first: float, second: float) -> bool:
    """For `distinct`: whether one box lies mostly in the other."""
    return shared > 0.5 * min(first, second)


def _areas(a: list[float], b: list[float]) -> tuple[float, float, float]:
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared, (a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1])
