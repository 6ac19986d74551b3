"""THUMOS-14's labels, and detections in the ActivityNet form that its evaluators read."""

from pathlib import Path

import pandas as pd

from gridlib.io.annotations import read_json
from gridlib.io.folders import absolute
from gridlib.io.problems import InputError
from gridlib.io.public.sources import locate


def thumos14_labels(file: str | Path | None = None) -> pd.DataFrame:
    """Columns video, start, end, label, subset, from OpenTAD's or ActionFormer's JSON.

    `subset` is the file's own word, in lower case: "validation" is the test set in OpenTAD's file, and the training set
    in ActionFormer's. "Ambiguous" marks no class, and is left out.
    """
    content = read_json(file := _label_file(file))
    try:
        rows = [
            (video, *map(float, action["segment"]), action["label"], entry["subset"].lower())
            for video, entry in content["database"].items()
            for action in entry["annotations"]
            if action["label"] != "Ambiguous"
        ]
        return pd.DataFrame(rows, columns=["video", "start", "end", "label", "subset"])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        form = '{"database": {video: {"subset", "annotations": [{"segment": [start, end], "label"}]}}}'
        raise InputError(f"{file}: expected {form} ({error!r})") from error


def thumos14_rates(file: str | Path | None = None) -> dict[str, float]:
    """Each video's frames a second: ActionFormer's file states them, and OpenTAD's gives frames and seconds."""
    try:
        videos = read_json(file := _label_file(file))["database"]
        return {name: float(one.get("fps") or one["frame"] / one["duration"]) for name, one in videos.items()}
    except (AttributeError, KeyError, TypeError, ZeroDivisionError) as error:
        raise InputError(f'{file}: each video needs "fps", or "frame" and "duration" ({error!r})') from error


def _label_file(file: str | Path | None) -> Path:
    return absolute(file) if file else locate("thumos14") / "thumos_14_anno.json"


def read_detections(file: str | Path) -> pd.DataFrame:
    """Columns video, start, end, label, score."""
    content = read_json(absolute(file))
    try:
        rows = [
            (video, *map(float, detection["segment"]), detection["label"], float(detection["score"]))
            for video, detections in content["results"].items()
            for detection in detections
        ]
        return pd.DataFrame(rows, columns=["video", "start", "end", "label", "score"])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        form = '{"results": {video: [{"segment": [start, end], "label", "score"}]}}'
        raise InputError(f"{file}: expected {form} ({error!r})") from error
