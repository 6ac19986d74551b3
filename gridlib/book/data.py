"""The data that a chapter can name: `"drawn"`, a public set, or the reader's own folder. Each comes split."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gridlib import io, scenes
from gridlib.book.display import located, notebooks_folder
from gridlib.book.field import deeppcb_field
from gridlib.io import InputError, Pairs, Videos, public
from gridlib.training import by_profile, stored_folder

NAMED = (
    *("drawn", "defects-17", "infrared-solar-modules", "omniglot"),
    *("deeppcb", "deeppcb-field", "kth", "kth-weather", "fir-actions"),
    *("arid", "cdnet", "elpv", "meters", "synthetic"),  # only in the benchmarks' rows
)
NORMAL = "normal"
MIN_PHOTOS = 6  # five shots and a query
MAX_MODULES = 400  # of each class of the infrared modules, whose normal class alone has 10,000
SHARES = {"train": 0.7, "validation": 0.1, "test": 0.2}


def photos(name: str | Path, normal: bool = False) -> pd.DataFrame:
    """`file`, `label` and `split` (base, validation, test). The class `normal` is left out unless asked for."""
    if name == "defects-17":
        return public.defects17()
    if name == "infrared-solar-modules":
        table = public.infrared_modules().sample(frac=1, random_state=0).groupby("label").head(MAX_MODULES).sort_index()
        of_class = _split(table["label"], {"base": 0.33, "validation": 0.25, "test": 0.42}, "classes")
        return table.assign(split=table["label"].map(of_class)).reset_index(drop=True)
    if name == "drawn":
        folder = stored_folder(scenes.write_photos, by_profile(smoke=8, quick=100, study=200, paper=200))
    else:
        folder = _own_folder(name, "drawn, defects-17, infrared-solar-modules")
    splits = ("base", "validation", "test")
    if all((folder / split).is_dir() for split in splits):
        table = pd.concat([io.read_class_folders(folder / split).assign(split=split) for split in splits])
    else:
        table = io.read_class_folders(folder)
        faults = table["label"][table["label"] != NORMAL]
        of_class = _split(faults, {"base": 0.5, "validation": 0.2, "test": 0.3}, "classes", least=2)
        table["split"] = table["label"].map(of_class | {NORMAL: "test"})
    counts = table.groupby(["split", "label"]).size()
    if len(few := counts[counts < MIN_PHOTOS]):
        raise InputError(
            *(f"{name}: {label} has {n} photos; episodes need {MIN_PHOTOS}" for (_, label), n in few.items())
        )
    return table[normal | (table["label"] != NORMAL)].reset_index(drop=True)


def pairs(name: str | Path) -> Pairs:
    """Split by location, since one reference serves several photos."""
    if name == "deeppcb":
        return public.deeppcb()
    if name == "deeppcb-field":
        return deeppcb_field()
    if name == "drawn":
        count, size = by_profile(smoke=(10, 96), quick=(140, 320), study=(200, 320), paper=(1915, 640))
        found = io.read_locations(stored_folder(scenes.write_locations, count, size))
    else:
        found = io.read_locations(_own_folder(name, "drawn, deeppcb, deeppcb-field"))
    locations = found.photos["location"]
    found = replace(found, photos=found.photos.assign(split=locations.map(_split(locations, SHARES, "locations"))))
    if empty := [split for split in ("train", "test") if found.where(split=split).boxes.empty]:
        raise InputError(f"{name}: the locations dealt to {' and '.join(empty)} show no defect; add more that do")
    return found


def videos(name: str | Path) -> Videos:
    """Split by subject. Each `scenario` is a task: sunny, cloudy, rainy, then others as the videos' names sort."""
    if name == "kth":
        return public.kth()
    if name == "kth-weather":
        found = public.kth()
        return replace(found, videos=found.videos.assign(scenario=np.resize(scenes.WEATHERS, len(found.videos))))
    if name == "fir-actions":
        return thermal_fold(0)
    if name == "drawn":
        workers, seconds = by_profile(smoke=(3, 12), quick=(16, 40), study=(16, 40), paper=(60, 120))
        folder = stored_folder(scenes.write_videos, workers, seconds)
    else:
        folder = _own_folder(name, "drawn, kth, kth-weather, fir-actions")
    tables = [file for file in (folder / "labels.csv", folder / "labels.xlsx") if file.exists()]
    if len(tables) != 1:
        raise InputError(f"{folder}: needs one label table, named labels.csv or labels.xlsx")
    found = io.read_videos(folder, tables[0])
    table = _split_videos(found.videos)
    rank = table["scenario"].map({weather: place for place, weather in enumerate(scenes.WEATHERS)})
    return replace(found, videos=table.loc[rank.sort_values(kind="stable").index].reset_index(drop=True))


