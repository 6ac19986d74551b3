"""Photos sorted into one folder a class."""

from pathlib import Path

import pandas as pd

from gridlib.io.folders import entries, files_under
from gridlib.io.images import IMAGE_SUFFIXES, check_image
from gridlib.io.problems import InputError, Problems, warn_about

# Label files often lie beside photos, and are no photo gone astray.
LABEL_SUFFIXES = {".xml", ".json", ".txt", ".csv"}


def read_class_folders(folder: str | Path) -> pd.DataFrame:
    """Columns `file` and `label`, the label being the name of the subfolder that a photo is in, at any depth."""
    rows, empty, ignored = [], [], []
    for entry in entries(folder):
        if not entry.is_dir():
            ignored += [entry] if entry.suffix.lower() in IMAGE_SUFFIXES else []
            continue
        files = files_under(entry)
        photos = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
        ignored += [file for file in files if file.suffix.lower() not in IMAGE_SUFFIXES | LABEL_SUFFIXES]
        rows += [(photo, entry.name) for photo in photos]
        empty += [] if photos else [entry]
    if not rows:
        raise InputError(f"{folder}: no photos in class folders; expected <class name>/<photo>.jpg")

    problems = Problems()
    for photo, _ in rows:
        with problems.collect():
            check_image(photo)
    problems.raise_any()
    warn_about("Class folders left out because they hold no photo", empty)
    warn_about("Files left out because they are not photos in a class folder", ignored)
    return pd.DataFrame(rows, columns=["file", "label"])
