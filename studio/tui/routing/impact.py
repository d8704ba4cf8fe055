"""Edit impact: the routing cases that an edit moves, as rows of the editor's Problems."""

import asyncio
import time
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content

from studio.text import count, format_route, one_line
from studio.tui.coalescing_worker import CoalescingWorker
from studio.tui.editor.api import show_notes
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, Row, mark, styled

if TYPE_CHECKING:
    from studio.checks.routing.impact import ImpactAnalyzer, RouteChange

QUIET_SECONDS = 0.3
_LISTED = 30
_MARKS = {"broken": mark("failed"), "fixed": mark("ok"), "changed": mark("warning")}


class ImpactWatch:
    """Re-runs the routing cases on a thread when typing pauses, and lists those that moved."""

    def __init__(self, state: AppState) -> None:
        self.state = state
        self._start = state.runnable
        self._impact: ImpactAnalyzer | None = None
        self._worker = CoalescingWorker(self._show_impact, state.spawn)
        state.library_changed.subscribe(state.app, self._worker.request)

    async def _show_impact(self) -> None:
        layout = self.state.library.layout
        await asyncio.sleep(QUIET_SECONDS if layout.checks or layout.evals else 0)
        changes = None if self._worker.outdated.is_set() else await asyncio.to_thread(self._measure)
        if changes is not None:
            show_notes(self.state, "impact", self._notes(changes))

    def _is_typing(self) -> bool:
        return time.monotonic() - self.state.app.last_key < QUIET_SECONDS

    def _measure(self) -> "list[RouteChange] | None":
        from studio.checks.routing.impact import EvaluationCancelled, ImpactAnalyzer

        self._impact = self._impact or ImpactAnalyzer(self.state.workspace, self._start, self._is_typing)
        try:
            return self._impact.changes(self.state.runnable, self._worker.outdated)
        except EvaluationCancelled:
            return None

    def _notes(self, changes: "list[RouteChange]") -> list[Row]:
        if not changes:
            return []
        from studio.tui.routing.confusion import ConfusionView
        from studio.tui.routing.why import show_why_case

        def why(change: "RouteChange") -> None:
            self.state.spawn(show_why_case(self.state, change.after.case))

        effects = ", ".join(f"{n} {effect}" for effect, n in Counter(item.effect for item in changes).items())
        heading = styled(
            ("→ ", "$text-accent"), f"This edit re-routes {count(len(changes), 'case')}: {effects}"
        )
        rows = [Row(_line(change), partial(why, change)) for change in changes[:_LISTED]]
        return [Row(heading, lambda: self.state.app.push_screen(ConfusionView(self.state))), *rows]


def _line(change: "RouteChange") -> Content:
    glyph, style = _MARKS[change.effect]
    return styled(
        (f"{glyph} {change.effect} ", style),
        (f"{format_route(change.before.got)} → {format_route(change.after.got)}", MUTED),
        f"\n  “{one_line(change.after.case.message, 80)}”",
    )
