"""Settings of Part III. The defaults are the paper's, where it gives them; a variant is `dataclasses.replace`."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from gridlib.actions.data.sampling import Sampling
from gridlib.training import Schedule, by_profile


@dataclass(frozen=True)
class Settings:
    """The sizes, schedule and memory of a run. A *step* of video is one sampled frame; "ours" is not in the paper.

    >>> from dataclasses import replace
    >>> replace(Settings(), threshold=0.7).scheduled(epochs=10).schedule.epochs
    10
    """

    sampling: Sampling = Sampling()  # section 2.1: the inputs of eq. 1 and 2
    features: int = 0  # section 2.1: the channels of stored features, or 0 for streams; `learn_in_turn` sets it
    pathway_width: int = 64  # the channels of each of G_rgb, G_temp, P_rgb and P_temp in eq. 3; the value is ours
    width: int = 128  # the channels of S^k in eq. 6; the value is ours
    mask_probability: float = 0.15  # p_mask of eq. 4, as the chance to drop a block; the value is ours
    scale_attention: bool = True  # whether eq. 9 weighs the scales; without it they count alike. Our control
    granularity: bool = True  # whether eq. 10 is used, as in table 3
    window: int = 256  # T of section 2.1: the steps in a training window; the value is ours
    mirror: bool = True  # ours: half of the training windows are mirrored
    batch_size: int = 64  # N of eq. 20 and section 3.2, in windows
    steps_an_epoch: int = 17  # batches: a third of table 1's 3,319 training videos, 64 at a time
    schedule: Schedule = Schedule("adamw", 1e-4, epochs=40, weight_decay=0.05, warmup=0.25, pieces=2)  # section 3.2
    memory_share: float = 0.15  # n of eq. 14 as a share of the training videos: 500 of 3,319
    threshold: float = 0.55  # τ of eq. 18
    replay_weight: float = 0.6  # δ of eq. 19
    criteria: Literal["both", "error", "divergence", "random"] = "both"  # the terms of eq. 17; "random" is our control
    ewc_weight: float = 100.0  # λ of EWC, a baseline of section 3.3
    dark_weight: float = 0.1  # α of DER++, a baseline that we add

    def times(self, factor: float) -> Settings:
        """The same with more or fewer steps in each epoch."""
        return replace(self, steps_an_epoch=math.ceil(factor * self.steps_an_epoch))

    def scheduled(self, **changes: Any) -> Settings:
        """A copy with these fields of `schedule` changed."""
        return replace(self, schedule=replace(self.schedule, **changes))


def slim_settings() -> Settings:
    """Sizes that train in minutes on a CPU. `train` always uses these."""
    return Settings(
        Sampling(side=32),
        pathway_width=16,
        width=32,
        window=96,
        batch_size=8,
        steps_an_epoch=30,
        schedule=Schedule("adamw", 2e-3, epochs=6, weight_decay=0.05, warmup=0.1, clip=1),
    )


def thermal_settings() -> Settings:
    """For `fir-actions`. Its layouts differ in the way that people face, so mirroring would hide the change of task."""
    slim = replace(slim_settings(), sampling=Sampling(rate=5, side=16), window=32, mirror=False)
    return replace(slim, batch_size=16, steps_an_epoch=24).scheduled(optimizer="muon", epochs=4, rate=8e-3)


def profile_settings() -> Settings:
    """The `Settings` of the current profile: slim ones, fewer steps for `quick`, and the paper's for `paper`."""
    slim = slim_settings()
    tiny = replace(slim, window=32, batch_size=2, steps_an_epoch=1, schedule=replace(slim.schedule, epochs=2))
    brief = slim.times(2 / 3).scheduled(optimizer="muon", rate=8e-3)
    return by_profile(smoke=tiny, quick=brief, study=slim, paper=Settings())
