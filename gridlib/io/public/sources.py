"""Who made each public data set, on what terms, and where it lives on this machine."""

import os
from pathlib import Path

from gridlib.io.folders import absolute
from gridlib.io.problems import InputError


def data_folder() -> Path:
    """$GRIDLIB_DATA, or else a folder in the user's cache."""
    if folder := os.environ.get("GRIDLIB_DATA"):
        return absolute(folder)
    import pooch

    return Path(pooch.os_cache("gridlib")) / "data"


def locate(name: str) -> Path:
    folder = data_folder() / name
    if not folder.is_dir():
        raise InputError(f"{folder}: not found; run `gridlib data {name}`")
    return folder
