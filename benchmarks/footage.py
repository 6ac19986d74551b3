"""`actions.train` on real footage, through the public names alone.

Each set is laid out as a user's folder. Those of KTH that show a crew or a swaying camera are made from its videos.
"""

import shutil
import warnings
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd

from benchmarks import rows
from gridlib import actions, book, io, metrics
from gridlib.io import public
from gridlib.io.public.ceiling import fir_frames
from gridlib.io.public.sources import data_folder
from gridlib.training import stored_folder

SWAY = 4  # pixels


def frames(file):
    return [frame for _, frame in io.read_frames(file, 25)]


def save(file, pictures, rate=25):
    with av.open(str(file), "w") as container:
        stream = container.add_stream("libx264", rate, {"crf": "16", "preset": "veryfast", "threads": "1"})
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def named(segments):
    return segments.assign(video=[Path(video).stem for video in segments["video"]])


def as_filmed(folder, videos):
    for file in videos.videos["file"]:
        shutil.copy(file, folder)
    named(videos.segments.merge(videos.videos[["video", "subject"]])).to_csv(folder / "labels.csv", index=False)


def swaying(folder, videos):
    """Across and up and down, each about once a second."""
    random = np.random.default_rng(0)
    for file in videos.videos["file"]:
        pictures, turns, phases = frames(file), random.uniform(0.8, 1.2, 2), random.random(2)
        shifts = SWAY * np.sin(2 * np.pi * (np.arange(len(pictures))[:, None] / 25 * turns + phases))
        moved = [
            cv2.warpAffine(one, np.column_stack([np.eye(2), shift]), one.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
            for one, shift in zip(pictures, shifts)
        ]
        save(folder / f"{file.stem}.mp4", moved)
    named(videos.segments).to_csv(folder / "labels.csv", index=False)


def crews(folder, videos):
    """A walker and a runner, beside or above each other in turn, until the first video ends."""
    walking, running = (videos.videos[videos.videos["video"].str.contains(one)] for one in ("walking", "running"))
    tables = []
    for number, pair in enumerate(zip(walking.itertuples(), running.sample(frac=1, random_state=0).itertuples())):
        pictures = [np.concatenate(two, 1 - number % 2) for two in zip(*(frames(one.file) for one in pair))]
        save(folder / f"{number}.mp4", pictures)
        own = videos.where(video=[one.video for one in pair]).segments
        own = own.assign(video=f"{number}.mp4", end=own["end"].clip(upper=len(pictures) / 25))
        tables.append(own[own["end"] - own["start"] > 0.5])  # of an action that the end cuts, a scrap is not asked for
    pd.concat(tables).to_csv(folder / "labels.csv", index=False)


def labelled(write, videos):
    folder = stored_folder(write, videos)
    return folder, folder / "labels.csv"


def scores(report):
    return {"mAP": report.loc["all classes", "AP"], **report.loc["all classes", ["missed", "wrong"]]}


def kth(options):
    walkers = public.kth()
    model = actions.train(*labelled(as_filmed, walkers.where(split="train")), method=options.method)
    print(model)
    tested = walkers.where(split=options.split)
    tested = tested.where(video=tested.videos["video"][:: options.every])
    for case, write in {"KTH, a crew": crews, "KTH, swaying": swaying, "KTH": as_filmed}.items():
        if options.cases is None or case in options.cases:
            rows.note(options, "recipes", "kth", model.method, case, scores(model.evaluate(*labelled(write, tested))))


def arid(options):
    """A clip is right if its surest row names its folder. One with no row at all is wrong."""
    model = actions.train(data_folder() / "arid" / "train", method=options.method)
    print(model)
    clips = data_folder() / "arid" / "test"
    surest = model.predict(clips, min_score=0).sort_values("score").groupby("video")["label"].last()
    right = sum(label == Path(video).parent.name for video, label in surest.items()) / len(io.video_files(clips))
    rows.note(options, "recipes", "arid", model.method, "ARID", {"right": right})


def thermal_videos(folder, videos):
    """Each recording's degrees above the room, as a grey video."""
    for row in videos.videos.itertuples():
        degrees = fir_frames(row.file)[row.first : row.stop]
        greys = (40 * (degrees - np.median(degrees)) + 64).clip(0, 255).astype(np.uint8)
        save(folder / f"{Path(row.video).stem}.mp4", [np.dstack([cv2.resize(one, (64, 64))] * 3) for one in greys], 10)
    named(videos.segments).to_csv(folder / "labels.csv", index=False)


def thermal(options):
    """How much `update` forgets over three tasks: the fall from each earlier task's best AP on its test people."""
    videos = book.data.thermal_fold(0)
    tasks = [videos.where(scenario=name) for name in videos.videos["scenario"].unique()]
    tests = [labelled(thermal_videos, task.where(split=options.split)) for task in tasks]
    first, *later = (labelled(thermal_videos, task.where(split="train")) for task in tasks)
    model = actions.train(*first, method=options.method)
    matrix = [[scores(model.evaluate(*test))["mAP"] for test in tests]]
    for task in later:
        model.update(*task)
        matrix.append([scores(model.evaluate(*test))["mAP"] for test in tests])
    print(np.round(matrix, 3))
    found = {"mAP": np.mean(matrix[-1]), "forgetting": metrics.forgetting(pd.DataFrame(matrix))}
    rows.note(options, "recipes", "fir-actions", model.method, "Thermal layouts", found)


if __name__ == "__main__":
    parser = rows.parser("benchmarks.footage", "Score the video recipes on real footage.")
    parser.add_argument("sets", nargs="*", default=["kth", "arid", "thermal"])
    parser.add_argument("--method", help="in place of the default")
    parser.add_argument("--split", default="test", choices=["test", "validation"], help="design on the second")
    parser.add_argument("--cases", nargs="+", help="of KTH")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="score only one of N videos of KTH")
    options = parser.parse_args()
    warnings.simplefilter("ignore", io.InputWarning)
    for name in options.sets:
        {"kth": kth, "arid": arid, "thermal": thermal}[name](options)
