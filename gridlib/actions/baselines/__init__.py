"""What ISAS is compared with: six networks, and the continual strategies that any network can be trained by."""

from gridlib.actions.baselines.asl import ASL
from gridlib.actions.baselines.ewc import EWC
from gridlib.actions.baselines.reservoir import DERPlusPlus, ExperienceReplay
from gridlib.actions.baselines.svformer import SVFormer
from gridlib.actions.baselines.tadtr import TadTR
from gridlib.actions.baselines.tallformer import LongMemory, TALLFormer
from gridlib.actions.baselines.tridet import TriDet
from gridlib.actions.baselines.tscnn import TSCNN

__all__ = [
    "ASL",
    "EWC",
    "TSCNN",
    "DERPlusPlus",
    "ExperienceReplay",
    "LongMemory",
    "SVFormer",
    "TALLFormer",
    "TadTR",
    "TriDet",
]
