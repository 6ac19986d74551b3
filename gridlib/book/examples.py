"""Small drawn folders, laid out as a reader's own would be. Each gives one to train on and one to check with."""

import shutil
from pathlib import Path

import pandas as pd

from gridlib import io, scenes
from gridlib.book import data
from gridlib.training import by_profile, stored_folder


def photos() -> tuple[Path, Path]:
    """Five photos of each class, and then more, among them two classes that were not taught."""
    table = data.photos("drawn")
    turn, more = table.groupby("label").cumcount(), by_profile(smoke=1, quick=10, study=10, paper=10)
    taught = table["split"] == "test"
    shown = taught | table["label"].isin(["fallen worker", "transformer fire"])
    parts = table[taught & (turn < 5)], table[shown & turn.between(5, 4 + more)]
    first, second = (stored_folder(_copy, list(zip(part["file"], part["label"]))) for part in parts)
    return first, second


def locations() -> tuple[Path, Path]:
    """Labelled locations to train on, and a quarter as many to check with."""
    count, size = by_profile(smoke=(8, 96), quick=(40, 320), study=(40, 320), paper=(40, 320))
    return stored_folder(scenes.write_locations, count, size, 1), stored_folder(
        scenes.write_locations, count // 4, size, 2
    )


def videos(*weathers: str, held_out: bool = False) -> tuple[Path, Path]:
    """A folder of videos and its table."""
    workers, seconds = by_profile(smoke=(6, 12), quick=(6, 40), study=(6, 40), paper=(16, 40))
    drawn = stored_folder(scenes.write_videos, workers, seconds)
    every = io.read_videos(drawn, drawn / "labels.csv")
    names = every.videos["subject"].unique()
    chosen = every.where(scenario=weathers, subject=names[::3] if held_out else set(names) - set(names[::3]))
    name = " and ".join(weathers)
    folder = stored_folder(_copy, [(file, name) for file in chosen.videos["file"]], chosen.segments)
    return folder / name, folder / "labels.csv"


def _copy(folder: Path, files: list[tuple[Path, str]], table: pd.DataFrame | None = None) -> None:
    for file, subfolder in files:
        (folder / subfolder).mkdir(exist_ok=True)
        shutil.copy(file, folder / subfolder)
    if table is not None:
        table.to_csv(folder / "labels.csv", index=False)
