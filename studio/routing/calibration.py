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
    switch: Odds
    """That a turn leaves the previous route for another skill."""


BY_MEANING = Calibration(
    in_scope=Odds(
        -2.67, score=6.94, second=7.62, typical=7.89, shared=4.77, everyday=-2.9, skills=-0.68, scarcity=1.68
    ),
    separate=Odds(
        -1.1,
        odds=0.41,
        margin=4.06,
        in_whole=13.61,
        typical_of_whole=-4.86,
        known_in_whole=-0.76,
        known_odds=0.13,
        overlap=-3.41,
        kinship=-0.99,
        length=0.64,
        emphatic=0.95,
        contrast=-1.43,
        skills=-0.58,
    ),
    switch=Odds(
        -2.44,
        score=6.92,
        typical=3.23,
        odds=0.23,
        previous_score=-7.57,
        kinship=1.2,
        offered=-2.05,
        offer_agreed=13.15,
        previous_offered=-3.29,
        answering=-1.29,
        detail=-3.13,
    ),
)
BY_WORDS = Calibration(
    in_scope=Odds(
        -1.27, score=13.78, second=7.9, typical=7.02, shared=0.29, everyday=-1.46, skills=-0.76, scarcity=0.97
    ),
    separate=Odds(
        -2.23,
        odds=0.21,
        margin=7.24,
        in_whole=13.01,
        typical_of_whole=-9.4,
        known_in_whole=-2.78,
        known_odds=0.41,
        overlap=0.23,
        kinship=0.0,
        length=0.74,
        emphatic=1.24,
        contrast=-1.12,
        skills=-0.85,
    ),
    switch=Odds(
        -3.06,
        score=7.59,
        typical=1.11,
        odds=0.33,
        previous_score=-4.55,
        kinship=0.0,
        offered=1.5,
        offer_agreed=12.86,
        previous_offered=-5.45,
        answering=-1.34,
        detail=0.14,
    ),
)
