"""`change.compare` and `change.train` on seven real cameras of CDnet 2014, and `compare` on drawn pairs.

A scene's reference is its frame with the least foreground. A frame's true boxes are the regions of 100 pixels or more
in its own mask and in the reference's. The recipes were designed on `DESIGN` and on other drawn pairs.
"""

import cv2
import numpy as np
import pandas as pd

from gridlib.io.boxes import CORNERS
from gridlib.io.public.sources import data_folder

DESIGN, OTHERS = ["highway", "fall", "traffic"], ["office", "canoe", "badminton", "zoomInZoomOut"]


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
