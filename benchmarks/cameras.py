"""`change.compare` and `change.train` on seven real cameras of CDnet 2014, and `compare` on drawn pairs.

A scene's reference is its frame with the least foreground. A frame's true boxes are the regions of 100 pixels or more
in its own mask and in the reference's. The recipes were designed on `DESIGN` and on other drawn pairs.
"""

import shutil
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pandas as pd

from benchmarks import rows
from benchmarks.inputs import empty_store, write_voc
from gridlib import change, io, metrics, scenes
from gridlib.change.own_data.comparison import THRESHOLD
from gridlib.io.boxes import CORNERS
from gridlib.io.public.sources import data_folder
from gridlib.training.dinov2 import BACKBONE

DESIGN, OTHERS = ["highway", "fall", "traffic"], ["office", "canoe", "badminton", "zoomInZoomOut"]
# The masks of zoomInZoomOut leave out a walker, who is in the reference too. So every frame there has a false box.
POOLS = {"all seven": DESIGN + OTHERS, "the last four": OTHERS, "all but zoomInZoomOut": DESIGN + OTHERS[:3]}


def scene(name):
    """The reference, the other frames, their true boxes, and the frames in which nothing has changed."""
    files = sorted((data_folder() / "cdnet" / name / "input").glob("in*"))
    masks = {
        file: cv2.imread(str(file.parents[1] / "groundtruth" / f"gt{file.stem[2:]}.png"), 0) == 255 for file in files
    }
    reference, boxes = min(files, key=lambda file: masks[file].sum()), []
    files.remove(reference)
    for file in files:
        for mask in (masks[file], masks[reference]):
            regions = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:]
            boxes += [(file, "change", x, y, x + w, y + h) for x, y, w, h, area in regions if area >= 100]
    unchanged = [file for file in files if not (masks[file] | masks[reference]).any()]
    return reference, files, pd.DataFrame(boxes, columns=["file", "label", *CORNERS]), unchanged


def compared(name, options):
    """What is found in a scene, the truth, and its unchanged frames. A frame that is refused counts as missed."""
    if name == "drawn":
        first = 1000 * options.design
        pairs = dict(enumerate(scenes.draw_intrusions(seed) for seed in range(first, first + 60)))
        found = [change.compare(*pair[:2], 0, backbone=options.backbone).assign(file=n) for n, pair in pairs.items()]
        truth = [(number, "change", *box) for number, pair in pairs.items() for box in pair[2]]
        unchanged = [number for number, pair in pairs.items() if not pair[2]]
        return pd.concat(found), pd.DataFrame(truth, columns=["file", "label", *CORNERS]), unchanged
    reference, _, truth, unchanged = scene(name)
    return change.compare(reference, reference.parent, 0, backbone=options.backbone), truth, unchanged


def compare(options):
    method, scores = "pixels" if options.backbone is None else "with DINOv2", {}
    for name in ["drawn", *DESIGN, *([] if options.design else OTHERS)]:
        found, truth, unchanged = compared(name, options)
        boxed = found["file"][found["score"] >= THRESHOLD].drop_duplicates().isin(unchanged).sum()
        missed = metrics.alarms(found, truth, [], THRESHOLD, 0.33)["missed"]
        scores[name] = {"AP": metrics.box_map(found, truth, 0.33), "missed": missed}
        scores[name] |= {"unchanged": len(unchanged), "boxed": int(boxed)}
        rows.note(options, "cameras", "drawn" if name == "drawn" else "cdnet", method, name, scores[name])
    for case, names in [] if options.design else POOLS.items():
        pooled = pd.DataFrame(scores)[names].T.agg({"AP": "mean", "missed": "mean", "unchanged": "sum", "boxed": "sum"})
        rows.note(options, "cameras", "cdnet", method, case, pooled.to_dict())


def lay_out(folder, name, count=None):
    """A scene as a location, with `count` evenly spaced frames, or all."""
    reference, files, truth, _ = scene(name)
    (place := folder / name).mkdir(parents=True)
    shutil.copy(reference, place / f"reference{reference.suffix}")
    for index in np.linspace(0, len(files) - 1, count or len(files)).round().astype(int):
        write_voc(Path(shutil.copy(files[index], place)).with_suffix(".xml"), truth[truth["file"] == files[index]])
    return folder


def train(options):
    """From 30 pairs, to three other cameras. While designing, each design scene is scored after the other two."""
    turns = [([one for one in DESIGN if one != name], [name]) for name in DESIGN]
    for taught, tested in turns if options.design else [(DESIGN, OTHERS[:3])]:
        with TemporaryDirectory() as scratch, empty_store():
            for name in taught:
                lay_out(Path(scratch, "taught"), name, 30 // len(taught))
            started = time.perf_counter()
            detector = change.train(Path(scratch, "taught"), options.method)
            seconds = time.perf_counter() - started
            print(detector)
            reports = {name: detector.evaluate(lay_out(Path(scratch, name), name)) for name in tested}
        scores = {f"AP, {name}": report.loc["all classes", "AP at 0.5"] for name, report in reports.items()}
        scores |= {"AP": np.mean([*scores.values()]), "seconds": seconds}
        rows.note(options, "cameras", "cdnet", detector.method, "from 30 pairs", scores)


if __name__ == "__main__":
    parser = rows.parser("benchmarks.cameras", "Score compare and train on real cameras.")
    parser.add_argument("what", nargs="*", default=["compare", "train"])
    parser.add_argument("--design", action="store_true", help="score only the scenes that a design may look at")
    parser.add_argument("--pixels", dest="backbone", action="store_const", const=None, default=BACKBONE)
    parser.add_argument("--method", help="for train, in place of the default")
    options = parser.parse_args()
    warnings.simplefilter("ignore", io.InputWarning)
    for what in options.what:
        {"compare": compare, "train": train}[what](options)
