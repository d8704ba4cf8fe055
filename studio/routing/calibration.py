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
        return self.bias + sum([weight * features[name] for name, weight in self.weights.items()])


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
        -2.22,
        score=18.7,
        best_score=0.28,
        kinship=-1.95,
        typical=-15.06,
        unexplained=8.9,
        own_word=-3.5,
        each_a_word=5.97,
        length=0.3,
        scarcity=-6.53,
    ),
    switch=Odds(
        -4.23,
        score=2.2,
        core_score=5.4,
        own_word=1.38,
        previous_word=-0.58,
        assent=0.63,
        kindred_score=-3.21,
        lead=1.16,
        typical_lead=3.33,
        typical=-0.51,
        odds=0.15,
        kinship=3.13,
        kindred_request=-0.4,
        spoken_lead=1.41,
        spoken_typical_lead=1.77,
        accepted=0.71,
        accepted_lead=4.45,
        accepted_typical=1.28,
        answering=-0.72,
        detail=-1.03,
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
        -2.97,
        score=15.26,
        best_score=-1.77,
        kinship=0.0,
        typical=-17.42,
        unexplained=-17.42,
        own_word=0.58,
        each_a_word=5.82,
        length=-0.56,
        scarcity=-4.2,
    ),
    switch=Odds(
        -2.84,
        score=-0.02,
        core_score=4.4,
        own_word=1.77,
        previous_word=-0.98,
        assent=0.42,
        kindred_score=0.0,
        lead=3.1,
        typical_lead=-1.06,
        typical=2.52,
        odds=0.0,
        kinship=0.0,
        kindred_request=0.0,
        spoken_lead=4.19,
        spoken_typical_lead=0.62,
        accepted=0.38,
        accepted_lead=3.6,
        accepted_typical=3.32,
        answering=-0.59,
        detail=-0.66,
    ),
)
