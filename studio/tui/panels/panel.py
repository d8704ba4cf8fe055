"""The base of the panels."""

from collections.abc import Iterable

from textual.app import ComposeResult
from textual.content import Content

from studio.text import one_line
from studio.trace import TurnTrace
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, Pane, Row, Rows, mark, note, spread, styled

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
        self.list.show(rows or [note("" if trace else self.PURPOSE)])

    def subtitle(self, trace: TurnTrace) -> str:
        return ""

    def rows(self, trace: TurnTrace, width: int) -> Iterable[Row]:
        raise NotImplementedError


def status_line(status: str, name: str, label: str, width: int, *details: str) -> Content:
    """A status mark and a name with a label at the right, and under them a line for each detail."""
    line = spread(styled(mark(status), f" {one_line(name)}"), styled((one_line(label), MUTED)), width)
    below = (spread(styled((f"  {one_line(text)}", MUTED)), styled(), width) for text in details)
    return Content("\n").join([line, *below])
