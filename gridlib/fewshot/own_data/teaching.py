"""From a folder of classes to a classifier."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gridlib import io
from gridlib.fewshot.base.learner import Learner, trained
from gridlib.fewshot.base.settings import Settings
from gridlib.fewshot.baselines.methods import METHODS
from gridlib.fewshot.data.photos import Photos
from gridlib.fewshot.own_data import open_set, validation
from gridlib.fewshot.own_data.classifier import MIN_CONTRAST, OURS, UNSURE, Classifier, outcomes
from gridlib.fewshot.own_data.copies import near_duplicates
from gridlib.fewshot.own_data.descriptions import Network, describe_files, square
from gridlib.fewshot.own_data.features import SIZE
from gridlib.io.depth import Levels
from gridlib.io.images import deep_range, image_size
from gridlib.training import seeded
from gridlib.training.dinov2 import BACKBONE, FeatureExtractor
from gridlib.training.parallel import in_threads

SLIM = Settings(size=48).stage_2(epochs=10)  # for a paper's method
TINY_SIDE = 64  # pixels; faults in photos this small are found better if they are enlarged to only half of `SIZE`
MAX_UNVALIDATED_THRESHOLD = 0.15


def train(
    folder: str | Path,
    method: str = OURS,
    seed: int = 0,
    backbone: str | Path = BACKBONE,
    settings: Settings = SLIM,
) -> Classifier:
    """Learn the classes in `folder`, a subfolder each, from one photo a class or from thousands.

    With one class, such as `normal`, the classifier is an anomaly detector: all else is `unsure`. The threshold is set
    by cross-validation, so that about one new photo in ten of the taught classes is `unsure`. Print the classifier to
    see its cross-validated score.

    `backbone` is a DINOv2, by its name on the hub or its folder. A paper's `method`, such as "2-SCL", needs none: it
    trains from scratch on these photos, with `settings`, and is not cross-validated.
    """
    if method not in (OURS, *METHODS):
        raise ValueError(f"No method {method!r}. Choose from {', '.join([OURS, *METHODS])}")
    table = io.read_class_folders(folder)
    codes, names = pd.factorize(table["label"], sort=True)
    files, labels, classes = list(table["file"]), torch.from_numpy(codes), list(names)
    if UNSURE in classes:
        raise io.InputError(
            f"{Path(folder, UNSURE)}: that is the answer for photos that fit no class; move or rename it"
        )
    levels = deep_range(files)
    network: Network
    if method == OURS:
        is_tiny = len(classes) == 1 and all(max(image_size(file)) <= TINY_SIDE for file in files)
        network, settings = FeatureExtractor.pretrained(backbone), Settings(size=SIZE // 2 if is_tiny else SIZE)
    else:
        network = _from_scratch(METHODS[method], files, labels, classes, levels, settings, seed)

    with seeded(seed):
        chosen = validation.balanced_sample(labels)
    features, thumbnails, contrasts = [], [], []
    patches: dict[int, Tensor | None] = dict.fromkeys(chosen.tolist())
    for number, photo in enumerate(describe_files(network, files, settings.size, levels)):
        features.append(photo.features)
        thumbnails.append(photo.thumbnail)
        contrasts.append(photo.contrast)
        if method == OURS and number in patches:
            patches[number] = photo.patches.half()
    model = Classifier(
        method,
        network,
        settings,
        classes,
        torch.stack(features),
        labels,
        # Under every nearest class's probability, however many classes there are: only a strange photo is unsure.
        threshold=min(MAX_UNVALIDATED_THRESHOLD, 0.5 / len(classes)),
        backbone=getattr(network, "config", None),
        levels=levels,
        # Where a whole class is faint, such as cool joints on the scale of hot ones, a faint photo is not blank.
        min_contrast=min(MIN_CONTRAST, float(pd.Series(contrasts).groupby(codes).median().min()) / 2),
        thumbnails=torch.stack(thumbnails),
    )
    if method != OURS:  # its network has learned from every photo, so none can be held out
        return model
    with seeded(seed):
        return cross_validated(model, chosen, torch.stack(list(patches.values())))  # type: ignore[arg-type]


def cross_validated(model: Classifier, chosen: Tensor, patches: Tensor) -> Classifier:
    """The model with a memory of `patches` (chosen, patches, width), and with what holding those photos out shows."""
    features, labels = model.features, model.labels
    kept = open_set.coreset(patches.flatten(0, 1))
    memory, owners = patches.flatten(0, 1)[kept], chosen[kept // patches.shape[1]]
    assert model.thumbnails is not None
    repeats, fixed_camera = near_duplicates(chosen, features, model.class_tokens(features), model.thumbnails, labels)
    answers = validation.held_out_answers(features, labels, chosen, repeats)
    if answers["group"].nunique() < validation.MIN_GROUPS:
        return replace(model, memory=memory)

    worst, distances = torch.zeros(2, len(chosen))
    for row, others in enumerate(~repeats):
        worst[row] = open_set.worst_patches(open_set.patch_distances(patches[row], memory[others[owners]]))
        distances[row] = open_set.photo_distance(worst[row], features[chosen[row]], features[others])
    scores = validation.held_out_scores(answers, distances, labels[chosen], len(model.classes))
    threshold = validation.threshold_for(scores)

    # The photo that sets the threshold counts as unsure, or a handful of photos would always score 100%.
    report = outcomes(answers["named"] == answers["label"], pd.Series(scores <= threshold, answers.index))
    report = report.assign(label=[model.classes[label] for label in answers["label"]], group=answers["group"])
    return replace(
        model,
        threshold=threshold,
        memory=memory,
        usual_distances=validation.usual_distances(distances, labels[chosen], len(model.classes)),
        usual_worst=float(worst.median()),
        held_out=report[~fixed_camera.numpy()[report.index]],  # those had their likes among the taught
    )


def _from_scratch(
    method: type[Learner],
    files: list[Path],
    labels: Tensor,
    classes: list[str],
    levels: Levels | None,
    settings: Settings,
    seed: int,
) -> Learner:
    side = settings.size * 3 // 2  # so that crops stay sharp
    pixels = np.stack(list(in_threads(lambda file: square(file, side, levels), files, "Reading photos")))
    # A small class is repeated until it fills an episode. Each repeat is augmented anew.
    rows = torch.repeat_interleave(-(-2 * settings.n_shot // labels.bincount()[labels]))
    return trained(method, Photos(pixels[rows.numpy()], labels[rows], classes, settings.size), settings, seed)[0]
