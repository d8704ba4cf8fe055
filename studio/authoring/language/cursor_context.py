"""What the author is in the middle of writing: a key, a table's name or a value, in TOML that is not finished."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from studio.library.toml.spans import KeyPath

TOML_TOKEN = re.compile(
    r'''\#[^\n]*
      | (?P<long> """(?:\\.?|[^\\"]++|"(?!""))*+(?:"{3,5}|\Z) | \'\'\'.*?(?:\'{3,5}|\Z) )
      | "(?:\\[^\n]?|[^\\"\n]++)*+"? | '[^'\n]*+'?
      | [^\s\#"'=,.\[\]{}]+ | \S | \n''',
    re.VERBOSE | re.DOTALL,
)
"""Unlike the tokens of a finished file, a string here may lack its closing quote."""


class CursorContext(NamedTuple):
    within: Literal["key", "header", "value"]
    path: KeyPath
    """The table that a key or a header's next part goes in, or the key that a value is for."""
    start: int
    """Where the word, or the text between the quotes, begins."""
    quote: str = ""


@dataclass
class _Reader:
    table: KeyPath = ()
    arrays: set[KeyPath] = field(default_factory=set)
    brackets: list[tuple[str, KeyPath]] = field(default_factory=list)
    """The lists and inline tables that are open."""
    parts: KeyPath = ()
    """Of the dotted key or the header so far."""
    header: int = 0
    in_value: bool = False

    @property
    def path(self) -> KeyPath:
        base = () if self.header else self.brackets[-1][1] if self.brackets else self.table
        return (*base, *self.parts)

    def take(self, token: str) -> None:
        if token == "\n":
            if not self.brackets:
                self.parts, self.header, self.in_value = (), 0, False
        elif self.in_value:
            self._take_in_value(token)
        elif token == "[" and not self.brackets and not self.parts:
            self.header += 1
        elif token == "]" and self.header:
            if self.header > 1:
                self.arrays.add(self.parts)
            self.table = (*self.parts, 0) if self.parts in self.arrays else self.parts
        elif token == "}":
            self._take_in_value(token)
        elif token == "=":
            self.in_value = True
        elif token == ".":
            self.parts += (0,) if self.header and self.parts in self.arrays else ()
        else:
            self.parts += (token.strip("\"'"),)

    def _take_in_value(self, token: str) -> None:
        if token in "[{" and len(self.brackets) < 100:
            self.brackets.append((token, (*self.path, 0) if token == "[" else self.path))
            self.parts, self.in_value = (), token == "["
        elif token in "]}" and self.brackets:
            self.brackets.pop()
            self.parts, self.in_value = (), True
        elif token == "," and self.brackets:
            self.parts, self.in_value = (), self.brackets[-1][0] == "["


def cursor_in(text: str, offset: int) -> CursorContext | None:
    """None where nothing new can start: in a comment, or just after a finished key or value."""
    reader, previous = _Reader(), "\n"
    start, quote = offset, ""
    # With a letter added, whatever the cursor is in is the last token, and never a closed string.
    for token in TOML_TOKEN.finditer(text[:offset] + "x"):
        if token.end() > offset:
            if token[0].startswith("#"):
                return None
            quote = token[0][: 3 if token["long"] else 1] if token[0][0] in "\"'" else ""
            start = token.start() + len(quote)
        elif not token[0].startswith("#"):
            reader.take(previous := token[0])
    if previous not in "\n=,.[{" or (reader.in_value and not reader.path):
        return None
    return CursorContext(
        "value" if reader.in_value else "header" if reader.header else "key", reader.path, start, quote
    )
