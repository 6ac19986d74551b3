"""Part III: finding workers' actions in video as the weather changes, with ISAS."""

from gridlib.actions.clips import Clip, load_clips, truth_of
from gridlib.actions.continual import FineTune, Learned, learn_in_turn
from gridlib.actions.isas import ISAS
from gridlib.actions.network import ActionNetwork
from gridlib.actions.replay import SelectiveReplay
from gridlib.actions.segments import TIOUS, localize, score
from gridlib.actions.settings import Settings, profile_settings

__all__ = [
    "ISAS",
    "TIOUS",
    "ActionNetwork",
    "Clip",
    "FineTune",
    "Learned",
    "SelectiveReplay",
    "Settings",
    "learn_in_turn",
    "load_clips",
    "localize",
    "profile_settings",
    "score",
    "truth_of",
]
