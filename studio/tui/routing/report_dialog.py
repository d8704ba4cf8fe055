"""The base of the routing reports."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import Static

from studio.tui.coalescing_worker import CoalescingWorker
from studio.tui.passing_dialog import PassingDialog
from studio.tui.state import AppState
from studio.tui.widgets import Rows, errors_shown_in, muted


class ReportDialog(PassingDialog):
    """A summary above a list of groups and their details. It is filled again whenever the skills change."""

    DEFAULT_CSS = """
    ReportDialog #lists { layout: horizontal; height: 1fr; }
    ReportDialog #lists Rows { border: none; border-top: solid $border-blurred; border-title-color: $text-muted; }
    ReportDialog #lists Rows:focus { border-top: solid $primary; border-title-color: $text-primary; }
    ReportDialog #groups { width: 2fr; min-width: 32; text-wrap: nowrap; text-overflow: ellipsis; }
    ReportDialog #details { width: 3fr; }
    """
    BINDINGS = [
        Binding("left", "go('groups')", show=False, priority=True),
        Binding("right", "go('details')", show=False, priority=True),
    ]

    def __init__(self, state: AppState, title: str, keys: str, waiting: str) -> None:
        super().__init__(title, keys, large=True)
        self.state = state
        self.summary = Static(muted(waiting), id="summary")
        self.groups, self.details = Rows(id="groups"), Rows(id="details")
        self.groups.compact = self.details.compact = False  # Which would forbid their borders.
        self.worker = CoalescingWorker(self._fill_or_explain, lambda work: state.spawn(work, self))

    def compose_body(self) -> ComposeResult:
        yield self.summary
        yield Container(self.groups, self.details, id="lists")

    def on_mount(self) -> None:
        self.state.library_changed.subscribe(self, self.worker.request)
        self.worker.request()

    async def fill(self) -> None:
        raise NotImplementedError

    async def _fill_or_explain(self) -> None:
        with errors_shown_in(self.summary):
            await self.fill()

    def action_go(self, to: str) -> None:
        self.query_one(f"#{to}").focus()
