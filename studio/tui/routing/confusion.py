"""The routing cases, grouped by what was confused with what."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile

from textual import on
from textual.content import Content
from textual.widgets import OptionList

from studio.checks.routing.cases import CASES, workspace_cases
from studio.checks.routing.evaluator import RoutingEvaluator
from studio.checks.routing.impact import EvaluationCancelled, evaluate_cancellable
from studio.checks.routing.report import CaseResult, RoutingReport
from studio.checks.routing.trade_offs import sampled, trade_offs
from studio.formatting import percent
from studio.library.cases import Case
from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG
from studio.text import count, format_route, one_line
from studio.tui.base_app import spawned
from studio.tui.key_hints import key_of
from studio.tui.routing.report_dialog import ReportDialog
from studio.tui.routing.why import show_why_case
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, Piece, Row, bind, mark, marked, muted, styled

_LISTED = 300
_PROGRESS_EVERY = 50
_MARKS = {"right": mark("ok"), "miss": mark("failed"), "error": mark("warning")}


class ConfusionView(ReportDialog):
    """Evaluates the routing cases in the background, and lists the results by group."""

    DEFAULT_CSS = """
    ConfusionView #summary { max-height: 5; }
    ConfusionView #groups { margin-right: 1; }
    ConfusionView #details { text-wrap: nowrap; text-overflow: ellipsis; }
    """
    BINDINGS = [bind("confusion.why", "f3,w", "why", "Why", "Every skill's verdict on the highlighted case")]

    def __init__(self, state: AppState) -> None:
        super().__init__(
            state, "Routing cases", "↑↓ ←→ · enter open the case · w why · esc close", "Routing the cases…"
        )
        self.groups.add_class("-active")

    async def fill(self) -> None:
        with suppress(EvaluationCancelled):
            report, unread = await asyncio.to_thread(self._evaluate, self.worker.outdated)
            figures = _figures(report, key_of(self.state, "routing.correct"))
            self.call_later(self.summary.update, figures)  # After any queued progress update.
            self.groups.show([*map(self._unread_line, unread), *self._groups(report)])
            self.groups.highlighted = self.groups.highlighted or 0
            self._list_cases()

    def _evaluate(self, stop: threading.Event) -> tuple[RoutingReport, Sequence[Diagnostic]]:
        workspace = self.state.workspace
        library = workspace.draft.load_runnable()
        found = workspace_cases(library, dict(workspace.draft.unsaved))
        router = workspace.router(library)
        report = evaluate_cancellable(router, self._with_progress(found.cases), stop)
        results = takewhile(lambda _: not stop.is_set(), sampled(report.results))
        return replace(report, trade_offs=trade_offs(RoutingEvaluator(router), results)), found.problems

    def _unread_line(self, problem: Diagnostic) -> Row:
        place = f"{problem.path.removeprefix('skills/')}:{problem.line}"
        text = marked("failed", f"{place}\n  ", muted(problem.message))
        return Row(text, partial(self.state.open_file, problem.path, problem.line))

    def _with_progress(self, cases: list[Case]) -> Iterator[Case]:
        for done, case in enumerate(cases):
            if done % _PROGRESS_EVERY == 0 and done:
                progress = muted(f"Routing the cases… {done:,} of {len(cases):,}")
                self.call_later(self.summary.update, progress)
            yield case

    def _groups(self, report: RoutingReport) -> Iterator[Row]:
        def group(results: list[CaseResult], *label: Piece) -> Row:
            return Row(styled(*label), partial(self.action_go, "details"), results)

        errors = [result for result in report.counted if result.error]
        for label, results in {
            "wrong": report.wrong,
            "in error": errors,
            "taught, not counted": report.taught,
            "in all": [*report.results],
        }.items():
            if results:
                yield group(results, f"{len(results):>4} {label}")
        if report.confusions:
            yield Row(muted("\n     expected → selected"), value=report.wrong)
        for (expected, got), results in list(report.confusions.items())[:_LISTED]:
            yield group(results, f"{len(results):>4} {one_line(expected)}", muted(" → "), one_line(got))
        if report.trade_offs:
            yield Row(muted("\nmin_confidence wrong abstain"), value=report.wrong)
        for level, is_current, _, wrong, abstained in report.trade_offs:
            label = f"{'now ' * is_current + format(level, 'g'):>14} {wrong:>5} {abstained:>7}"
            text = styled((label, "bold" if is_current else ""))
            yield Row(text, partial(self.state.open_file, CONFIG), report.wrong)
        by_skill = defaultdict(list)
        for result in sorted(report.counted, key=lambda result: result.status == "right"):
            for name in {*result.case.expect, *result.extra}:
                by_skill[name].append(result)
        if report.skills:
            yield Row(muted("\nprecision recall"), value=list(report.results))
        for name, score in report.weakest_first()[:_LISTED]:
            figures = f"{percent(score.precision):>9} {percent(score.recall):>6}"
            yield group(by_skill[name], f"{figures} {one_line(name)}")

    @on(OptionList.OptionHighlighted, "#groups")
    def _list_cases(self) -> None:
        results: list[CaseResult] = self.groups.value or []
        cut = f", the first {_LISTED}" if len(results) > _LISTED else ""
        self.details.border_title = f" {count(len(results), 'case')}{cut} "
        self.details.show(
            Row(_case_lines(item), partial(self.state.open_file, item.case.path, item.case.line), item)
            for item in results[:_LISTED]
        )
        self.details.highlighted = 0

    @spawned
    async def action_why(self) -> None:
        if result := self.details.value:
            await show_why_case(self.state, result.case)


def _figures(report: RoutingReport, key: str) -> Content:
    if not report.results:
        return styled(f"No routing cases yet. Press {key} on a message in the chat, or write {CASES}.")
    tiers = ", ".join(f"{tier} {share:.0%}" for tier, share in report.tiers.items())
    return styled(
        mark("warning" if report.wrong or not report.counted else "ok"),
        (f" {report.summary}", "bold"),
        (f"\n  tiers: {tiers}", MUTED),
        *((f"\n! {one_line(note)}", "$text-warning") for note in report.notes[:1]),
    )


def _case_lines(result: CaseResult) -> Content:
    outcome = format_route(result.got) if result.status == "right" else result.problem
    outcome += {"example": " · an example", "training": " · a training message", None: ""}[result.taught]
    return styled(_MARKS[result.status], f" {one_line(result.case.message)}\n  ", muted(one_line(outcome)))
