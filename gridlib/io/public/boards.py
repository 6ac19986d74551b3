"""DeepPCB: reference and inspection photos of printed circuit boards, with boxes."""

import pandas as pd

from gridlib.io.boxes import box_table
from gridlib.io.datasets import Pairs
from gridlib.io.images import image_files
from gridlib.io.problems import Problems
from gridlib.io.public.sources import locate

CLASSES = {"1": "open", "2": "short", "3": "mousebite", "4": "spur", "5": "copper", "6": "pin-hole"}
VALIDATION_PAIRS = 100


def deeppcb() -> Pairs:
    """The authors' 500 test pairs, and their 1,000 others cut into 900 for `train` and 100 for `validation`."""
    folder = locate("deeppcb") / "PCBData"
    files = {file.stem: file for file in image_files(folder)}
    problems, pairs, boxes = Problems(), [], []
    for split, listing in [("train", "trainval.txt"), ("test", "test.txt")]:
        # Each line is a photo's name, which no file has, and then its label file.
        for labels in (folder / name for name in (folder / listing).read_text("utf-8").split()[1::2]):
            reference, photo = files.get(f"{labels.stem}_temp"), files.get(f"{labels.stem}_test")
            if not (reference and photo and labels.is_file()):
                problems.append(f"{folder / listing}: pair {labels.stem} is incomplete; fetch deeppcb again")
                continue
            pairs.append((labels.stem, reference, photo, split))
            rows = [line.split() for line in labels.read_text("utf-8").splitlines() if line.strip()]
            boxes += [(photo, CLASSES[code], *map(float, corners), False) for *corners, code in rows]
    problems.raise_any()
    photos = pd.DataFrame(pairs, columns=["location", "reference", "file", "split"])
    validation = photos[photos["split"] == "train"].sample(frac=1, random_state=0).index[:VALIDATION_PAIRS]
    photos.loc[validation, "split"] = "validation"
    return Pairs(photos, box_table(boxes))
