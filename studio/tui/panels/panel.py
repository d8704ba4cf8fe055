"""The base of the panels."""

from collections.abc import Callable, Iterable
from functools import partial

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import OptionList

from studio.text import one_line
from studio.trace import TurnTrace
from studio.tui.dialogs import show_text
from studio.tui.state import AppState
from studio.tui.widgets import Pane, Row, Rows, bind, fit, join_lines, marked, muted, note, spread, styled

_BATCH = 0.04


class _PanelRows(Rows):
    BINDINGS = [bind("panel.open", "enter", "select", "Open", "The row's step or text in full", footer=True)]


class Panel(Pane):
    """A pane that lists something about the shown turn. Subclasses supply `rows`."""

    DEFAULT_CSS = "Panel { padding-left: 1; } Panel Rows { scrollbar-gutter: stable; }"
    TITLE = PURPOSE = ""
    """The purpose is shown until there is a turn."""

    def __init__(self, state: AppState, needs_changed: Callable[[], None]) -> None:
        super().__init__(self.TITLE, id=self.TITLE.lower())
        self.state = state
        self.needed_rows = 3
        """The height that would show every row, with the border."""
        self._needs_changed = needs_changed
        self._drawn_width = 0
        self.list = _PanelRows()
        self.list.show([note(self.PURPOSE)])
        self._due = False

    def compose(self) -> ComposeResult:
        yield self.list

    def on_mount(self) -> None:
        self.state.view_changed.subscribe(self, self._redraw_soon, immediate=True)

    def on_resize(self) -> None:
        if self.width != self._drawn_width:
            self.redraw()
        self.call_after_refresh(self.list.scroll_to_highlight)

    @property
    def width(self) -> int:
        """Of a row, beside the scrollbar's gutter."""
        return max(self.content_size.width - 1, 10)

    def _redraw_soon(self, _: object) -> None:
        if not self._due:
            self._due = True
            self.set_timer(_BATCH, self.redraw)

    def redraw(self) -> None:
        self._due = False
        trace = self.state.trace
        rows = list(self.rows(trace, self.width)) if trace else []
        if trace is None:
            self.show([note(self.PURPOSE)], "")
        else:
            nothing = "No step ran." if trace.finished and not trace.steps else "Nothing yet."
            self.show(rows or [note(nothing)], self.subtitle(trace))

    def show(self, rows: list[Row], subtitle: str) -> None:
        self._drawn_width = self.width  # A hidden panel has no room, so it is drawn again when it shows.
        if self.border_subtitle != styled(subtitle).markup:  # Setting it repaints the whole panel.
            self.border_subtitle = styled(subtitle)
        self.list.show(rows)
        lines = (line for row in rows for line in row.text.split())
        needed = 2 + sum(max(-(-line.cell_length // self.width), 1) for line in lines)
        if needed != self.needed_rows:
            self.needed_rows = needed
            self._needs_changed()

    def follow(self, value: object) -> None:
        """Move the cursor to the first row with this value, which brings it into view."""
        index = next((index for index, row in enumerate(self.list.rows) if row.value == value), None)
        if index is not None and self.list.value != value:
            with self.prevent(OptionList.OptionHighlighted):
                self.list.highlighted = index

    def inspect(self, step: str) -> None:
        from studio.tui.panels.step_inspector import inspect_step

        if self.state.step:
            inspect_step(self.state, step)

    def subtitle(self, trace: TurnTrace) -> str:
        return ""

    def rows(self, trace: TurnTrace, width: int) -> Iterable[Row]:
        raise NotImplementedError

    def row(self, line: Content, title: str, text: str) -> Row:
        """A row on which Enter opens the text."""
        return Row(line, partial(show_text, self.app, one_line(title), text))


def status_line(status: str, name: str, label: str, width: int, *details: str) -> Content:
    """A status mark and a name, and under them a line for each detail.

    The label stands at the right, or goes below if the name needs its room."""
    left, label = marked(status, one_line(name)), one_line(label)
    if left.cell_length + len(label) >= width:
        label, details = "", (label, *details)
    below = (fit(muted(f"  {one_line(text)}"), width) for text in details)
    return join_lines([spread(left, muted(label), width), *below])
