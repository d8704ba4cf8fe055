"""Edit impact: the routing cases that an edit moves, as rows of the editor's Problems."""

import asyncio
import time
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content

from studio.text import count, one_line, route_in_words
from studio.tui.app import studio_of
from studio.tui.desk import Desk
from studio.tui.editor.hooks import Note, show_notes
from studio.tui.rounds import Rounds
from studio.tui.widgets import MUTED, mark, styled

if TYPE_CHECKING:
    from studio.checks.impact import Impact, Shift

QUIET_SECONDS = 0.3
_LISTED = 30
_MARKS = {"broken": mark("failed"), "fixed": mark("ok"), "changed": mark("warning")}


class ImpactWatch:
    """Runs once typing pauses, on a thread, and gives up as soon as typing goes on."""

    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self._start = desk.runnable
        self._impact: Impact | None = None
        self._rounds = Rounds(self._show_impact, desk.spawn)
        desk.library_changed.subscribe(desk.app, self._rounds.request)

    async def _show_impact(self) -> None:
        await asyncio.sleep(QUIET_SECONDS if self.desk.library.layout.checks else 0)
        shifts = None if self._rounds.outdated.is_set() else await asyncio.to_thread(self._measure)
        if shifts is not None:
            show_notes(self.desk, "impact", self._notes(shifts))

    def _is_typing(self) -> bool:
        return time.monotonic() - studio_of(self.desk).last_key < QUIET_SECONDS

    def _measure(self) -> "list[Shift] | None":
        from studio.checks.impact import Abandoned, Impact

        self._impact = self._impact or Impact(self.desk.workspace, self._start, self._is_typing)
        try:
            return self._impact.of(self.desk.runnable, self._rounds.outdated)
        except Abandoned:
            return None

    def _notes(self, shifts: "list[Shift]") -> list[Note]:
        if not shifts:
            return []
        from studio.tui.routing.confusion import show_confusion
        from studio.tui.routing.why import show_why_case

        def why(shift: "Shift") -> None:
            self.desk.spawn(show_why_case(self.desk, shift.after.case))

        effects = ", ".join(f"{n} {effect}" for effect, n in Counter(one.effect for one in shifts).items())
        heading = Note(
            styled(("→ ", "$text-accent"), f"This edit re-routes {count(len(shifts), 'case')}: {effects}"),
            partial(show_confusion, self.desk),
        )
        return [heading, *(Note(_line(one), partial(why, one)) for one in shifts[:_LISTED])]


def _line(shift: "Shift") -> Content:
    glyph, style = _MARKS[shift.effect]
    return styled(
        (f"{glyph} {shift.effect} ", style),
        (f"{route_in_words(shift.before.got)} → {route_in_words(shift.after.got)}", MUTED),
        f"\n  “{one_line(shift.after.case.message, 80)}”",
    )
