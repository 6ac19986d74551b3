"""KTH: people who walk or run through the picture, in four scenarios."""

import re

import pandas as pd

from gridlib.io.datasets import Videos
from gridlib.io.frames import duration, video_files
from gridlib.io.problems import InputError, warn_about
from gridlib.io.public.sources import locate

FRAME_RATE = 25
SCENARIOS = {"d1": "outdoors", "d2": "scale change", "d3": "other clothes", "d4": "indoors"}
SUBJECTS = {
    "train": (11, 12, 13, 14, 15, 16, 17, 18),
    "validation": (19, 20, 21, 23, 24, 25, 1, 4),
    "test": (22, 2, 3, 5, 6, 7, 8, 9, 10),
}
LINE = re.compile(r"^(person(\d\d)_(walking|running)_(d\d))\s+frames\s(.*)", re.MULTILINE)


def kth() -> Videos:
    """The walking and running videos, with `subject`, `scenario`, and the authors' `split` by subject."""
    folder = locate("kth")
    files = {file.stem.removesuffix("_uncomp"): file for file in video_files(folder)}
    split_of = {subject: split for split, subjects in SUBJECTS.items() for subject in subjects}
    videos, segments, absent = [], [], []
    for name, subject, label, scenario, spans in LINE.findall((folder / "00sequences.txt").read_text("latin-1")):
        if name not in files:
            absent.append(name)
            continue
        video, seconds = files[name].relative_to(folder).as_posix(), duration(files[name])
        videos.append((video, files[name], seconds, f"person{subject}", SCENARIOS[scenario], split_of[int(subject)]))
        for first, last in re.findall(r"(\d+)-(\d+)", spans):  # counted from 1, both included
            segments.append((video, (int(first) - 1) / FRAME_RATE, min(int(last) / FRAME_RATE, seconds), label))
    if not videos:
        raise InputError(f"{folder}: no walking or running videos; remove it and run `gridlib data kth`")
    warn_about("KTH videos left out because this copy lacks them", absent)
    return Videos(
        pd.DataFrame(sorted(videos), columns=["video", "file", "seconds", "subject", "scenario", "split"]),
        pd.DataFrame(sorted(segments), columns=["video", "start", "end", "label"]),
    )
