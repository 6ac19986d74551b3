"""Part II: finding defects by comparing an inspection photo with a reference, with CAG-Net and cag-lite."""

from gridlib.change.ablations import Ablated
from gridlib.change.baselines import BASELINES, MissingExtra
from gridlib.change.cagnet import CAGNet
from gridlib.change.comparison import compare
from gridlib.change.detector import Detector, detect, trained
from gridlib.change.fast import accelerated
from gridlib.change.inspector import Inspector, train
from gridlib.change.lite import CAGLite
from gridlib.change.pairs import PairSet, load_pairs
from gridlib.change.registration import register
from gridlib.change.settings import Settings, lite_settings, profile_settings
from gridlib.change.trials import Splits, Trial, load_splits, named, trial, tuned, variant

__all__ = [
    "BASELINES",
    "Ablated",
    "CAGLite",
    "CAGNet",
    "Detector",
    "Inspector",
    "MissingExtra",
    "PairSet",
    "Settings",
    "Splits",
    "Trial",
    "accelerated",
    "compare",
    "detect",
    "lite_settings",
    "load_pairs",
    "load_splits",
    "named",
    "profile_settings",
    "register",
    "train",
    "trained",
    "trial",
    "tuned",
    "variant",
]
