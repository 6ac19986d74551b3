"""ISAS and its baselines, by the names that the tables use."""

from gridlib.actions.base.continual import FineTune, Joint
from gridlib.actions.base.network import ActionNetwork
from gridlib.actions.baselines import (
    ASL,
    EWC,
    TSCNN,
    DERPlusPlus,
    ExperienceReplay,
    LongMemory,
    SVFormer,
    TadTR,
    TALLFormer,
    TriDet,
)
from gridlib.actions.isas.network import ISAS
from gridlib.actions.isas.replay import SelectiveReplay

Method = tuple[type[ActionNetwork], type[FineTune]]


METHODS: dict[str, Method] = {
    "ISAS": (ISAS, SelectiveReplay),
    "TS-CNN": (TSCNN, FineTune),
    "EWC": (ISAS, EWC),
    "TriDet": (TriDet, FineTune),
    "SVFormer": (SVFormer, FineTune),
    "fine-tune": (ISAS, FineTune),
    "joint": (ISAS, Joint),
    "ER": (ISAS, ExperienceReplay),
    "DER++": (ISAS, DERPlusPlus),
}

# Table 4 has one task, so these learn from all videos at once.
ONE_TASK: dict[str, Method] = {
    "ISAS": (ISAS, Joint),
    "TALLFormer": (TALLFormer, LongMemory),
    "TadTR": (TadTR, Joint),
    "ASL": (ASL, Joint),
    "TriDet": (TriDet, Joint),
}
