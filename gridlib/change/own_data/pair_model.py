"""What `compare` and a trained detector share: from a pair or a folder, through alignment, to a table of boxes."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image

from gridlib import io
from gridlib.change.data.alignment import NO_BOXES, AlignedPair, align
from gridlib.io.boxes import CORNERS
from gridlib.io.folders import absolute
from gridlib.io.problems import Problems, warn_about
from gridlib.metrics.overlaps import inside
from gridlib.predictors.marks import mark_photo
from gridlib.predictors.model import Answers, Model, listed, readable

Jobs = Mapping[Path, tuple[Any, ...]]  # the arguments of `align`, for each inspection photo


class PairModel(Model):
    """A model that compares an inspection photo with its reference. A subclass writes `find`."""

    columns = ["file", "label", "score", *CORNERS]  # noqa: RUF012

    @abstractmethod
    def find(self, pair: AlignedPair, min_score: float) -> pd.DataFrame:
        """`label`, `score` and corners of every box that reaches `min_score`, best first."""

    def align(self, *job: Any) -> AlignedPair:
        """The pair that `find` is given, from the arguments of `alignment.align`."""
        return align(*job)

    def predict(
        self,
        reference: io.ImageSource,
        inspection: io.ImageSource | None = None,
        min_score: float | None = None,
        ignore: ArrayLike = (),
    ) -> pd.DataFrame:
        """Check two photos, a reference and a folder of photos, or a folder of locations alone.

        A photo is a path, a PIL image or an (H, W, 3) array. `min_score`, from 0 to 1, takes the threshold's place.
        `ignore` has the `(xmin, ymin, xmax, ymax)` of each area to pass over, in the inspection photo's pixels.

        Returns a row a box: `label`, `score` and corners in those pixels, and `file` for a folder.
        `attrs["problems"]` lists what was not checked.
        """
        if inspection is None:
            if not isinstance(reference, str | Path) or absolute(reference).is_file():
                raise io.InputError("This needs two photos, the reference first, or a folder of locations")
            return self.predict_files(reference, min_score, None, ignore)
        if isinstance(inspection, str | Path) and absolute(inspection).is_dir():
            return self.predict_files(inspection, min_score, reference, ignore)
        pair = self.align(reference, inspection, _areas(ignore))
        rows = self._rows(pair, min_score)
        rows.attrs["problems"] = pair.problems()
        warn_about("Photos that were checked only in part", rows.attrs["problems"])
        return rows

    def answers(
        self,
        source: Path,
        problems: Problems,
        min_score: float | None,
        reference: io.ImageSource | None = None,
        ignore: ArrayLike = (),
    ) -> Answers:
        """Each photo of `source` with its rows. With no `reference`, `source` is a folder of locations."""
        photos, areas = listed(source, io.image_files, "photos"), _areas(ignore)
        if reference is not None:
            given = absolute(reference) if isinstance(reference, str | Path) else reference.copy()
            if isinstance(given, Path) and given != source and not (photos := [one for one in photos if one != given]):
                raise io.InputError(f"{source}: holds no photo but the reference")
            return self._answers({file: (given, file, areas) for file in photos}, problems, min_score)
        if source.is_file():
            raise io.InputError(f"{source}: this compares two photos; name its --reference, or a folder of locations")
        pairs = io.find_pairs(source, problems)
        jobs = {file: (given, file, areas) for given, file in zip(pairs["reference"], pairs["file"])}
        return self._answers(jobs, problems, min_score)

    def references(self, source: Path, reference: io.ImageSource | None = None, *_: object) -> set[Path]:
        """The files that `answers` compares the photos of `source` with."""
        if reference is None:
            return set(io.find_pairs(source, Problems())["reference"])
        return {absolute(reference)} if isinstance(reference, str | Path) else set()

    def mark(self, file: Path, rows: pd.DataFrame) -> Image.Image:
        """The photo with its rows' boxes drawn on it."""
        return mark_photo(file, rows, self.classes)

    def _answers(self, jobs: Jobs, problems: Problems, min_score: float | None) -> Answers:
        def inspect(job: tuple[Any, ...]) -> tuple[pd.DataFrame, list[str]]:
            pair = self.align(*job)
            return self._rows(pair, min_score), pair.problems()

        for file, (rows, unchecked) in readable(inspect, jobs, problems, "Inspecting"):
            for problem in unchecked:
                problems.add(file, problem)
            rows.insert(0, "file", file)
            yield file, rows

    def _rows(self, pair: AlignedPair, min_score: float | None) -> pd.DataFrame:
        rows = self.find(pair, self.least_score(min_score))
        return rows[(inside(rows[CORNERS].to_numpy(float), pair.ignore) <= 0.9).all(1)].reset_index(drop=True)


def _areas(ignore: ArrayLike) -> np.ndarray:
    """(K, 4), from one box or several."""
    areas = np.array(ignore, float, ndmin=2) if np.size(ignore) else NO_BOXES
    if areas.shape[1:] != (4,) or not (areas[:, :2] < areas[:, 2:]).all():
        raise ValueError(f"ignore takes boxes as (xmin, ymin, xmax, ymax) in pixels, not {ignore!r}")
    return areas
