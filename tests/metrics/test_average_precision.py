import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gridlib import metrics
from gridlib.io import public
from gridlib.metrics import matching
from gridlib.metrics.bootstrap import weighted_map

CORNERS = ["xmin", "ymin", "xmax", "ymax"]


def crowded(seed, objects=60, detections=200, files=5):
    """Boxes on a coarse grid, so that detections compete for objects and overlaps tie."""
    random = np.random.default_rng(seed)

    def boxes(count):
        low = random.integers(0, 5, (count, 2))
        table = pd.DataFrame(np.hstack([low, low + random.integers(3, 8, (count, 2))]).astype(float), columns=CORNERS)
        return table.assign(file=random.integers(files, size=count), label=random.integers(3, size=count))

    return boxes(detections).assign(score=random.random(detections)), boxes(objects)


def as_segments(boxes):
    return boxes.rename(columns={"file": "video", "xmin": "start", "xmax": "end"}).drop(columns=["ymin", "ymax"])


def literal_segment_map(predictions, truth, threshold):
    scores = []
    for label in set(truth["label"][~truth["difficult"]]):
        objects = list(truth[truth["label"] == label].itertuples())
        free, hits = [each for each in objects if not each.difficult], []
        total = len(free)
        for found in sorted(predictions[predictions["label"] == label].itertuples(), key=lambda each: -each.score):

            def iou(other, found=found):
                shared = min(found.end, other.end) - max(found.start, other.start)
                return (
                    (other.video == found.video) * shared / (max(found.end, other.end) - min(found.start, other.start))
                )

            best = max(reversed(free), key=iou, default=None)
            if best and iou(best) >= threshold:
                free.remove(best)
                hits.append(1)
            elif not any(each.difficult and iou(each) >= threshold for each in objects):
                hits.append(0)
        precision = [sum(hits[:rank]) / rank for rank in range(1, len(hits) + 1)]
        scores.append(sum(max(precision[rank:]) for rank, hit in enumerate(hits) if hit) / total)
    return np.mean(scores)


def run_coco(predictions, truth, thresholds):
    coco, cocoeval = pytest.importorskip("pycocotools.coco"), pytest.importorskip("pycocotools.cocoeval")

    def dataset(table):
        made = coco.COCO()
        made.dataset = {
            "images": [{"id": int(file)} for file in {*predictions["file"], *truth["file"]}],
            "categories": [{"id": int(label)} for label in set(truth["label"])],
            "annotations": [
                {"id": row.Index + 1, "image_id": row.file, "category_id": row.label, "iscrowd": 0, "area": 1}
                | {
                    "bbox": [row.xmin, row.ymin, row.xmax - row.xmin, row.ymax - row.ymin],
                    "score": getattr(row, "score", 1),
                }
                for row in table.itertuples()
            ],
        }
        made.createIndex()
        return made

    evaluation = cocoeval.COCOeval(dataset(truth), dataset(predictions), "bbox")
    evaluation.params.iouThrs, evaluation.params.recThrs = np.array(thresholds), (np.arange(5000) + 0.5) / 5000
    evaluation.params.maxDets, evaluation.params.areaRng = [len(predictions)], [[0, 2]]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation


@pytest.mark.parametrize("seed", range(5))
def test_boxes_agree_with_pycocotools(seed):
    predictions, truth = crowded(seed)
    thresholds = [0.33, 0.5, 0.75]
    coco, matches = (
        run_coco(predictions, truth, thresholds),
        matching.match(predictions, truth, thresholds, matching.BOXES),
    )
    for level, hit in enumerate(matches.hit):
        photos = filter(None, coco.evalImgs)
        theirs = {id - 1 for photo in photos for id, found in zip(photo["dtIds"], photo["dtMatches"][level]) if found}
        assert set(matches.row[hit]) == theirs
    by_class = coco.eval["precision"].mean(axis=(0, 1)).ravel()
    assert metrics.box_ap(predictions, truth, thresholds).tolist() == pytest.approx(by_class, abs=2e-4)
    assert metrics.box_map(predictions, truth, thresholds) == pytest.approx(by_class.mean(), abs=2e-4)


@pytest.mark.parametrize("seed", range(10))
def test_segments_agree_with_a_literal_loop(seed, monkeypatch):
    monkeypatch.setattr(matching, "PAIRS_AT_ONCE", 7)
    predictions, truth = map(as_segments, crowded(seed, objects=40, detections=80, files=3))
    predictions["score"], truth["difficult"] = predictions["score"].round(1), truth.index % 5 == 0
    expected = np.mean([literal_segment_map(predictions, truth, threshold) for threshold in (0.3, 0.5, 0.7)])
    assert metrics.segment_map(predictions, truth, [0.3, 0.5, 0.7]) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_properties(seed):
    predictions, truth = crowded(seed)
    score = metrics.box_map(predictions, truth)
    assert 0 < score < 1 == metrics.box_map(truth.assign(score=1), truth, iou=1)
    assert metrics.box_map(predictions.sample(frac=1, random_state=seed), truth) == score
    assert metrics.box_map(predictions.assign(score=np.log(predictions["score"])), truth) == score
    assert metrics.box_map(pd.concat([predictions, predictions.assign(label="unknown")]), truth) == score
    assert metrics.box_map(pd.concat([predictions, predictions.assign(file=99, score=2)]), truth) < score


