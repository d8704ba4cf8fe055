"""One line for each figure, with its target."""

import statistics
from collections.abc import Sequence


def p95(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def report(label: str, value: float, unit: str, at_most: float | None = None, note: str = "") -> None:
    target = "" if at_most is None else f"{'✓' if value <= at_most else '✗'} at most {at_most:g}{unit}"
    print(f"{label:<62}{f'{value:.3g}{unit}':>10}  {target:<20}{note}".rstrip(), flush=True)
