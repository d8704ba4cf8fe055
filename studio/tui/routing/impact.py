"""Edit impact: the routing cases that an edit moves, as rows of the editor's Problems."""

import asyncio
import time
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content

from studio.text import count, format_route, one_line
from studio.tui.app import studio_of
from studio.tui.coalescing_worker import CoalescingWorker
from studio.tui.editor.api import Note, show_notes
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, mark, styled

if TYPE_CHECKING:
    from studio.checks.routing.impact import Impact, RouteChange

QUIET_SECONDS = 0.3
_LISTED = 30
_MARKS = {"broken": mark("failed"), "fixed": mark("ok"), "changed": mark("warning")}


class ImpactWatch:
    """Runs once typing pauses, on a thread, and gives up as soon as typing goes on."""

    def __init__(self, state: AppState) -> None:
        self.state = state
        self._start = state.runnable
        self._impact: Impact | None = None
        self._rounds = CoalescingWorker(self._show_impact, state.spawn)
        state.library_changed.subscribe(state.app, self._rounds.request)

    async def _show_impact(self) -> None:
        await asyncio.sleep(QUIET_SECONDS if self.state.library.layout.checks else 0)
        shifts = None if self._rounds.outdated.is_set() else await asyncio.to_thread(self._measure)
        if shifts is not None:
            show_notes(self.state, "impact", self._notes(shifts))

    def _is_typing(self) -> bool:
        return time.monotonic() - studio_of(self.state).last_key < QUIET_SECONDS

    def _measure(self) -> "list[RouteChange] | None":
        from studio.checks.routing.impact import EvaluationCancelled, Impact

        self._impact = self._impact or Impact(self.state.workspace, self._start, self._is_typing)
        try:
            return self._impact.of(self.state.runnable, self._rounds.outdated)
        except EvaluationCancelled:
            return None

    def _notes(self, shifts: "list[RouteChange]") -> list[Note]:
        if not shifts:
            return []
        from studio.tui.routing.confusion import show_confusion
        from studio.tui.routing.why import show_why_case

        def why(shift: "RouteChange") -> None:
            self.state.spawn(show_why_case(self.state, shift.after.case))

        effects = ", ".join(
            f"{n} {effect}" for effect, n in Counter(shift.effect for shift in shifts).items()
        )
        heading = Note(
            styled(("→ ", "$text-accent"), f"This edit re-routes {count(len(shifts), 'case')}: {effects}"),
            partial(show_confusion, self.state),
        )
        return [heading, *(Note(_line(shift), partial(why, shift)) for shift in shifts[:_LISTED])]


def _line(shift: "RouteChange") -> Content:
    glyph, style = _MARKS[shift.effect]
    return styled(
        (f"{glyph} {shift.effect} ", style),
        (f"{format_route(shift.before.got)} → {format_route(shift.after.got)}", MUTED),
        f"\n  “{one_line(shift.after.case.message, 80)}”",
    )
