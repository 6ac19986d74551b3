"""Settings of Part II. The defaults are the paper's; a variant is `dataclasses.replace`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from gridlib.training import Schedule, by_profile

Fusion = Literal["c", "d", "i"]  # channels stacked, features' difference, inspection alone


@dataclass(frozen=True)
class Head:
    """The Faster R-CNN head of section 3.3. The paper gives the anchors; the rest is Faster R-CNN's usual values."""

    # One a level, in pixels of a 640-pixel photo; they shrink with it.
    anchor_sizes: tuple[int, ...] = (32, 64, 128, 256)
    anchor_ratios: tuple[float, ...] = (0.25, 0.5, 1, 2, 4)  # height over width
    proposals: int = 1000  # kept for each image; twice as many in training
    regions: int = 512  # proposals that the second stage trains on, for each image
    pooled_side: int = 7  # of the grid that RoIAlign reads from each proposal
    hidden: int = 1024  # the width of the second stage's two linear layers


@dataclass(frozen=True)
class Settings:
    """How a detector of Part II is built and trained. The defaults are the paper's.

    >>> replace(Settings(), gate_relu=False).scheduled(epochs=10).schedule.epochs
    10
    """

    size: int = 640  # section 4.2: the side that a pair is resized to, in pixels
    crop: int = 640  # section 4.2: the side of a training crop, in pixels
    widths: tuple[int, ...] = (64, 96, 128, 256)  # section 3.1.1: the channels of f1 and f2 at each stage
    depths: tuple[int, ...] = (3, 3, 4, 3)  # section 3.1.1: the encoder's blocks at each stage
    embedding_norm: bool = False  # ours, for an encoder that starts from scratch: BatchNorm and ReLU open each stage
    pyramid_width: int = 256  # eq. 6: the channels of C and P. The paper gives none
    gate_relu: bool = True  # eq. 3: a ReLU before the sigmoid, as printed
    accumulate: bool = False  # eq. 6: a level adds only its neighbour, as printed. True adds all coarser levels
    head: Head = Head()  # section 3.3
    batch_size: int = 8  # section 4.2: pairs a step
    # Section 4.2: the optimiser, the learning rate and the epochs.
    schedule: Schedule = Schedule("adamw", 1e-4, 300, momentum=0.5, weight_decay=5e-4, warmup=0, decay="linear")
    encoder_weights: Path | None = None  # section 4.2: an ELGC-Net checkpoint to start the encoder from
    scale: Literal["slim", "paper"] = "paper"  # section 5.1: a baseline at the paper's size, or a small one
    fusion: Fusion = "d"  # section 5.1: how a baseline is given the pair
    encoder: Literal["elgca", "resnet"] = "elgca"  # Table 3, for `Ablated`: the encoder
    change: Literal["cagm", "difference", "difference and inspection"] = "cagm"  # Table 3: what joins the two photos
    decoder: Literal["dffm", "fpn"] = "dffm"  # Table 3: the decoder

    def scheduled(self, **changes: Any) -> Settings:
        """A copy with these fields of the `schedule` changed."""
        return replace(self, schedule=replace(self.schedule, **changes))


def lite_settings(steps: int = 4000) -> Settings:
    """The recipe of cag-lite, chosen on DeepPCB's validation pairs, as `Settings` for `steps` training steps."""
    schedule = Schedule("muon", 2e-2, steps=steps, weight_decay=0.05, decay="linear", clip=5)
    return Settings(size=320, crop=96, batch_size=16, schedule=schedule)


def slim_settings() -> Settings:
    """Narrow networks on small crops, which a CPU trains in minutes."""
    return Settings(
        size=320,
        crop=128,
        scale="slim",
        widths=(16, 32, 48, 64),
        depths=(1, 1, 1, 1),
        embedding_norm=True,
        pyramid_width=32,
        head=Head(proposals=64, regions=32, pooled_side=4, hidden=128),
        schedule=Schedule("adamw", 3e-3, steps=1000, weight_decay=0.05, decay="linear", clip=1),
    )


def profile_settings() -> Settings:
    """Returns the `Settings` that the current `GRIDLIB_PROFILE` affords: the paper's only under `paper`."""
    slim = slim_settings()
    tiny = replace(slim, size=96, crop=64, batch_size=2, schedule=replace(slim.schedule, steps=3))
    brief = replace(slim, crop=96).scheduled(optimizer="muon", rate=6e-3, steps=450)
    return by_profile(smoke=tiny, quick=brief, study=slim, paper=Settings())
