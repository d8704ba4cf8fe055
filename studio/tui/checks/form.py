"""A dialog of labelled lines to fill in."""

from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input, Label

from studio.text import printable
from studio.tui.dialogs import Dialog
from studio.tui.views import Value


class Field(Horizontal):
    """A label and a line of text. With `adds`, typing goes after the first value instead of replacing it."""

    DEFAULT_CSS = """
    Field { height: 1; }
    Field Label { width: 10; color: $text-muted; }
    Field:focus-within Label { color: $text-primary; text-style: bold; }
    Field Input { width: 1fr; }
    """

    def __init__(self, name: str, value: str, placeholder: str = "", *, adds: bool = False) -> None:
        line = Input(printable(value), placeholder, id=name, select_on_focus=not adds, compact=True)
        line.cursor_blink = False
        super().__init__(Label(name.title()), line, name=name)
        self.line = line


class Form(Dialog[Value]):
    """Base of a dialog with fields, which Tab and the arrows move between."""

    BINDINGS = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    def __init__(self, title: str, keys: str, fields: list[Field], *, large: bool = False) -> None:
        super().__init__(title, keys, large=large)
        self.fields = {str(field.name): field for field in fields}

    def typed(self, name: str) -> str:
        return self.fields[name].line.value.strip()
