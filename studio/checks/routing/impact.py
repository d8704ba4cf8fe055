"""Finds the routing cases whose route an edit changes."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from studio.checks.routing.cases import case_files, workspace_cases
from studio.checks.routing.evaluator import evaluate
from studio.checks.routing.report import CaseResult, RoutingReport
from studio.library.cases import Case
from studio.library.library import Library
from studio.library.loader import Loader
from studio.routing.intent.encoder_files import EncoderFiles
from studio.routing.router import Router
from studio.workspace import Workspace

Effect = Literal["broken", "fixed", "changed"]
_POLL_SECONDS = 0.1
_STEP_KEYS = {"prompt", "include", "tools", "llm", "temperature", "max_tokens", "reasoning_effort", "output"}


class EvaluationCancelled(Exception):
    """The caller stopped the evaluation before it finished."""


@dataclass(frozen=True)
class RouteChange:
    """One case's results before and after an edit."""

    before: CaseResult
    after: CaseResult

    @property
    def effect(self) -> Effect:
        was, now = (result.status == "right" for result in (self.before, self.after))
        return "changed" if was == now else "fixed" if now else "broken"


def route_changes(before: RoutingReport, after: RoutingReport) -> list[RouteChange]:
    """The cases that go elsewhere now, the broken ones first. Both reports are of the same cases."""
    pairs = zip(before.results, after.results, strict=True)
    moved = [RouteChange(a, b) for a, b in pairs if (set(a.got), a.status) != (set(b.got), b.status)]
    return sorted(moved, key=lambda change: get_args(Effect).index(change.effect))


def evaluate_cancellable(
    router: Router, cases: Iterable[Case], stop: threading.Event, is_typing: Callable[[], bool] = bool
) -> RoutingReport:
    """`evaluate` for a background thread. It pauses while the author types, and ends when `stop` is set."""

    def paced() -> Iterator[Case]:
        for case in cases:
            while is_typing() and not stop.wait(_POLL_SECONDS):
                pass
            if stop.is_set():
                raise EvaluationCancelled
            time.sleep(0)  # Lets a waiting keystroke have the interpreter at once.
            yield case

    return evaluate(router.library, paced(), router=router)


class ImpactAnalyzer:
    """Compares unsaved text with the saved files, and a saved change with the version before it."""

    def __init__(self, workspace: Workspace, start: Library, is_typing: Callable[[], bool] = bool) -> None:
        self._is_typing = is_typing
        self._workspace = workspace
        self._disk = Loader(workspace.draft.folder.path)
        self._saved = start
        self._reports: dict[Hashable, RoutingReport] = {}
        self._cases: list[Case] = []

    def changes(self, draft: Library, stop: threading.Event) -> list[RouteChange]:
        """Blocks. Call it from one thread at a time, and set `stop` to abandon it."""
        if not case_files(draft) and not draft.layout.evals:
            return []
        saved = self._disk.load_runnable()
        baseline = self._saved if saved.version == draft.version else saved
        found = self._compare(baseline, draft, stop)
        self._saved = saved
        return found

    def _compare(self, baseline: Library, draft: Library, stop: threading.Event) -> list[RouteChange]:
        if draft.config_errors or baseline.config_errors:
            return []
        old, new = _routing_inputs(baseline), _routing_inputs(draft)
        if old == new:
            return []
        if (cases := workspace_cases(draft, dict(self._workspace.draft.unsaved)).cases) != self._cases:
            self._cases, self._reports = cases, {}
        self._reports = {key: report for key, report in self._reports.items() if key in (old, new)}
        return route_changes(self._report(old, baseline, stop), self._report(new, draft, stop))

    def _report(self, key: Hashable, library: Library, stop: threading.Event) -> RoutingReport:
        if key not in self._reports:
            self._reports[key] = evaluate_cancellable(
                self._workspace.router(library), self._cases, stop, self._is_typing
            )
        return self._reports[key]


def _routing_inputs(library: Library) -> Hashable:
    """All that a route depends on, so that writing a prompt re-runs nothing."""
    skills = [
        (name, skill.spec.model_dump_json(exclude=_STEP_KEYS)) for name, skill in library.skills.items()
    ]
    bodies = [skill.document.text for skill in library.skills.values() if skill.is_markdown]
    training = [library.parsed_files[path].text for path in library.layout.training]
    return library.config.model_dump_json(), EncoderFiles.of(library).cached, *skills, *bodies, *training
