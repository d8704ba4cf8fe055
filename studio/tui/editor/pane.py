"""The editor."""

from textual.app import ComposeResult
from textual.widgets import TextArea

from studio.authoring.buffers import Buffers
from studio.tui.desk import Desk, Place
from studio.tui.widgets import Pane, styled


class EditorPane(Pane):
    def __init__(self, desk: Desk) -> None:
        super().__init__("Editor", id="editor")
        self.desk = desk
        self.buffers = Buffers(desk.workspace.draft)
        self.area = TextArea(compact=True, show_line_numbers=True)
        self.path = ""

    def compose(self) -> ComposeResult:
        yield self.area

    def on_mount(self) -> None:
        self.desk.file_requested.subscribe(self, self._open)

    def _open(self, place: Place) -> None:
        self.path, self.border_title = place.path, styled(place.path)
        self.area.load_text(self.buffers.open(place.path).text)
        self.area.move_cursor((place.line - 1, place.column - 1))
        self.area.focus()

    def on_text_area_changed(self) -> None:
        if self.path:
            self.buffers.type(self.path, self.area.text)
            self.desk.reload()
