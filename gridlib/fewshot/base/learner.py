"""What every few-shot method is: an embedding, a way to score queries against a support set, and its training."""

import torch.nn.functional as F
from torch import Tensor, nn

from gridlib.fewshot.base.backbones import build_backbone, pool
from gridlib.fewshot.base.settings import Settings
from gridlib.fewshot.data.episodes import RandomEpisodes, way_labels
from gridlib.fewshot.data.photos import Photos
from gridlib.training import Run, Schedule, fit, seeded
from gridlib.training.device import full_precision


class Learner(nn.Module):
    """Subclass this and write `score` to add a method. It then trains on episodes, with everyone's budget."""

    pooled_blocks = 4
    least_training_ways = 0

    def __init__(self, settings: Settings):
        super().__init__()
        self.backbone = build_backbone(settings.backbone, min(self.pooled_blocks, settings.pooled_blocks))

    def embed(self, images: Tensor) -> Tensor:
        """(N, 3, H, W) to (N, ...): whatever can be computed once a photo and reused in every episode."""
        return pool(self.backbone(images))

    def score(self, support: Tensor, queries: Tensor) -> Tensor:
        """Embedded support (E, n_way, n_shot, ...) and queries (E, Q, ...) of E episodes, to scores (E, Q, n_way)."""
        raise NotImplementedError(f"{type(self).__name__} needs a score method")

    def embed_episode(self, views: Tensor, n_shot: int) -> tuple[Tensor, Tensor, Tensor]:
        """A training episode's support and queries, as `score` takes them, and the queries' ways."""
        features = self.embed(views.flatten(0, 2)).unflatten(0, views.shape[:3])
        queries = features[:, :, n_shot:]
        return (
            features[:, :, :n_shot],
            queries.flatten(1, 2),
            way_labels(queries.shape[1], queries.shape[2], views.device),
        )

    def forward(self, views: Tensor, n_shot: int, classes: Tensor) -> dict[str, Tensor]:
        support, queries, ways = self.embed_episode(views, n_shot)
        with full_precision(views):
            return {"classification": F.cross_entropy(self.score(support, queries)[0], ways)}

    def episodes(self, photos: Photos, settings: Settings) -> RandomEpisodes:
        """The training episodes, with five queries a class."""
        n_way = max(settings.n_way, self.least_training_ways)
        return RandomEpisodes(photos, settings.augmentation, settings.photos_an_epoch, n_way, settings.n_shot, 5)

    def learn(self, photos: Photos, settings: Settings, seed: int) -> list[Run]:
        """Train on the base classes, and return one run a stage."""
        schedule = adam(settings, settings.baseline_epochs)
        return [fit(self, self.episodes(photos, settings), schedule, name=type(self).__name__, seed=seed)]


def adam(settings: Settings, epochs: int) -> Schedule:
    """The baselines' schedule, at their tuned learning rate."""
    return Schedule("adamw", 1e-3 * settings.rate_factor, epochs, weight_decay=0.01)


def trained[L: Learner](method: type[L], photos: Photos, settings: Settings, seed: int = 0) -> tuple[L, list[Run]]:
    """Build `method` and train it on the base `photos`, or fetch that from the run store. Gives it and a run a stage.

    >>> from gridlib import book, fewshot
    >>> settings = fewshot.profile_settings()
    >>> splits = fewshot.load_splits(book.data.photos("drawn"), settings.size)
    >>> learner, runs = fewshot.trained(fewshot.TwoSCL, splits.base, settings)
    >>> [list(run.history) for run in runs]
    [['global', 'local'], ['contrastive', 'classification']]
    >>> fewshot.evaluate(learner, splits.test, n_shot=1, episodes=3).accuracy().count
    3
    """
    with seeded(seed):
        learner = method(settings)
        return learner, learner.learn(photos, settings, seed)
