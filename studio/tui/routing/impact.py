"""Edit impact: the routing cases that an edit moves, as rows of the editor's Problems."""

import asyncio
import threading
import time
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content

from studio.text import count, one_line, route_in_words
from studio.tui.app import studio_of
from studio.tui.desk import Desk
from studio.tui.editor.hooks import Note, show_notes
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
        self._edited = threading.Event()
        self._running = False
        desk.library_changed.subscribe(desk.app, self._on_edit)

    def _on_edit(self, _: object) -> None:
        self._edited.set()
        if not self._running:
            self._running = True
            self.desk.spawn(self._follow())

    async def _follow(self) -> None:
        try:
            while self._edited.is_set():
                self._edited.clear()
                await asyncio.sleep(QUIET_SECONDS if self.desk.library.layout.checks else 0)
                shifts = None if self._edited.is_set() else await asyncio.to_thread(self._measure)
                if shifts is not None:
                    show_notes(self.desk, "impact", self._notes(shifts))
        finally:
            self._running = False
            self._edited.set()  # If the studio is closing, the thread must not keep it waiting.

    def _is_typing(self) -> bool:
        return time.monotonic() - studio_of(self.desk).last_key < QUIET_SECONDS

    def _measure(self) -> "list[Shift] | None":
        from studio.checks.impact import Abandoned, Impact

        self._impact = self._impact or Impact(self.desk.workspace, self._start, self._is_typing)
        try:
            return self._impact.of(self.desk.runnable, self._edited)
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
