"""Where each key and value stands in TOML text, which tomllib does not tell."""

import re
import tomllib
from collections import Counter
from typing import NamedTuple

KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    r'''\#[^\n]*
      | """(?:\\.|[^\\"]|"(?!""))*+"{3,5} | \'\'\'.*?\'{3,5}
      | "(?:\\.|[^\\"\n])*+" | '[^'\n]*+'
      | [^\s\#"'=,.\[\]{}]+ | \S | \n''',
    re.VERBOSE | re.DOTALL,
)


class Span(NamedTuple):
    """Offsets of a key and its value. An item of a list is its own key; a table's header is both."""

    key_start: int
    key_end: int
    start: int
    end: int

    def inside_quotes(self, text: str) -> tuple[int, int]:
        """For a value that is a string."""
        quotes = 3 if text.startswith(text[self.start] * 3, self.start) else 1
        return self.start + quotes, self.end - quotes


def toml_spans(text: str) -> dict[KeyPath, Span]:
    """The span of every key, table and list item, as far as the text is well formed."""
    scanner = _Scanner(text)
    try:
        scanner.document()
    except (IndexError, RecursionError, tomllib.TOMLDecodeError):
        return scanner.spans
    return scanner.spans


class _Scanner:
    def __init__(self, text: str) -> None:
        self.tokens = [token for token in _TOKEN.finditer(text) if not token[0].startswith("#")][::-1]
        self.spans: dict[KeyPath, Span] = {}
        self.arrays: Counter[KeyPath] = Counter()

    def peek(self) -> str:
        return self.tokens[-1][0]

    def skip(self, *texts: str) -> int:
        before = len(self.tokens)
        while self.tokens and self.peek() in texts:
            self.tokens.pop()
        return before - len(self.tokens)

    def document(self) -> None:
        table: KeyPath = ()
        self.skip("\n")
        while self.tokens:
            if brackets := self.skip("["):
                table = self.header(is_array=brackets > 1)
            else:
                self.pair(table)
            self.skip("]", "\n")

    def header(self, is_array: bool) -> KeyPath:
        path = self.key(())
        if is_array:
            self.arrays[path] += 1
            span, path = self.spans[path], (*path, self.arrays[path] - 1)
            self.spans[path] = span
        return path

    def key(self, path: KeyPath) -> KeyPath:
        while True:
            token = self.tokens.pop()
            name = tomllib.loads(f"k={token[0]}")["k"] if token[0][0] in "\"'" else token[0]
            path = (*path, name)
            span = Span(*token.span(), *token.span())
            if not self.skip("."):
                self.spans[path] = span
                return path
            self.spans.setdefault(path, span)
            if path in self.arrays:
                path = (*path, self.arrays[path] - 1)

    def pair(self, table: KeyPath) -> None:
        path = self.key(table)
        self.skip("=")
        start, end = self.value(path)
        self.spans[path] = self.spans[path]._replace(start=start, end=end)

    def value(self, path: KeyPath) -> tuple[int, int]:
        first = last = self.tokens.pop()
        if closer := {"[": "]", "{": "}"}.get(first[0]):
            index = 0
            self.skip("\n")
            while self.peek() != closer:
                if closer == "}":
                    self.pair(path)
                else:
                    self.spans[*path, index] = Span(*self.value((*path, index)) * 2)
                    index += 1
                self.skip(",", "\n")
            last = self.tokens.pop()
        else:
            while self.tokens and self.peek() not in (",", "]", "}", "\n"):
                last = self.tokens.pop()
        return first.start(), last.end()
