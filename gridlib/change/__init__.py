"""Part II: finding defects by comparing an inspection photo with a reference, with CAG-Net."""

from gridlib.change.cagnet import CAGNet
from gridlib.change.detector import Detector, detect, trained
from gridlib.change.pairs import PairSet, load_pairs
from gridlib.change.registration import register
from gridlib.change.settings import Settings, profile_settings

__all__ = [
    "CAGNet",
    "Detector",
    "PairSet",
    "Settings",
    "detect",
    "load_pairs",
    "profile_settings",
    "register",
    "trained",
]
