"""`change.train` on DeepPCB, laid out as a user's folders, and `change.register` on photos of real dials."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks import rows
from benchmarks.inputs import write_voc
from gridlib import change, io
from gridlib.io import public
from gridlib.io.public.sources import data_folder


def boards(options):
    """It is taught the 1,000 pairs of the authors' trainval, and scored on their 500 test pairs."""
    pairs = public.deeppcb()
    boxes = dict(iter(pairs.boxes.groupby("file")))
    with TemporaryDirectory() as scratch:
        for row in pairs.photos.itertuples():
            (place := Path(scratch, "test" if row.split == "test" else "train", row.location)).mkdir(parents=True)
            shutil.copy(row.reference, place / f"reference{row.reference.suffix}")
            write_voc(Path(shutil.copy(row.file, place / f"1{row.file.suffix}")).with_suffix(".xml"), boxes[row.file])
        detector = change.train(Path(scratch, "train"))
        scores = detector.evaluate(Path(scratch, "test")).loc[
            "all classes", ["AP at 0.33", "AP at 0.5", "missed", "wrong"]
        ]
    rows.note(options, "recipes", "deeppcb", detector.method, "DeepPCB", scores.to_dict())


def dial_errors(folder):
    """The landmarks' error in pixels before and after, on 200 random pairs at 320 px.

    The even photos served to design the method, so these are the odd ones.
    """
    dials = []
    for file in sorted(folder.glob("*.jpg"))[1::2]:
        photo, shapes = io.read_image(file), json.loads(file.with_suffix(".json").read_bytes())["shapes"]
        marks = np.array([shape["points"][0] for shape in shapes[:4]]) * 320 / photo.shape[1::-1]
        dials.append((cv2.resize(photo, (320, 320), interpolation=cv2.INTER_AREA), marks))
    random, errors = np.random.default_rng(0), []
    for _ in range(200):
        (reference, wanted), (inspection, marks) = (dials[i] for i in random.choice(len(dials), 2, replace=False))
        moved = cv2.perspectiveTransform(marks[None], change.register(reference, inspection).matrix)[0]
        errors.append([np.linalg.norm(found - wanted, axis=1).mean() for found in (marks, moved)])
    before, after = np.transpose(errors)
    return {"px before": np.median(before), "px after": np.median(after), "worse": (after > before + 1e-6).mean()}


def dials(options):
    rows.note(options, "recipes", "meters", "register", "Dials", dial_errors(data_folder() / "meters"))


if __name__ == "__main__":
    parser = rows.parser("benchmarks.pairs", "Score the default detector and the registration on public data.")
    parser.add_argument("sets", nargs="*", default=["boards", "dials"])
    options = parser.parse_args()
    for name in options.sets:
        {"boards": boards, "dials": dials}[name](options)
