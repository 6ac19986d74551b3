"""Scores, as fractions in [0, 1], and their 95% intervals."""

from gridlib.metrics.classification import binary_scores, classification_scores, confusion
from gridlib.metrics.continual import backward_transfer, continual_scores, final_average, forgetting, scenario_gap
from gridlib.metrics.intervals import Interval, interval, paired_interval
