"""The detector that cag-few gives, cross-validated over whole places."""

from dataclasses import dataclass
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
from gridlib.change.own_data.proposals import propose
from gridlib.change.own_data.ranker import Example, Ranker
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
    problems = Problems()
    found = dict(
        readable(
            lambda two: propose(comparable(align(*two)), extractor), photo_files(pairs), problems, "Comparing pairs"
        )
    )
    problems.raise_any()
    return [Example(found[file], truth) for file, truth in zip(pairs.photos["file"], box_rows(pairs, pairs.classes))]


def reach(examples: list[Example]) -> float:
    """The least share, of any class's true boxes, that some proposal matches: about the best AP to hope for there."""
    matched = np.concatenate([example.overlaps[:, :-1].max(0, initial=0) >= 0.5 for example in examples])
    return float(pd.Series(matched).groupby(np.concatenate([one.truth[:, 4] for one in examples])).mean().min())


def taught(
    pairs: io.Pairs, place: pd.Series, examples: list[Example], extractor: FeatureExtractor, seed: int
) -> FewPairDetector:
    """A detector that learns from every pair. Its report is on whole places, or on photos if there is only one."""
    classes, files = pairs.classes, np.array(place.index)
    groups = place.factorize()[0] if place.nunique() > 1 else np.arange(len(place))
    fold, found = (
        (np.random.default_rng(seed).permutation(groups.max() + 1) % FOLDS)[groups],
        dict[Path, pd.DataFrame](),
    )
    for number in set(fold):
        rest = [example for example, own in zip(examples, fold) if own != number]
        if any((example.overlaps >= 0.5).any() for example in rest):
            ranker = Ranker.fitted(rest, len(classes))
            found |= {
                files[at]: ranker.find(examples[at].proposals, classes, 0) for at in np.flatnonzero(fold == number)
            }
    own = {"network": extractor, "backbone": extractor.config, "ranker": Ranker.fitted(examples, len(classes))}
    detector = FewPairDetector(METHOD, Settings(), classes, [], 0, UNINFORMED, pd.DataFrame(), **own)  # type: ignore[arg-type]
    rows = detector.table(one.assign(file=file) for file, one in found.items())
    detector.calibrate(rows, pairs.where(file=list(found)), place, is_new=place.nunique() > 1)
    return detector
