"""Defects-17: real industrial defects from NEU-DET, X-SDD and ELPV, split by class for few-shot learning."""

import hashlib
from pathlib import Path

import pandas as pd

from gridlib.io.annotations import read_annotation
from gridlib.io.images import image_files
from gridlib.io.problems import Problems
from gridlib.io.public.sources import locate

TEST_CLASSES = ("crazing", "inclusion", "pitted_surface", "rolled-in_scale", "scratches")
VALIDATION_CLASSES = ("iron sheet ash", "oxide scale of plate system", "surface scratch")
MAX_PER_CLASS = 200


def defects17() -> pd.DataFrame:
    """Columns `file`, `label` and `split`: 9 base, 3 validation and 5 test classes of at most 200 photos each."""
    problems, rows = Problems(), []
    for part in (_neu_det, _x_sdd, _elpv):
        with problems.collect():
            rows += part()
    problems.raise_any()
    photos = pd.DataFrame(rows, columns=["file", "label"])
    is_copy = photos["file"].map(lambda file: hashlib.sha256(file.read_bytes()).hexdigest()).duplicated()
    photos = photos[~is_copy].sample(frac=1, random_state=0).groupby("label").head(MAX_PER_CLASS).sort_index()
    splits = dict.fromkeys(TEST_CLASSES, "test") | dict.fromkeys(VALIDATION_CLASSES, "validation")
    photos["split"] = [splits.get(label, "base") for label in photos["label"]]
    return photos.sort_values(["split", "label"], kind="stable", ignore_index=True)


def _neu_det() -> list[tuple[Path, str]]:
    folder, rows = locate("neu-det"), []
    for images, annotations in [("IMAGES", "ANNOTATIONS"), ("Validation_Images", "Validation_Annotations")]:
        for photo in image_files(folder / images):
            label = photo.stem.rpartition("_")[0]
            boxed = {shape.label for shape in read_annotation(folder / annotations / f"{photo.stem}.xml").shapes}
            # A test photo that also shows another defect would have two right answers.
            if label not in TEST_CLASSES or boxed <= {label}:
                rows.append((photo, label))
    return rows


def _x_sdd() -> list[tuple[Path, str]]:
    return [(photo, photo.parent.name) for photo in image_files(locate("x-sdd") / "X-SDD" / "datas")]


def _elpv() -> list[tuple[Path, str]]:
    folder = locate("elpv")
    cells = pd.read_csv(folder / "labels.csv", sep=r"\s+", names=["file", "probability", "wafer"])
    states = {0.0: "good", 1.0: "defective"}  # the cells in between are the uncertain ones
    return [
        (folder / file, f"{wafer} {states[probability]}")
        for file, probability, wafer in cells.itertuples(index=False)
        if probability in states
    ]
