"""Scores, as fractions in [0, 1], and their 95% intervals."""

from gridlib.metrics.average_precision import box_ap, box_map, precision_recall, segment_ap, segment_map
from gridlib.metrics.bootstrap import map_interval
from gridlib.metrics.classification import binary_scores, classification_scores, confusion
from gridlib.metrics.continual import backward_transfer, continual_scores, final_average, forgetting, scenario_gap
from gridlib.metrics.intervals import Interval, interval, paired_interval
from gridlib.metrics.thresholds import alarms, best_threshold, report

__all__ = [
    "Interval",
    "alarms",
    "backward_transfer",
    "best_threshold",
    "binary_scores",
    "box_ap",
    "box_map",
    "classification_scores",
    "confusion",
    "continual_scores",
    "final_average",
    "forgetting",
    "interval",
    "map_interval",
    "paired_interval",
    "precision_recall",
    "report",
    "scenario_gap",
    "segment_ap",
    "segment_map",
]
