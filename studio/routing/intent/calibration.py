"""The weights that turn evidence into odds. They are the same for every workspace.

`python -m benchmarks.routing_fit` fits them to public data sets, and to small workspaces drawn from those.
"""

from collections.abc import Mapping
from dataclasses import dataclass

Features = Mapping[str, float]


class LogisticModel:
    """A logistic model: features in, log odds out."""

    def __init__(self, bias: float, **weights: float) -> None:
        self.bias, self.weights = bias, weights

    def __call__(self, features: Features) -> float:
        return self.bias + sum([weight * features[name] for name, weight in self.weights.items()])


@dataclass(frozen=True)
class Calibration:
    in_scope: LogisticModel
    """That a text asks for its best skill, and not for something that no skill does."""
    separate: LogisticModel
    """That a clause is a request of its own."""
    companion: LogisticModel
    """That a request needs a second skill too, as "I lost it at the pool" may."""
    switch: LogisticModel
    """That a turn leaves the previous route for another skill."""


EMBEDDING_WEIGHTS = Calibration(
    in_scope=LogisticModel(
        -3.59,
        score=9.65,
        second=7.45,
        centroid_similarity=7.18,
        shared=3.97,
        everyday=-2.55,
        skills=-0.54,
        scarcity=2.1,
    ),
    separate=LogisticModel(
        -0.01,
        odds=0.42,
        margin=5.4,
        in_whole=11.38,
        typical_of_whole=-2.89,
        known_in_whole=-1.0,
        known_odds=0.18,
        overlap=-3.04,
        class_similarity=-1.38,
        length=0.26,
        emphatic=0.95,
        contrast=-0.47,
        skills=-0.6,
    ),
    companion=LogisticModel(
        0.38,
        score=15.07,
        best_score=1.66,
        class_similarity=-5.5,
        centroid_similarity=-8.39,
        unexplained=6.16,
        own_word=-2.91,
        each_a_word=4.72,
        length=-0.02,
        crowd=-8.69,
        scarcity=-10.78,
    ),
    switch=LogisticModel(
        -4.23,
        score=2.16,
        core_score=5.39,
        own_word=1.37,
        previous_word=-0.56,
        assent=0.65,
        kindred_score=-3.25,
        lead=1.23,
        typical_lead=3.33,
        centroid_similarity=-0.44,
        odds=0.14,
        class_similarity=3.09,
        kindred_request=-0.38,
        spoken_lead=1.42,
        spoken_typical_lead=1.76,
        accepted=0.68,
        accepted_lead=4.45,
        accepted_typical=1.34,
        answering=-0.71,
        detail=-1.01,
    ),
)
LEXICAL_WEIGHTS = Calibration(
    in_scope=LogisticModel(
        -1.16,
        score=13.74,
        second=7.91,
        centroid_similarity=7.02,
        shared=0.31,
        everyday=-1.65,
        skills=-0.76,
        scarcity=0.98,
    ),
    separate=LogisticModel(
        -1.98,
        odds=0.21,
        margin=6.58,
        in_whole=13.5,
        typical_of_whole=-8.57,
        known_in_whole=-2.8,
        known_odds=0.41,
        overlap=0.47,
        class_similarity=0.0,
        length=0.68,
        emphatic=1.22,
        contrast=-1.18,
        skills=-0.73,
    ),
    companion=LogisticModel(
        0.18,
        score=13.74,
        best_score=-0.51,
        class_similarity=0.0,
        centroid_similarity=-14.32,
        unexplained=-14.32,
        own_word=-0.35,
        each_a_word=5.13,
        length=-0.57,
        crowd=-10.96,
        scarcity=-9.01,
    ),
    switch=LogisticModel(
        -2.82,
        score=-0.05,
        core_score=4.36,
        own_word=1.88,
        previous_word=-1.12,
        assent=0.36,
        kindred_score=0.0,
        lead=3.08,
        typical_lead=-1.2,
        centroid_similarity=2.53,
        odds=0.01,
        class_similarity=0.0,
        kindred_request=0.0,
        spoken_lead=4.37,
        spoken_typical_lead=-0.36,
        accepted=0.44,
        accepted_lead=3.53,
        accepted_typical=3.4,
        answering=-0.56,
        detail=-0.72,
    ),
)
