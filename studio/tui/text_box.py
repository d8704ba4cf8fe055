"""The base of every place where several lines are typed: the editor, the chat input and the dialogs."""

from typing import Any

from textual.geometry import Offset
from textual.widgets import TextArea

from studio.text import printable
from studio.tui.textual_compat import rewrapping_every_line


class TextBox(TextArea):
    """A TextArea with no blinking cursor, whose undo survives a long paste."""

    def __init__(self, text: str = "", *, highlight_cursor_line: bool = False, **options: Any) -> None:
        super().__init__(
            printable(text), compact=True, highlight_cursor_line=highlight_cursor_line, **options
        )
        self.cursor_blink = False

    def undo(self) -> None:
        with rewrapping_every_line(self):
            super().undo()

    def redo(self) -> None:
        with rewrapping_every_line(self):
            super().redo()

    def scroll_cursor_visible(self, center: bool = False, animate: bool = False) -> Offset:
        # In the middle of an undo Textual asks this with the cursor still on a line that has gone.
        if self.cursor_location[0] >= self.document.line_count:
            return Offset()
        return super().scroll_cursor_visible(center, animate)
