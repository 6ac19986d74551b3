"""`train`: which recipe learns a user's pairs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gridlib import io
from gridlib.change.base.detector import trained
from gridlib.change.base.settings import Settings, lite_settings, slim_settings
from gridlib.change.data.alignment import NO_BOXES, align
from gridlib.change.data.pairs import photo_files
from gridlib.change.own_data import few
from gridlib.change.own_data.comparison import extractor_or_none
from gridlib.change.own_data.copies import signatures
from gridlib.change.own_data.detector import ChangeDetector
from gridlib.change.own_data.methods import named
from gridlib.change.own_data.places import held_out_photos, places
from gridlib.change.own_data.scales import choose_scales, size_range, training_tiles
from gridlib.io.images import image_size
from gridlib.io.problems import Problems, warn_about
from gridlib.metrics.thresholds import UNINFORMED
from gridlib.predictors.model import readable
from gridlib.training.dinov2 import BACKBONE, FeatureExtractor

STEPS_A_DEFECT, MIN_STEPS, MAX_STEPS = 15, 2000, 8000
SMALL_CROP, MAX_SMALL_SIDE = 64, 56  # pixels, after scaling
MAX_FEW, MIN_REACH = 100, 0.7  # pairs; and the share of each class's boxes that cag-few must have proposals for


def train(
    folder: str | Path,
    method: str | None = None,
    seed: int = 0,
    steps: int | None = None,
    backbone: str | Path = BACKBONE,
) -> ChangeDetector:
    """Learn the defects in a folder of locations. Places that were held out set the threshold, and are reported on.

    Args:
        folder: a subfolder a location, with its reference and its labelled photos.
        method: our "cag-lite", which learns from scratch; our "cag-few", which ranks what `compare` proposes; or
            "CAG-Net" or a baseline such as "YOLOv8-d", in its slim size. By default cag-few for up to 100 pairs whose
            defects `compare` sees, unless `steps` is given; else cag-lite.
        seed: picks the held-out places and the first weights.
        steps: batches to train on. By default it grows with the labels.
        backbone: for cag-few, a DINOv2's name or folder.

    >>> from gridlib import scenes
    >>> scenes.write_locations(Path("locations"), 3, 160)
    >>> list(train("locations", steps=2).predict("locations").columns)
    ['file', 'label', 'score', 'xmin', 'ymin', 'xmax', 'ymax']
    """
    if method != few.METHOD:
        named(method or "cag-lite", slim_settings())  # a mistyped name is told before any reading
    elif steps is not None:
        raise ValueError(f"{method} is not trained by steps")
    pairs = io.read_locations(folder)
    if pairs.boxes["difficult"].all():
        raise io.InputError(
            f"{folder}: no photo has a defect marked. To find changes without labels, use change.compare"
        )
    place, extractor = places(pairs), None
    if method == few.METHOD:
        extractor = FeatureExtractor.pretrained(backbone)
    elif method is None and steps is None and len(place) <= MAX_FEW:
        extractor = extractor_or_none(backbone)
    if extractor:
        examples = few.examples_of(pairs, extractor)
        reach = few.reach(examples, pairs.classes)
        if (unseen := reach.index[reach == 0 if method else reach < MIN_REACH]).empty:
            detector = few.taught(pairs, place, examples, extractor, seed)
            detector.taught, detector.likenesses = signatures(pairs)
            return detector
        if method:
            raise io.InputError(f"{folder}: too small or too faint for {method}; use cag-lite: {', '.join(unseen)}")
        warn_about("Using cag-lite, which takes longer, since these are too small or too faint for cag-few", unseen)
    return _from_scratch(pairs, place, method or "cag-lite", seed, steps)


def recipe(method: str, boxes: pd.DataFrame, scale: float) -> Settings:
    """More labels get more steps. Where all defects are small, so are cag-lite's crops, which halves a step's work."""
    steps = int(np.clip(STEPS_A_DEFECT * len(boxes), MIN_STEPS, MAX_STEPS))
    if method != "cag-lite":
        return slim_settings().scheduled(steps=steps)
    settings = lite_settings(steps // 2)  # Muon needs fewer
    return replace(settings, crop=SMALL_CROP) if scale * size_range(boxes)[1] <= MAX_SMALL_SIDE else settings


def _from_scratch(pairs: io.Pairs, place: pd.Series, method: str, seed: int, steps: int | None) -> ChangeDetector:
    boxes, held = pairs.boxes[~pairs.boxes["difficult"]], held_out_photos(pairs, place, seed)
    taught, tested = pairs.where(file=place.index.difference(held)), pairs.where(file=held)
    scales, side = choose_scales(boxes), int(np.median([max(image_size(file)) for file in pairs.photos["file"]]))
    problems = Problems()  # every mismatched pair is named before any training
    jobs = dict(readable(_registered, photo_files(tested), problems, "Aligning pairs"))
    with problems.collect():
        tiles = training_tiles(taught, pairs.classes, scales)
    problems.raise_any()

    design, settings = named(method, recipe(method, boxes, scales[0]))
    settings = settings.scheduled(steps=steps or settings.schedule.steps)
    network, _ = trained(design, tiles, settings, seed)
    detector = ChangeDetector(method, network, settings, pairs.classes, scales, side, UNINFORMED, pd.DataFrame())
    detector.taught, detector.likenesses = signatures(taught)
    is_new = not place[held].isin(place.drop(held)).any()
    detector.calibrate(detector.candidates(jobs), tested, place, is_new)
    return detector


def _registered(files: tuple[Path, Path]) -> tuple[object, ...]:
    """The arguments with which `align` need not search again. Keeping the photos instead would fill the memory."""
    return *files, NO_BOXES, align(*files).registration
