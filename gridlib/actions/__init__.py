"""Part III: finding workers' actions in video as the weather changes, with ISAS."""

from gridlib.actions.clips import Clip, load_clips, truth_of
from gridlib.actions.continual import FineTune, Joint, Learned, learn_in_turn
from gridlib.actions.excerpts import ExcerptReplay
from gridlib.actions.isas import ISAS
from gridlib.actions.lite import ISASLite
from gridlib.actions.network import ActionNetwork
from gridlib.actions.plain import Plain
from gridlib.actions.recognizer import Recognizer, train
from gridlib.actions.replay import SelectiveReplay
from gridlib.actions.segments import TIOUS, localize, score
from gridlib.actions.settings import Settings, profile_settings
from gridlib.actions.trials import METHODS, Splits, Trial, load_splits, trial, tuned

__all__ = [
    "ISAS",
    "METHODS",
    "TIOUS",
    "ActionNetwork",
    "Clip",
    "ExcerptReplay",
    "FineTune",
    "ISASLite",
    "Joint",
    "Learned",
    "Plain",
    "Recognizer",
    "SelectiveReplay",
    "Settings",
    "Splits",
    "Trial",
    "learn_in_turn",
    "load_clips",
    "load_splits",
    "localize",
    "profile_settings",
    "score",
    "train",
    "trial",
    "truth_of",
    "tuned",
]
