"""Positions in TOML text, which tomllib does not report. The text may be unfinished or broken."""

import re
import tomllib
from collections import Counter
from contextlib import suppress
from typing import Literal, NamedTuple

KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    r'''\#[^\n]*
      | (?P<long> """(?:\\.?|[^\\"]++|"(?!""))*+(?:"{3,5}|\Z) | \'\'\'.*?(?:\'{3,5}|\Z) )
      | "(?:\\[^\n]?|[^\\"\n]++)*+"? | '[^'\n]*+'?
      | [^\s\#"'=,.\[\]{}]+ | \S | \n''',
    re.VERBOSE | re.DOTALL,
)


class Span(NamedTuple):
    """Offsets of a key and its value. An item of a list is its own key; a table's header is both."""

    key_start: int
    key_end: int
    start: int
    end: int

    @property
    def has_value(self) -> bool:
        """Whether it is `key = value`, and not a header or an item."""
        return self.start != self.key_start

    def inside_quotes(self, text: str) -> tuple[int, int]:
        """For a value that is a string."""
        quotes = 3 if text.startswith(text[self.start] * 3, self.start) else 1
        return self.start + quotes, self.end - quotes


class CursorContext(NamedTuple):
    """What is being typed: a key, a table's header or a value."""

    within: Literal["key", "header", "value"]
    path: KeyPath
    """The table that a key or a header's next part goes in, or the key that a value is for. Every index is 0."""
    start: int
    """Where the word, or the text between the quotes, begins."""
    quote: str = ""


def toml_spans(text: str) -> dict[KeyPath, Span]:
    """The span of every key, table and list item that can be read."""
    return _Parser(text).spans


def cursor_in(text: str, offset: int) -> CursorContext | None:
    """None where nothing new can start: in a comment, or just after a finished key or value."""
    # With a letter added, whatever the cursor is in is the last token, and never a closed string.
    within, path, token = _Parser(text[:offset] + "x").latest
    if token is None or token.end() <= offset or text[: token.start()].rstrip(" \t")[-1:] not in "\n=,.[{":
        return None
    quote = token[0][: 3 if token["long"] else 1] if token[0][0] in "\"'" else ""
    path = tuple(0 if isinstance(part, int) else part for part in path)
    return CursorContext(within, path, token.start() + len(quote), quote)


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = [token for token in _TOKEN.finditer(text) if not token[0].startswith("#")][::-1]
        self.spans: dict[KeyPath, Span] = {}
        self.arrays: Counter[KeyPath] = Counter()
        self.latest: tuple[Literal["key", "header", "value"], KeyPath, re.Match[str] | None] = "key", (), None
        """The last token that began a key or a value, and its place."""
        table: KeyPath = ()
        with suppress(IndexError, RecursionError):  # The tokens ran out, or are nested too deeply.
            while self.tokens:
                if brackets := self.skip("["):
                    table = self.header(is_array=brackets > 1)
                elif self.peek() != "\n":
                    self.pair(table)
                while self.tokens.pop()[0] != "\n":
                    pass

    def peek(self) -> str:
        return self.tokens[-1][0] if self.tokens else "\n"

    def skip(self, *texts: str) -> int:
        before = len(self.tokens)
        while self.tokens and self.peek() in texts:
            self.tokens.pop()
        return before - len(self.tokens)

    def header(self, is_array: bool) -> KeyPath:
        path = self.key((), "header")
        if is_array and path:
            self.arrays[path] += 1
            span, path = self.spans[path], (*path, self.arrays[path] - 1)
            self.spans[path] = span
        return path

    def key(self, path: KeyPath, within: Literal["key", "header"]) -> KeyPath:
        """Empty if the key is unfinished."""
        while self.peek() != "\n":
            self.latest = within, path, (token := self.tokens.pop())
            path = (*path, unquoted(token[0]) if token[0][0] in "\"'" else token[0])
            span = Span(*token.span(), *token.span())
            if not self.skip("."):
                self.spans[path] = span
                return path
            self.spans.setdefault(path, span)
            if path in self.arrays:
                path = (*path, self.arrays[path] - 1)
        return ()

    def pair(self, table: KeyPath) -> None:
        if (path := self.key(table, "key")) and self.skip("=") and self.peek() not in ("\n", "}"):
            start, end = self.value(path)
            self.spans[path] = self.spans[path]._replace(start=start, end=end)

    def value(self, path: KeyPath) -> tuple[int, int]:
        first = last = self.tokens.pop()
        self.latest = "value", path, first
        if closer := {"[": "]", "{": "}"}.get(first[0]):
            index = 0
            self.skip("\n")
            while self.tokens[-1][0] != closer:
                if closer == "}":
                    self.pair(path)
                else:
                    self.spans[*path, index] = Span(*self.value((*path, index)) * 2)
                    index += 1
                self.skip(",", "\n")
            last = self.tokens.pop()
        else:
            while self.peek() not in (",", "]", "}", "\n"):
                last = self.tokens.pop()
        return first.start(), last.end()


def unquoted(string: str) -> str:
    """The value of a TOML string, or "" if it is malformed."""
    try:
        return str(tomllib.loads(f"k = {string}")["k"])
    except tomllib.TOMLDecodeError:
        return ""