def test_a_curve_worked_by_hand():
    truth = pd.DataFrame(
        {"label": "climb", "start": [0, 10, 20, 30], "end": [5, 15, 25, 35], "difficult": [0, 0, 0, 1]}
    )
    predictions = pd.DataFrame(
        {"label": "climb", "start": [30, 0, 0, 10], "end": [35, 5, 4, 14], "score": [9, 8, 7, 6]}
    )
    curve = metrics.precision_recall(predictions, truth)
    assert curve.to_numpy().tolist() == [["climb", 8, 1, 1 / 3], ["climb", 7, 1 / 2, 1 / 3], ["climb", 6, 2 / 3, 2 / 3]]
    assert metrics.segment_ap(predictions, truth).to_dict() == {"climb": pytest.approx((1 + 2 / 3) / 3)}


def test_files_match_as_path_or_text_or_are_absent():
    predictions, truth = crowded(0, files=1)
    score, bare = metrics.box_map(predictions, truth), predictions.drop(columns="file")
    assert metrics.box_map(predictions.assign(file="bay/a.jpg"), truth.assign(file=Path.cwd() / "bay/a.jpg")) == score
    assert metrics.box_map(bare, truth.drop(columns="file")) == metrics.box_map(bare, truth) == score
    with pytest.warns(UserWarning, match="no file is in both tables"):
        assert metrics.box_map(predictions.assign(file="a.jpg"), truth.assign(file="bay/a.jpg")) == 0


def test_empty_tables():
    predictions, truth = crowded(0)
    assert metrics.box_map(predictions[:0], truth) == metrics.box_map(pd.DataFrame(), truth) == 0
    assert metrics.precision_recall(predictions[:0], truth).empty
    assert np.isnan(metrics.box_map(predictions, truth[:0])) and np.isnan(metrics.box_map(predictions[:0], truth[:0]))


@pytest.mark.parametrize(
    ("spoil", "iou", "message"),
    [
        (lambda table: table.drop(columns="score"), 0.5, "predictions: no column score"),
        (lambda table: table.drop(columns="file"), 0.5, "predictions: no column file"),
        (lambda table: table.assign(score=np.nan), 0.5, "row 0 has a number that is missing"),
        (lambda table: table.assign(xmax=-1), 0.5, "xmax below xmin"),
        (lambda table: table, 50, "at most 1"),
    ],
)
def test_unusable_input_is_explained(spoil, iou, message):
    predictions, truth = crowded(0)
    with pytest.raises(ValueError, match=message):
        metrics.box_map(spoil(predictions), truth, iou)


@pytest.mark.parametrize("seed", range(5))
def test_reweighting_equals_scoring_the_copies(seed):
    predictions, truth = crowded(seed, objects=12)
    truth["difficult"] = truth.index % 6 == 0
    matches = matching.match(predictions, truth, [0.3, 0.5], matching.BOXES)
    group = np.array([int(Path(item).name) for item in matches.items])
    drawn = np.random.default_rng(seed).integers(5, size=5)
    copies = [
        pd.concat([table[table["file"] == file].assign(file=copy) for copy, file in enumerate(drawn)])
        for table in (predictions, truth)
    ]
    reweighted = weighted_map(matches, group, np.bincount(drawn, minlength=5)[:, None])
    assert reweighted == pytest.approx([metrics.box_map(*copies, [0.3, 0.5])])


def test_map_interval_is_binomial_when_half_the_subjects_are_found():
    truth = pd.DataFrame({"video": range(200), "start": 0, "end": 1, "label": "climb"})
    predictions, subjects = truth[:100].assign(score=1), pd.Series(np.arange(200) // 2)
    result = metrics.map_interval(predictions, truth, 0.5, subjects, "subjects")
    assert (result.mean, result.count) == (0.5, 100)
    assert result.half_width == pytest.approx(1.96 * 0.5 / 10, abs=0.012)
    assert result == metrics.map_interval(predictions, truth, 0.5, subjects, "subjects")


def test_map_interval_counts_groups_without_truth():
    predictions, truth = crowded(0)
    truth, groups = truth[truth["file"] < 2], pd.Series(list("abcdef"))
    result = metrics.map_interval(predictions, truth, 0.5, groups, "locations")
    assert result.count == 6 and result.low < result.mean == metrics.box_map(predictions, truth) < result.high
    assert "no interval" in str(metrics.map_interval(predictions, truth, 0.5, pd.Series(["a"] * 5), "locations"))
    with pytest.raises(ValueError, match="no group for file"):
        metrics.map_interval(predictions, truth, 0.5, groups[:3], "locations")


def test_thumos14_equals_the_actionformer_evaluator():
    detections = public.data_folder() / "thumos14" / "scnn_detections.json"
    if not (os.environ.get("GRIDLIB_DATA") and detections.is_file()):
        pytest.skip("GRIDLIB_DATA does not hold thumos14 with S-CNN's detections")
    predictions, truth = public.read_detections(detections), public.thumos14_labels().query("subset == 'validation'")
    scores = [100 * metrics.segment_map(predictions, truth, iou) for iou in (0.3, 0.4, 0.5, 0.6, 0.7)]
    assert scores == pytest.approx([36.50, 30.53, 21.78, 11.97, 3.98], abs=0.01)
