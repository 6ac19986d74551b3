"""Part I: recognising scenes from a few photos, with 2-SCL and its baselines."""

from gridlib.fewshot.baselines.matchingnet import MatchingNet
from gridlib.fewshot.baselines.protonet import ProtoNet
from gridlib.fewshot.baselines.r2d2 import R2D2
from gridlib.fewshot.baselines.relationnet import RelationNet
from gridlib.fewshot.baselines.relationnet2 import RelationNet2
from gridlib.fewshot.baselines.tadam import TADAM
from gridlib.fewshot.classifier import Classifier, train
from gridlib.fewshot.evaluation import Outcome, embed_photos, evaluate
from gridlib.fewshot.learner import Learner, trained
from gridlib.fewshot.methods import METHODS
from gridlib.fewshot.photos import Photos, load_photos
from gridlib.fewshot.settings import Settings, profile_resnet, profile_settings, single_model_settings
from gridlib.fewshot.trials import Splits, Trial, load_splits, trial, tuned
from gridlib.fewshot.twoscl import SupportTuned, Together, TwoSCL

__all__ = [
    "METHODS",
    "R2D2",
    "TADAM",
    "Classifier",
    "Learner",
    "MatchingNet",
    "Outcome",
    "Photos",
    "ProtoNet",
    "RelationNet",
    "RelationNet2",
    "Settings",
    "Splits",
    "SupportTuned",
    "Together",
    "Trial",
    "TwoSCL",
    "embed_photos",
    "evaluate",
    "load_photos",
    "load_splits",
    "profile_resnet",
    "profile_settings",
    "single_model_settings",
    "train",
    "trained",
    "trial",
    "tuned",
]
