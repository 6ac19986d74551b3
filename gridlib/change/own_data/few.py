"""The detector that cag-few gives, cross-validated over whole places."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gridlib import io
from gridlib.change.base.settings import Settings
from gridlib.change.data.alignment import AlignedPair, align
from gridlib.change.data.pairs import box_rows, photo_files
from gridlib.change.own_data.colours import comparable
from gridlib.change.own_data.detector import ChangeDetector
from gridlib.change.own_data.proposals import Proposals, propose
from gridlib.change.own_data.ranker import Example, Ranker
from gridlib.io.boxes import CORNERS
from gridlib.io.labels import IGNORE
from gridlib.io.problems import Problems
from gridlib.metrics.thresholds import UNINFORMED
from gridlib.predictors.files import Facts, Tensors
from gridlib.predictors.model import readable
from gridlib.predictors.packing import under, unpacked
from gridlib.training.dinov2 import FeatureExtractor

METHOD, FOLDS = "cag-few", 5


@dataclass(repr=False, eq=False, kw_only=True)
class FewPairDetector(ChangeDetector):
    """A `ChangeDetector` whose `network` is a frozen DINOv2. Only the `ranker` is learnt."""

    kind = "few-pair detector"

    network: FeatureExtractor  # type: ignore[assignment]
    backbone: dict[str, Any]  # its shape
    ranker: Ranker

    @classmethod
    def restore(cls, facts: Facts, tensors: Tensors) -> Self:
        """The model whose fields `save` wrote."""
        network = FeatureExtractor(facts["backbone"], under("network", tensors))
        return unpacked(cls, facts, tensors, network=network)

    def align(self, *job: Any) -> AlignedPair:
        """The aligned pair, without any colour that only one photo has."""
        return comparable(super().align(*job))

    def find(self, pair: AlignedPair, min_score: float) -> pd.DataFrame:
        """The proposals that the ranker takes for defects."""
        return self.ranker.find(propose(pair, self.network), self.classes, min_score)


def examples_of(pairs: io.Pairs, extractor: FeatureExtractor) -> list[Example]:
    """Each pair's proposals. Every pair that cannot be aligned is named at once."""
    problems, files, difficult = Problems(), pairs.photos["file"], pairs.boxes[pairs.boxes["difficult"]]

    def proposals(two: tuple[Path, Path]) -> Proposals:
        return propose(comparable(align(*two)), extractor)

    found = dict(readable(proposals, photo_files(pairs), problems, "Comparing pairs"))
    problems.raise_any()
    return [
        Example(found[file], truth, difficult.loc[difficult["file"] == file, CORNERS].to_numpy(float))
        for file, truth in zip(files, box_rows(pairs, pairs.classes))
    ]


def reach(examples: list[Example], classes: list[str]) -> pd.Series:
    """The share of each class's true boxes that some proposal matches: about the best AP to hope for."""
    matched = np.concatenate([example.overlaps[:, :-1].max(0, initial=0) >= 0.5 for example in examples])
    return pd.Series(matched).groupby([classes[int(label)] for one in examples for label in one.truth[:, 4]]).mean()


def taught(
    pairs: io.Pairs, place: pd.Series, examples: list[Example], extractor: FeatureExtractor, seed: int
) -> FewPairDetector:
    """A detector that learns from every pair. Its report is on whole places, or on photos if only one has defects."""
    by_place = place[[len(example.truth) > 0 for example in examples]].nunique() > 1
    groups = place.factorize()[0] if by_place else np.arange(len(place))
    fold = (np.random.default_rng(seed).permutation(groups.max() + 1) % FOLDS)[groups]
    found, boxes = dict[Path, pd.DataFrame](), pairs.boxes.copy()
    for number in set(fold):
        rest, files = [example for example, own in zip(examples, fold) if own != number], place.index[fold == number]
        if any((example.overlaps >= 0.5).any() for example in rest):
            ranker, tested = Ranker.fitted(rest, len(pairs.classes)), compress(examples, fold == number)
            found |= {file: ranker.find(one.proposals, pairs.classes, 0) for file, one in zip(files, tested)}
            is_new = boxes["file"].isin(files) & ~boxes["label"].isin(reach(rest, pairs.classes).index)
            boxes.loc[is_new, ["label", "difficult"]] = IGNORE, True  # this fold cannot judge a class that it lacks
    own = {"network": extractor, "backbone": extractor.config, "ranker": Ranker.fitted(examples, len(pairs.classes))}
    detector = FewPairDetector(METHOD, Settings(), pairs.classes, [], 0, UNINFORMED, pd.DataFrame(), **own)  # type: ignore[arg-type]
    rows = detector.table(one.assign(file=file) for file, one in found.items())
    detector.calibrate(rows, io.Pairs(pairs.photos, boxes).where(file=list(found)), place, by_place)
    if unscored := sorted(set(pairs.classes) - set(boxes["label"])):
        detector.reliability += f" It is unknown for what was found at one place only: {', '.join(unscored)}."
    return detector
