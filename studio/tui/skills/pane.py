"""The list of skills."""

from functools import partial

from textual.app import ComposeResult

from studio.tui.desk import Desk
from studio.tui.widgets import Pane, Row, Rows, styled


class SkillsPane(Pane):
    def __init__(self, desk: Desk) -> None:
        super().__init__("Skills", id="skills")
        self.desk = desk

    def compose(self) -> ComposeResult:
        yield Rows()

    def on_mount(self) -> None:
        self.desk.library_changed.subscribe(self, self._list)
        self._list()

    def _list(self, _: object = None) -> None:
        skills = self.desk.library.entries
        self.query_one(Rows).show(
            Row(styled(one.name), partial(self.desk.open_file, one.path)) for one in skills
        )
