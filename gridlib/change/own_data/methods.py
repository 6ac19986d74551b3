"""What `train` can be asked for: the paper's detectors and ours."""

from dataclasses import replace

from gridlib.change.base.detector import Detector
from gridlib.change.base.settings import Settings
from gridlib.change.baselines import BASELINES
from gridlib.change.cagnet.network import CAGNet
from gridlib.change.own_data.lite import CAGLite


def named(name: str, settings: Settings) -> tuple[type[Detector], Settings]:
    """Returns the detector class behind `CAG-Net`, `cag-lite` or a baseline's name, and `settings` with its fusion.

    >>> method, settings = named("YOLOv8-c", Settings())
    >>> method.__name__, settings.fusion
    ('YOLOv8', 'c')
    """
    family, _, fusion = name.rpartition("-")
    if family in BASELINES and fusion in ("c", "d", "i"):
        return BASELINES[family], replace(settings, fusion=fusion)  # type: ignore[arg-type]
    if name not in ("CAG-Net", "cag-lite"):
        raise ValueError(
            f"No method {name!r}. Choose cag-few, cag-lite, CAG-Net, or one of {', '.join(BASELINES)} with -c or -d"
        )
    return CAGNet if name == "CAG-Net" else CAGLite, settings
