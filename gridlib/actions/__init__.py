"""Part III: finding workers' actions in video as the weather changes, with ISAS.

A video goes one way, in training as in `predict`:

    decode, features  data/features.py  a file to frames, and each frame to the streams of one step
    windows           data/windows.py   steps to batches
    network           base/network.py   a window to scores and distances at each position
    segments          base/segments.py  those to a table of start, end, label and score
"""

from gridlib.actions.base.continual import FineTune, Joint, Learned, learn_in_turn
from gridlib.actions.base.network import ActionNetwork
from gridlib.actions.base.segments import TIOUS, localize, score
from gridlib.actions.base.settings import Settings, profile_settings, thermal_settings
from gridlib.actions.baselines.methods import ONE_TASK
from gridlib.actions.baselines.plain import Plain
from gridlib.actions.data.clips import Clip, load_clips, truth_of
from gridlib.actions.experiments.trials import TaskSplits, Trial, load_splits, trial, tuned
from gridlib.actions.isas.network import ISAS
from gridlib.actions.isas.replay import SelectiveReplay
from gridlib.actions.own_data.crew.recognizer import CrewRecognizer
from gridlib.actions.own_data.exemplars import ExemplarReplay
from gridlib.actions.own_data.lite import ISASLite
from gridlib.actions.own_data.methods import METHODS
from gridlib.actions.own_data.recipes import train
from gridlib.actions.own_data.recognizer import Recognizer

__all__ = [
    "ISAS",
    "METHODS",
    "ONE_TASK",
    "TIOUS",
    "ActionNetwork",
    "Clip",
    "CrewRecognizer",
    "ExemplarReplay",
    "FineTune",
    "ISASLite",
    "Joint",
    "Learned",
    "Plain",
    "Recognizer",
    "SelectiveReplay",
    "Settings",
    "TaskSplits",
    "Trial",
    "learn_in_turn",
    "load_clips",
    "load_splits",
    "localize",
    "profile_settings",
    "score",
    "thermal_settings",
    "train",
    "trial",
    "truth_of",
    "tuned",
]
