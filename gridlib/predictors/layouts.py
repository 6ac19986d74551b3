"""What a user's folder holds, for the commands: classes of photos, pairs or videos, and where the label table is."""

from pathlib import Path

from gridlib.io.classes import LABEL_SUFFIXES
from gridlib.io.folders import files_under, name_key
from gridlib.io.frames import video_files
from gridlib.io.images import image_files
from gridlib.io.pairing import find_pairs
from gridlib.io.problems import InputError, Problems
from gridlib.io.tables import TABLE_SUFFIXES


def task_of(folder: Path) -> str:
    """Whether `folder` holds "photos", "pairs" or "videos". Where it could be two of them, it is refused."""
    photos, videos = image_files(folder), video_files(folder)
    if not photos and not videos:
        raise InputError(f"{folder}: holds no photos and no videos")
    if not photos:
        return "videos"
    try:
        paired = len(find_pairs(folder, Problems()))
    except InputError:
        paired = 0
    stems = {name_key(file.stem) for file in files_under(folder, LABEL_SUFFIXES)}
    if videos:
        doubt = "both photos and videos"
    elif paired > len(photos) / 3:  # half of the photos may be references
        return "pairs"
    elif paired:
        doubt = "photos of which only some have a reference"
    elif any(name_key(photo.stem) in stems for photo in photos):
        doubt = "label files, as pairs have, but no reference photos"
    else:
        return "photos"
    raise InputError(f"{folder}: holds {doubt}; say which to learn with --task photos, pairs or videos")


def label_table(folder: Path) -> Path | None:
    """The one table in a folder of videos, or the one named `labels`. None if the videos lie in a folder a class."""
    tables = files_under(folder, TABLE_SUFFIXES)
    tables = [table for table in tables if name_key(table.stem) == "labels"] or tables
    if len(tables) > 1:
        raise InputError(f"{folder}: {tables[0].name} or {tables[1].name} may hold the labels; name one with --labels")
    if not tables and all(video.parent == folder for video in video_files(folder)):
        raise InputError(f"{folder}: holds no label table; name it with --labels, or give each class a folder")
    return tables[0] if tables else None
