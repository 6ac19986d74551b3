"""AP of 100,000 detections of 20,000 objects, in 2,000 photos or videos, at one threshold."""

import contextlib
import io

import numpy as np
import pandas as pd

from gridlib import metrics


def tables(flat):
    """A segment is a box of height one, which is how pycocotools can score it."""
    random = np.random.default_rng(0)
    corners, sides = random.uniform(0, 500, (20_000, 2)), random.uniform(20, 100, (20_000, 2))
    truth = pd.DataFrame(np.hstack([corners, corners + sides]), columns=["xmin", "ymin", "xmax", "ymax"])
    truth = truth.assign(file=random.integers(2000, size=len(truth)), label=random.integers(7, size=len(truth)))
    found = pd.concat([truth] * 5, ignore_index=True).assign(score=random.random(100_000))
    found[["xmin", "xmax"]] += random.normal(0, 20, (len(found), 1))
    return [table.assign(ymin=0, ymax=1) if flat else table for table in (found, truth)]


def boxes():
    found, truth = tables(flat=False)
    return lambda: metrics.box_map(found, truth), 1


def segments():
    found, truth = (
        table.rename(columns={"xmin": "start", "xmax": "end", "file": "video"}) for table in tables(flat=True)
    )
    return lambda: metrics.segment_map(found, truth), 1


def coco_boxes(flat=False):
    """Its tables are built beforehand, and it is spared its other thresholds and sizes."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    found, truth = (
        [
            {"id": n, "image_id": row.file, "category_id": row.label, "score": getattr(row, "score", 1), "area": 1}
            | {"bbox": [row.xmin, row.ymin, row.xmax - row.xmin, row.ymax - row.ymin], "iscrowd": 0}
            for n, row in enumerate(table.itertuples(), 1)
        ]
        for table in tables(flat)
    )
    known = COCO()
    known.dataset = {
        "images": [{"id": n} for n in range(2000)],
        "categories": [{"id": n} for n in range(7)],
        "annotations": truth,
    }
    known.createIndex()
    results = known.loadRes(found)

    def work():
        scorer = COCOeval(known, results, "bbox")
        scorer.params.iouThrs, scorer.params.areaRng, scorer.params.maxDets = np.array([0.5]), [[0, 1e10]], [1000]
        with contextlib.redirect_stdout(io.StringIO()):
            scorer.evaluate()
            scorer.accumulate()

    return work, 1


def coco_segments():
    return coco_boxes(flat=True)
