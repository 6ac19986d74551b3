"""Photos sorted into one folder a class."""

from pathlib import Path

import pandas as pd

from gridlib.io.folders import absolute, entries, files_under, name_key
from gridlib.io.images import IMAGE_SUFFIXES, MASK_FOLDERS, check_image
from gridlib.io.labels import split_of, warn_about_lookalikes
from gridlib.io.problems import InputError, Problems, warn_about
from gridlib.io.tables import TABLE_SUFFIXES

# Label files often lie beside photos, and are no photo gone astray.
LABEL_SUFFIXES = TABLE_SUFFIXES | {".xml", ".json", ".txt", ".yaml", ".yml", ".names", ".labels"}


def read_class_folders(folder: str | Path) -> pd.DataFrame:
    """The photos in `folder`, as a table of `file` and `label`: the subfolder that each is in, at any depth.

    If the subfolders are splits, such as `train` and `test`, the classes are the folders in those. Masks are left out.
    All broken photos are named in one InputError.

    >>> from PIL import Image
    >>> for label in ("nest", "rust"):
    ...     Path("sorted", label).mkdir(parents=True)
    ...     Image.new("RGB", (8, 8)).save(f"sorted/{label}/1.jpg")
    >>> list(read_class_folders("sorted")["label"])
    ['nest', 'rust']
    """
    folder, problems = absolute(folder), Problems()
    files = [file for file in files_under(folder, problems=problems) if file.suffix.lower() not in LABEL_SUFFIXES]
    places = {file: file.relative_to(folder).parts[:-1] for file in files if file.suffix.lower() in IMAGE_SUFFIXES}
    places = {photo: parts for photo, parts in places.items() if parts and not _holds_masks(parts)}
    if splits := _splits(list(places.values())):
        places = {photo: parts[1:] for photo, parts in places.items() if parts[0] in splits and parts[1:]}
    labels = {photo: parts[0] for photo, parts in places.items()}
    if not problems and set(map(name_key, labels.values())) <= {"images", "jpegimages"}:
        raise InputError(f"{folder}: no photos in class folders; expected <class name>/<photo>.jpg")

    classes = set(labels.values())
    folders = [entry for split in splits or [""] for entry in entries(folder / split) if entry.is_dir()]
    ignored = [
        file
        for file in files
        if file not in labels and (file.parent != folder or file.suffix.lower() in IMAGE_SUFFIXES)
    ]
    warn_about(
        "Folders taken for splits and read as one set; name one of them to read it alone", splits if splits[1:] else []
    )
    warn_about("Class folders left out because they hold no photo", (one for one in folders if one.name not in classes))
    warn_about("Files left out because they are masks, or not photos in a class folder", ignored)
    warn_about_lookalikes(classes)
    for photo in labels:
        with problems.collect():
            check_image(photo)
    problems.raise_any()
    return pd.DataFrame(labels.items(), columns=["file", "label"])


def _holds_masks(parts: tuple[str, ...]) -> bool:
    """`masks` at the top may be a class: of workers who wear one."""
    names = [name_key(part) for part in parts]
    return not MASK_FOLDERS.isdisjoint(names) or "masks" in names[1 + bool(split_of(names[0])) :]


def _splits(places: list[tuple[str, ...]]) -> list[str]:
    """The top folders that are named as splits and have folders of photos. A lone one among others is a class."""
    splits = sorted({parts[0] for parts in places if parts[1:] and split_of(parts[0])})
    return splits if splits[1:] or all(split_of(parts[0]) for parts in places) else []
