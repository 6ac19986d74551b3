"""Part II: finding defects by comparing an inspection photo with a reference, with CAG-Net and cag-lite."""

from gridlib.change.cagnet import CAGNet
from gridlib.change.detector import Detector, detect, trained
from gridlib.change.lite import CAGLite
from gridlib.change.pairs import PairSet, load_pairs
from gridlib.change.registration import register
from gridlib.change.settings import Settings, lite_settings, profile_settings

__all__ = [
    "CAGLite",
    "CAGNet",
    "Detector",
    "PairSet",
    "Settings",
    "detect",
    "lite_settings",
    "load_pairs",
    "profile_settings",
    "register",
    "trained",
]
