"""How two versions of the skills do on the same held-out cases."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from studio.checks.routing.evaluator import RoutingEvaluator
from studio.checks.routing.report import CaseResult
from studio.inbox.routes import Progress
from studio.library.cases import Case
from studio.routing.router import Router


@dataclass(frozen=True)
class Effect:
    """Each case's result before and after a change."""

    results: list[tuple[CaseResult, CaseResult]]

    @property
    def before(self) -> int:
        return sum(was.status == "right" for was, _ in self.results)

    @property
    def after(self) -> int:
        return sum(now.status == "right" for _, now in self.results)

    @property
    def fixed(self) -> list[CaseResult]:
        return [now for was, now in self.results if now.status == "right" != was.status]

    @property
    def broken(self) -> list[CaseResult]:
        return [now for was, now in self.results if was.status == "right" != now.status]


class Baseline:
    """A version to measure others against. It routes each case once."""

    def __init__(self, router: Router, agent: str | None = None) -> None:
        self._agent = agent
        self._evaluator = RoutingEvaluator(router, agent)
        self._results: dict[str, CaseResult] = {}

    def effect_of(
        self, router: Router, cases: Iterable[Case], progress: Progress = lambda *_: None
    ) -> Effect:
        """As in the rest of the inbox, reaching only a fallback is reaching no skill."""
        evaluator, cases, results = RoutingEvaluator(router, self._agent), list(cases), []
        for done, case in enumerate(cases):
            progress("Measuring", done, len(cases))
            if (key := repr(replace(case, line=0))) not in self._results:
                self._results[key] = _run(self._evaluator, case)
            is_same = router.library is self._evaluator.library
            results.append((self._results[key], self._results[key] if is_same else _run(evaluator, case)))
        return Effect(results)


def _run(evaluator: RoutingEvaluator, case: Case) -> CaseResult:
    result, skills = evaluator.run(case), evaluator.library.skills
    return replace(
        result, extra=tuple(name for name in result.extra if skills[name].spec.routing != "fallback")
    )