def thermal_fold(seed: int) -> Videos:
    """Three tasks from `fir-actions`. Its first eight layouts make four, in each of which people face another way.

    `seed` draws the tasks, their order, and two people to test. The first two people always validate instead, so that
    tuning sees nobody who is ever tested.
    """
    found, random = public.fir_actions(), np.random.default_rng(seed)
    people = sorted(set(found.videos["subject"]))
    splits = dict.fromkeys(people[:2], "validation") | dict.fromkeys(random.permutation(people[2:])[:2], "test")
    tasks = [
        found.where(layout=[first, first + 1]).videos.assign(scenario=f"layouts {first}-{first + 1}")
        for first in random.permutation([1, 3, 5, 7])[:3]
    ]
    table = pd.concat(tasks, ignore_index=True)
    table["split"] = table["subject"].map(splits).fillna("train")
    return Videos(table, found.where(video=table["video"]).segments)


def _split_videos(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(scenario=table.get("scenario", "all"))
    shares = {"train": 0.55, "validation": 0.15, "test": 0.3}
    if "split" not in table and "subject" in table:
        table["split"] = table["subject"].map(_split(table["subject"].dropna(), shares, "subjects"))
    elif "split" not in table:
        for scenario, names in table.groupby("scenario")["video"]:
            table.loc[names.index, "split"] = names.map(_split(names, shares, f"videos of {scenario}"))
    unplaced = table["video"][~table["split"].isin(list(shares)) | table["scenario"].isna()]
    problems = [f"{video}: needs a scenario, and a subject or a split of {', '.join(shares)}" for video in unplaced]
    for scenario, splits in table.groupby("scenario")["split"]:
        lacking = sorted({"train", "test"} - set(splits))
        problems += [f"{scenario}: has no {split} video; add one, or choose in a split column" for split in lacking]
    if problems:
        raise InputError(*problems)
    return table.assign(subject=table.get("subject", table["video"]).fillna(table["video"]))


def overlay(name: str | Path) -> Callable[..., np.ndarray] | None:
    """What to draw on the frames of `videos(name)`."""
    return scenes.lay_weather if name == "kth-weather" else None


def _own_folder(name: str | Path, choices: str) -> Path:
    folder = Path(name).expanduser().absolute()
    if not folder.is_dir() and not (folder := notebooks_folder().parent / name).is_dir():
        raise InputError(f"{folder}: no such folder. The data sets with a name here are {choices}")
    return located(folder)


def _split(groups: Iterable[str], shares: Mapping[str, float], what: str, least: int = 1) -> dict[str, str]:
    """Deal whole groups into splits, at random but always alike. The first split takes what is left over."""
    names = np.random.default_rng(0).permutation(sorted(set(groups))).tolist()
    if len(names) < least * len(shares):
        raise InputError(f"{', '.join(shares)} need {least * len(shares)} {what} between them; found {len(names)}")
    first, *others = shares
    held_out = [split for split in others for _ in range(max(least, round(shares[split] * len(names))))]
    return dict(zip(names, held_out + [first] * len(names)))
