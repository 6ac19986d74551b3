"""Labelled photo pairs and videos, each as two plain tables."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gridlib.io.labels import IGNORE


@dataclass(frozen=True, eq=False)
class Pairs:
    """Inspection photos with their references. A photo with no row in `boxes` is free of defects.

    Corners are in pixels of the upright inspection photo. A `difficult` box is neither taught nor scored. One labelled
    `__ignore__` is always difficult, and is no class.
    """

    photos: pd.DataFrame  # location, reference, file, and split in a public set
    boxes: pd.DataFrame  # file, label, xmin, ymin, xmax, ymax, difficult

    @property
    def classes(self) -> list[str]:
        """The labels of the boxes, sorted."""
        return sorted(set(self.boxes["label"]) - {IGNORE})

    def where(self, **columns: Any) -> Pairs:
        """The photos whose columns equal the given values, or are among them, with their boxes."""
        photos = _select(self.photos, columns)
        return Pairs(photos, _select(self.boxes, {"file": photos["file"]}))


@dataclass(frozen=True, eq=False)
class Videos:
    """Videos with the actions in them, in seconds from the first frame. One with no row in `segments` shows none."""

    videos: pd.DataFrame  # video, file, seconds, and any of subject, scenario, split
    segments: pd.DataFrame  # video, start, end, label

    @property
    def classes(self) -> list[str]:
        """The labels of the segments, sorted."""
        return sorted(set(self.segments["label"]))

    def where(self, **columns: Any) -> Videos:
        """The videos whose columns equal the given values, or are among them, with their segments."""
        videos = _select(self.videos, columns)
        return Videos(videos, _select(self.segments, {"video": videos["video"]}))


def _select(table: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    for column, wanted in columns.items():
        if column not in table:
            raise ValueError(f"no column {column!r} to select by; there are {', '.join(table.columns)}")
        table = table[table[column].isin(list(wanted) if pd.api.types.is_list_like(wanted) else [wanted])]
    return table.reset_index(drop=True)
