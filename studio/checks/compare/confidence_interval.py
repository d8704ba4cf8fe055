"""How sure a success rate is, when it comes from a few scenarios that were each run several times."""

from collections.abc import Sequence
from math import sqrt

_Z = 1.96


def success_interval(groups: Sequence[Sequence[bool]]) -> tuple[float, float]:
    """The 95% Wilson interval of the pooled rate. Each group is the repeats of one scenario."""
    if not (runs := sum(map(len, groups))):
        return 0.0, 1.0
    rate, size = sum(map(sum, groups)) / runs, _effective_runs(groups)
    centre = rate + _Z**2 / (2 * size)
    spread = _Z * sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2))
    scale = 1 + _Z**2 / size
    return max(0.0, min(rate, (centre - spread) / scale)), min(1.0, max(rate, (centre + spread) / scale))


def _effective_runs(groups: Sequence[Sequence[bool]]) -> float:
    """Repeats that always agree add nothing: ten at temperature 0 are one observation, not ten."""
    runs, passes = sum(map(len, groups)), sum(map(sum, groups))
    repeated = [group for group in groups if len(group) > 1]
    correlation = 1.0
    if repeated and 0 < passes < runs:
        within = sum(map(_squares, repeated)) / sum(len(group) - 1 for group in repeated)
        overall = passes * (runs - passes) / runs / (runs - 1)
        correlation = max(0.0, 1 - within / overall)
    typical_repeats = sum(len(group) ** 2 for group in groups) / runs
    return runs / (1 + (typical_repeats - 1) * correlation)


def _squares(group: Sequence[bool]) -> float:
    return sum(group) * (len(group) - sum(group)) / len(group)
