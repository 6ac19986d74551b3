"""Part II: finding defects by comparing an inspection photo with a reference, with CAG-Net and cag-lite."""

from gridlib.change.base.detector import Detector, detect, trained
from gridlib.change.base.settings import Settings, lite_settings, profile_settings
from gridlib.change.baselines import BASELINES, MissingExtra
from gridlib.change.baselines.ablations import Ablated
from gridlib.change.cagnet.network import CAGNet
from gridlib.change.data.pairs import PairSet, load_pairs
from gridlib.change.data.registration import register
from gridlib.change.experiments.trials import Trial, facts, load_splits, trial, tuned
from gridlib.change.own_data.comparison import compare
from gridlib.change.own_data.detector import ChangeDetector
from gridlib.change.own_data.fast import accelerated
from gridlib.change.own_data.few import FewPairDetector
from gridlib.change.own_data.lite import CAGLite
from gridlib.change.own_data.methods import named
from gridlib.change.own_data.recipes import train
from gridlib.training.trials import Splits

__all__ = [
    "BASELINES",
    "Ablated",
    "CAGLite",
    "CAGNet",
    "ChangeDetector",
    "Detector",
    "FewPairDetector",
    "MissingExtra",
    "PairSet",
    "Settings",
    "Splits",
    "Trial",
    "accelerated",
    "compare",
    "detect",
    "facts",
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
]
