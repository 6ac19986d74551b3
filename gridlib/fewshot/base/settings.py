"""Settings of Part I. The defaults are the paper's; a variant is `dataclasses.replace`."""

from dataclasses import dataclass, replace
from typing import Literal

from gridlib.fewshot.data.photos import Augmentation
from gridlib.training import Schedule, by_profile


@dataclass(frozen=True)
class Pretraining:
    """Stage 1: eq. 1 to 4, with the values of section 4.2."""

    global_weight: float = 0.7  # α₁ of eq. 4
    local_weight: float = 0.3  # α₂ of eq. 4
    global_temperature: float = 0.1  # τ of eq. 1
    local_temperature: float = 0.1  # τ₁ of eq. 3
    compare: Literal["aligned", "own"] = "aligned"  # eq. 2 as printed, or each map against its own values
    batch_size: int = 64  # N of eq. 1 and 3
    epochs: int = 20  # section 4.2; 0 leaves the stage out
    rate: float = 0.1  # section 4.2's learning rate


@dataclass(frozen=True)
class FineTuning:
    """Stage 2: eq. 5 to 7. The paper gives no learning rate for it."""

    contrastive_weight: float = 0.4  # β₁ of eq. 7, from section 4.6
    classification_weight: float = 0.6  # β₂ of eq. 7
    temperature: float = 0.05  # τ of eq. 5, from section 4.6
    batch_size: int = 16  # section 4.2; we count an episode's queries
    epochs: int = 30  # section 4.2; 0 leaves the stage out


@dataclass(frozen=True)
class Settings:
    """Everything that decides how a method of Part I is built, trained and scored.

    >>> Settings(n_shot=1).stage_2(temperature=0.1).finetuning.temperature
    0.1
    """

    backbone: str = "Conv-4"  # Table 1; or "ResNet-12" (Table 2), or our "narrow ResNet-12"
    size: int = 84  # pixels a side; the paper gives none
    n_way: int = 5  # classes in an episode, section 4.4
    n_shot: int = 5  # support photos of each class, section 4.4
    episodes: int = 600  # test episodes
    photos_an_epoch: int = 2000  # section 4.1's base set, so that an epoch costs the same on any data
    rate_factor: float = 1.0  # scales each method's learning rate on labelled photos: the one value tuned for each
    augmentation: Augmentation = Augmentation()  # section 4.2
    pretraining: Pretraining = Pretraining()  # stage 1
    finetuning: FineTuning = FineTuning()  # stage 2
    pooled_blocks: int = 4  # blocks that halve the map; fewer leave eq. 2 something to align on small photos

    @property
    def baseline_epochs(self) -> int:
        """As many images as 2-SCL passes through its backbone: both stages, two views of each photo."""
        return 2 * (self.pretraining.epochs + self.finetuning.epochs)

    def facts(self, switch: str = "", choice: object = "") -> dict[str, object]:
        """The columns that name these settings in a table of results."""
        return {"backbone": self.backbone, "shots": f"{self.n_shot}-shot", "switch": switch, "choice": choice}

    def times(self, factor: float) -> Settings:
        """The same with more or fewer steps, for every method and both stages."""
        return replace(self, photos_an_epoch=round(factor * self.photos_an_epoch))

    def stage_1(self, **changes: object) -> Settings:
        """A copy with these fields of `pretraining` changed."""
        return replace(self, pretraining=replace(self.pretraining, **changes))  # type: ignore[arg-type]

    def stage_2(self, **changes: object) -> Settings:
        """A copy with these fields of `finetuning` changed."""
        return replace(self, finetuning=replace(self.finetuning, **changes))  # type: ignore[arg-type]


def paper_schedule(rate: float, epochs: int) -> Schedule:
    """Section 4.2's optimiser."""
    return Schedule("sgd", rate, epochs, momentum=0.8, weight_decay=4e-4)


def profile_resnet() -> str:
    """The name of the ResNet-12 that the current profile affords."""
    narrow = "narrow ResNet-12"
    return by_profile(smoke=narrow, quick=narrow, study=narrow, paper="ResNet-12")


def profile_settings() -> Settings:
    """The sizes of the current `GRIDLIB_PROFILE`."""
    slim = Settings(size=32).stage_1(epochs=10).stage_2(epochs=10)
    tiny = Settings(size=32, episodes=4, photos_an_epoch=32).stage_1(epochs=1).stage_2(epochs=1)
    return by_profile(smoke=tiny, quick=slim.times(0.2), study=slim, paper=Settings())


def single_model_settings() -> Settings:
    """A chapter that trains one model, not dozens, can afford more pixels and the paper's whole stage 1."""
    larger = replace(profile_settings(), size=48).stage_1(epochs=20)
    return by_profile(smoke=profile_settings(), quick=larger.stage_2(epochs=6), study=larger, paper=Settings())
