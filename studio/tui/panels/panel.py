"""The base of the panels."""

from collections.abc import Iterable
from functools import partial

from textual.app import ComposeResult
from textual.content import Content

from studio.text import one_line
from studio.trace import TurnTrace
from studio.tui.dialogs import show_text
from studio.tui.state import AppState
from studio.tui.widgets import Pane, Row, Rows, fit, join_lines, marked, muted, note, spread, styled

_BATCH = 0.04


class Panel(Pane):
    """A pane that lists something about the shown turn. Subclasses supply `rows`."""

    DEFAULT_CSS = "Panel { padding-left: 1; } Panel Rows { scrollbar-gutter: stable; }"
    TITLE = PURPOSE = ""
    """The purpose is shown until there is a turn."""

    def __init__(self, state: AppState) -> None:
        super().__init__(self.TITLE, id=self.TITLE.lower())
        self.state = state
        self.list = Rows()
        self.list.show([note(self.PURPOSE)])
        self._due = False

    def compose(self) -> ComposeResult:
        yield self.list

    def on_mount(self) -> None:
        self.state.view_changed.subscribe(self, self._redraw_soon, immediate=True)

    def on_resize(self) -> None:
        self.redraw()

    def _redraw_soon(self, _: None) -> None:
        if not self._due:
            self._due = True
            self.set_timer(_BATCH, self.redraw)

    def redraw(self) -> None:
        self._due = False
        trace = self.state.trace
        self.border_subtitle = styled(self.subtitle(trace) if trace else "")
        rows = list(self.rows(trace, max(self.content_size.width - 1, 10))) if trace else []
        self.list.show(rows or [note(self.PURPOSE if not trace else "Nothing yet." if trace.paused else "")])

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
