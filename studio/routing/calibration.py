"""The weights that turn evidence into odds. They are the same for every workspace.

`python -m benchmarks.routing_fit` fits them to public data sets, and to small workspaces drawn from those.
"""

from collections.abc import Mapping
from dataclasses import dataclass

Features = Mapping[str, float]


class Odds:
    """A logistic model: features in, log odds out."""

    def __init__(self, bias: float, **weights: float) -> None:
        self.bias, self.weights = bias, weights

    def __call__(self, features: Features) -> float:
        return self.bias + sum(weight * features[name] for name, weight in self.weights.items())


@dataclass(frozen=True)
class Calibration:
    in_scope: Odds
    """That a text asks for its best skill, and not for something that no skill does."""
    separate: Odds
    """That a clause is a request of its own."""
    companion: Odds
    """That a request needs a second skill too, as "I lost it at the pool" may."""
    switch: Odds
    """That a turn leaves the previous route for another skill."""


BY_MEANING = Calibration(
    in_scope=Odds(
        -3.43, score=9.55, second=7.3, typical=7.39, shared=3.97, everyday=-2.5, skills=-0.54, scarcity=2.07
    ),
    separate=Odds(
        -0.4,
        odds=0.43,
        margin=5.92,
        in_whole=11.56,
        typical_of_whole=-3.75,
        known_in_whole=-1.12,
        known_odds=0.23,
        overlap=-3.08,
        kinship=-1.35,
        length=0.32,
        emphatic=0.95,
        contrast=-0.48,
        skills=-0.69,
    ),
    companion=Odds(
        -3.08,
        score=18.59,
        best_score=-1.54,
        kinship=-1.04,
        typical=-12.35,
        unexplained=7.47,
        own_word=-2.59,
        each_a_word=5.83,
        length=0.37,
        scarcity=-5.9,
    ),
    switch=Odds(
        -4.3,
        score=2.39,
        core_score=5.28,
        own_word=1.35,
        previous_word=-0.4,
        assent=0.63,
        kindred_score=-3.1,
        lead=1.07,
        typical_lead=3.51,
        typical=-0.55,
        odds=0.16,
        kinship=3.12,
        kindred_request=-0.41,
        spoken_lead=1.39,
        spoken_typical_lead=1.69,
        accepted=0.76,
        accepted_lead=4.26,
        accepted_typical=1.48,
        answering=-0.68,
        detail=-1.11,
    ),
)
BY_WORDS = Calibration(
    in_scope=Odds(
        -1.04,
        score=13.73,
        second=7.87,
        typical=7.23,
        shared=0.32,
        everyday=-1.54,
        skills=-0.74,
        scarcity=0.99,
    ),
    separate=Odds(
        -2.44,
        odds=0.22,
        margin=7.17,
        in_whole=13.07,
        typical_of_whole=-9.43,
        known_in_whole=-2.74,
        known_odds=0.45,
        overlap=0.17,
        kinship=0.0,
        length=0.72,
        emphatic=1.24,
        contrast=-1.11,
        skills=-0.86,
    ),
    companion=Odds(
        -3.14,
        score=13.91,
        best_score=-2.2,
        kinship=0.0,
        typical=-14.35,
        unexplained=-14.35,
        own_word=-0.23,
        each_a_word=5.65,
        length=-0.26,
        scarcity=-4.4,
    ),
    switch=Odds(
        -2.82,
        score=-0.06,
        core_score=4.29,
        own_word=1.76,
        previous_word=-0.93,
        assent=0.45,
        kindred_score=0.0,
        lead=3.22,
        typical_lead=-0.9,
        typical=2.41,
        odds=-0.01,
        kinship=0.0,
        kindred_request=0.0,
        spoken_lead=4.06,
        spoken_typical_lead=0.74,
        accepted=0.33,
        accepted_lead=3.79,
        accepted_typical=2.77,
        answering=-0.61,
        detail=-0.59,
    ),
)
