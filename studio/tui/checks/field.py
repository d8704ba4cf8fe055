"""One labelled line of a form."""

from textual.containers import Horizontal
from textual.widgets import Input, Label

from studio.text import printable


class Field(Horizontal):
    DEFAULT_CSS = """
    Field { height: 1; }
    Field Label { width: 10; color: $text-muted; }
    Field:focus-within Label { color: $text-primary; text-style: bold; }
    Field Input { width: 1fr; }
    """

    def __init__(self, name: str, value: str, placeholder: str = "") -> None:
        super().__init__(Label(name.title()), Input(printable(value), placeholder, id=name, compact=True))
