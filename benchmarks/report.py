"""One line for each figure, with its target."""

import statistics
from collections.abc import Sequence


def p95(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def report(
    label: str,
    value: float,
    unit: str,
    at_most: float | None = None,
    note: str = "",
    *,
    at_least: float | None = None,
) -> None:
    target = ""
    if at_most is not None:
        target = f"{'✓' if value <= at_most else '✗'} at most {at_most:g}{unit}"
    elif at_least is not None:
        target = f"{'✓' if value >= at_least else '✗'} at least {at_least:g}{unit}"
    figure = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    print(f"{label:<62}{figure + unit:>10}  {target:<20}{note}".rstrip(), flush=True)


def report_delays(label: str, milliseconds: Sequence[float], at_most: float | None = None) -> None:
    """The 95th percentile, which the target is for, with the median beside it."""
    report(label, p95(milliseconds), " ms", at_most, f"median {statistics.median(milliseconds):.0f} ms")
