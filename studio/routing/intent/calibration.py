"""The logistic models that turn scores into decisions. `python -m benchmarks.routing_fit` writes their weights."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

Features = Mapping[str, float]
Calibration = dict[str, dict[str, float]]
"""Each decision's weight for each feature, and its `bias`."""

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
CERTAIN = 8.0
"""The log odds of what is known and not estimated."""


@cache
def calibration(has_encoder: bool) -> Calibration:
    """One set of weights serves every encoder, and another the lexical model."""
    weights: Calibration = json.loads(WEIGHTS_FILE.read_bytes())["encoder" if has_encoder else "lexical"]
    return weights


def log_odds(weights: Mapping[str, float], features: Features) -> float:
    return weights["bias"] + sum([weights[name] * value for name, value in features.items()])


def logit(probability: float) -> float:
    """Kept within the odds of certainty, so that what was taught holds at any threshold."""
    probability = min(max(probability, 0.001), 0.999)
    return math.log(probability / (1 - probability))


def several_skills_shift(label_counts: Sequence[int]) -> float:
    """What to add to the log odds of a second skill, by how often labelled messages have one. One in ten is usual."""
    several, labelled = sum(count > 1 for count in label_counts), sum(count > 0 for count in label_counts)
    return max(math.log(10 * (several + 1) / (labelled + 10)), -2)


def best_shift(odds: Sequence[float], in_scope: Sequence[bool]) -> float:
    """What to add to the log odds so that most of these labelled messages fall on their own side of 0.

    The count is smoothed and the shift has a cost, so that a few labels move it only a little.
    """
    shifts, signs = np.linspace(-3, 3, 61), np.where(in_scope, 1, -1)
    right = (1 + np.tanh(signs * (np.array(odds) + shifts[:, None]))).sum(axis=1) / 2
    return float(shifts[(right - 0.4 * shifts**2).argmax()])
