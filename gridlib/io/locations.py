"""Folders of reference and inspection photos, paired by name and never by sort order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from gridlib.io.annotations import ANNOTATION_SUFFIXES
from gridlib.io.boxes import read_all_boxes
from gridlib.io.datasets import Pairs
from gridlib.io.folders import absolute, files_under, name_key
from gridlib.io.images import check_image, image_files
from gridlib.io.problems import InputError, Problems, warn_about

LAYOUTS = "<location>/reference.jpg beside its photos; 0001_normal.jpg beside 0001_1.jpg; or A/x.jpg and B/x.jpg"
REFERENCE_ENDINGS = ("_normal", "_reference")
LABEL_FOLDERS = ("annotations", "labels", "label")


def read_locations(folder: str | Path) -> Pairs:
    """The labelled pairs in `folder`. A photo's labels are the VOC XML or LabelMe JSON file with its stem."""
    folder, problems = absolute(folder), Problems()
    photos = _pair_up(folder, problems)
    annotation_files = _annotation_files(folder, list(photos["file"]), problems)
    is_labelled = photos["file"].isin(list(annotation_files))
    for photo in dict.fromkeys([*photos["reference"][is_labelled], *annotation_files]):
        with problems.collect():
            check_image(photo)
    with problems.collect():
        boxes = read_all_boxes(annotation_files)
    problems.raise_any()
    if not annotation_files:
        raise InputError(f"{folder}: no photo has labels; {photos['file'][0].name} needs an .xml or .json of that name")
    warn_about(
        "Photos left out as unlabelled (a defect-free one needs an XML with no objects)", photos["file"][~is_labelled]
    )
    return Pairs(photos[is_labelled].reset_index(drop=True), boxes)


def find_pairs(folder: str | Path, problems: Problems | None = None) -> pd.DataFrame:
    """Columns `location`, `reference` and `file` for every inspection photo in `folder`, labelled or not.

    A photo that cannot be paired is an error or, if `problems` is given, joins them.
    """
    found = Problems() if problems is None else problems
    photos = _pair_up(absolute(folder), found)
    if problems is None:
        found.raise_any()
    return photos


def _pair_up(folder: Path, problems: Problems) -> pd.DataFrame:
    files = image_files(folder)
    by_stem = _by_stem(files)
    rows, masks, strays = [], [], []
    for photo in files:
        place, references = _find_references(photo, by_stem)
        if len(references) > 1:
            problems.append(f"{references[0].parent}: {_names(references)} could each be the reference; keep one")
        elif references and references != [photo]:
            location = place.relative_to(folder).as_posix() if folder in place.parents else place.name
            rows.append((location, references[0], photo))
        elif name_key(photo.parent.name) in LABEL_FOLDERS:
            masks.append(photo)
        elif not _is_reference(photo):
            strays.append(photo)
    if not rows and not problems:
        raise InputError(f"{folder}: no pairs of photos; expected {LAYOUTS}")
    problems.extend(f"{photo}: has no reference; expected {LAYOUTS}" for photo in strays)
    if not problems:
        paired = {photo for row in rows for photo in row[1:]}
        unused = (photo for photo in files if _is_reference(photo) and photo not in paired)
        warn_about("References left out because they have no inspection photo", unused)
        warn_about("Pictures in a label folder left out: masks are not read", masks)
    return pd.DataFrame(rows, columns=["location", "reference", "file"])


def _find_references(photo: Path, by_stem: dict[str, list[Path]]) -> tuple[Path, list[Path]]:
    for place, reference in _layouts(photo):
        if found := by_stem.get(name_key(reference)):
            return place, found
    return photo.parent, []


def _layouts(photo: Path) -> Iterator[tuple[Path, Path]]:
    """Where each layout would have this photo's location, and its reference (without suffix)."""
    yield photo.parent, photo.with_name("reference")
    prefix = photo.stem
    while prefix:  # the longest first: bay_1_2.jpg goes with bay_1_normal.jpg rather than bay_normal.jpg
        for ending in REFERENCE_ENDINGS:
            yield photo.parent / prefix, photo.parent / f"{prefix}{ending}"
        prefix = prefix.rpartition("_")[0]
    if name_key(photo.parent.name) == "b":
        yield photo.parent.parent / photo.stem, photo.parent.parent / "A" / photo.stem


def _is_reference(photo: Path) -> bool:
    stem = name_key(photo.stem)
    return stem == "reference" or stem.endswith(REFERENCE_ENDINGS) or name_key(photo.parent.name) == "a"


def _annotation_files(folder: Path, photos: list[Path], problems: Problems) -> dict[Path, Path]:
    """Each photo's labels: beside it, or else in a label folder inside or beside its own."""
    files = files_under(folder, ANNOTATION_SUFFIXES)
    by_stem = _by_stem(files)
    found, owners = {}, defaultdict(list)
    for photo in photos:
        places = [photo.parent, *(parent / name for parent in photo.parents[:2] for name in LABEL_FOLDERS)]
        if labels := next((by_stem[key] for place in places if (key := name_key(place / photo.stem)) in by_stem), None):
            found[photo] = labels[0]
            for file in labels:
                owners[file].append(photo.relative_to(folder).as_posix())
            if len(labels) > 1:
                problems.append(f"{photo}: {_names(labels)} could each be its labels; keep one")
    problems.extend(
        f"{file}: could label {' or '.join(names)}; rename one" for file, names in owners.items() if names[1:]
    )
    warn_about("Label files left out because no inspection photo has their name", (f for f in files if f not in owners))
    return found


def _by_stem(files: Iterable[Path]) -> dict[str, list[Path]]:
    index = defaultdict(list)
    for file in files:
        index[name_key(file.with_suffix(""))].append(file)
    return dict(index)


def _names(files: Iterable[Path]) -> str:
    return " and ".join(file.name for file in files)
