"""What ISAS is compared with: three networks, and the continual strategies that any network can be trained by."""

from gridlib.actions.baselines.ewc import EWC
from gridlib.actions.baselines.reservoir import DERPlusPlus, ExperienceReplay
from gridlib.actions.baselines.svformer import SVFormer
from gridlib.actions.baselines.tridet import TriDet
from gridlib.actions.baselines.tscnn import TSCNN

__all__ = ["EWC", "TSCNN", "DERPlusPlus", "ExperienceReplay", "SVFormer", "TriDet"]
