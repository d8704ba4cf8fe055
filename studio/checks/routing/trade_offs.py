"""How `[routing] min_confidence` trades wrong routes for abstentions, on a workspace's own cases."""

from collections import Counter
from collections.abc import Iterable, Sequence

from studio.checks.routing.evaluator import RoutingEvaluator
from studio.checks.routing.report import CaseResult, TradeOff

_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
_MAX_CASES = 1000


def sampled(results: Sequence[CaseResult]) -> list[CaseResult]:
    """The results that count, thinned evenly if there are many, since each is routed several times more."""
    counted = [result for result in results if not result.taught and not result.error]
    return counted[:: -(-len(counted) // _MAX_CASES) or 1]


def trade_offs(evaluator: RoutingEvaluator, results: Iterable[CaseResult]) -> tuple[TradeOff, ...]:
    """A row for each level, from results of the local tiers. Empty if no skill is selected by its examples."""
    if not evaluator.router.encoder.useful:
        return ()
    current = evaluator.library.config.routing.min_confidence
    counts: dict[float, Counter[str]] = {level: Counter() for level in sorted({*_LEVELS, current})}
    for result in results:
        counts[current][_outcome(result)] += 1
        for levels in (
            [at for at in counts if at < current],
            [at for at in reversed(counts) if at > current],
        ):
            other = None
            # From the farthest inwards: once a level agrees, so do those that are nearer.
            for level in levels:
                other = result if other and other.got == result.got else evaluator.run(result.case, level)
                counts[level][_outcome(other)] += 1
    return tuple(
        TradeOff(level, level == current, found["right"], found["wrong"], found["abstained"])
        for level, found in counts.items()
        if found
    )


def _outcome(result: CaseResult) -> str:
    if result.status == "right":
        return "right"
    return "wrong" if result.extra and result.tier != "fallback" else "abstained"
