"""The YAML at the top of a SKILL.md, read as people write it, in bounded time, with the place of every key."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any

from studio.library.toml.spans import KeyPath, Span

MAX_DEPTH = 32
MAX_VALUES = 10_000
MAX_CHARS = 4_000_000

_TOO_DEEP = f"is nested more than {MAX_DEPTH} deep"
_TOO_LARGE = f"has more than {MAX_VALUES:,} values or {MAX_CHARS:,} characters once aliases are expanded"
_OPENING = re.compile(r"(?:[ \t]*+\n)*+---[ \t]*\n")
_CLOSING = re.compile(r"\n---[ \t]*(?:\n|\Z)")
_KEY = re.compile(r"^(\w[\w.-]*):[ \t]*", re.MULTILINE)
_PLAIN_LINE = re.compile(r"([a-z][a-z_-]{0,40}): ([^\W_](?:[^\n:#]++|:(?![ \n])|(?<! )#)*+)(?<! )\n")


@dataclass
class FrontMatter:
    """Every scalar is text, so that `version: 1.10` and `name: no` stay as they were written."""

    fields: dict[str, Any] = field(default_factory=dict)
    spans: dict[KeyPath, Span] = field(default_factory=dict)
    body: int = 0
    """The offset of the body, which is 0 when there is no front matter."""
    oddities: list[tuple[str, KeyPath]] = field(default_factory=list)
    """What was read but is not plain YAML: `flow`, `alias`, `tag`, `twice`, `unquoted` or `late`, with its key."""
    refusal: tuple[str, int] | None = None
    """The limit that it passes, and the offset where it does."""


class _PastLimit(Exception):
    pass


@lru_cache(maxsize=64)
def read_front_matter(text: str) -> FrontMatter:
    opening = _OPENING.match(text)
    closing = _CLOSING.search(text, opening.end() - 1) if opening else None
    if not opening or not closing:
        return FrontMatter()
    reader, start, end = _Reader(text), opening.end(), closing.start() + 1
    try:
        if not reader.read_plain(start, end) and not reader.read(start, end):
            reader = _Reader(text)
            if not reader.read_key_by_key(start, end):
                return FrontMatter()  # Prose between two rules.
    except _PastLimit as limit:
        return FrontMatter(body=closing.end(), refusal=limit.args)
    reader.front.body = closing.end()
    if not text.startswith("---"):
        reader.front.oddities.append(("late", ()))
    return reader.front


def markdown_spans(text: str) -> dict[KeyPath, Span]:
    """The spans of the front matter's keys, and of the body as `prompt`."""
    front = read_front_matter(text)
    return {**front.spans, ("prompt",): Span(front.body, front.body, front.body, len(text))}


class _Reader:
    """Builds values from libyaml's events, which come one at a time, so that a limit stops the work."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.front = FrontMatter()
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._chars = self._offset = 0
        self._events: Iterator[Any] = iter(())

    def read_plain(self, start: int, end: int) -> bool:
        """Most front matter is a few lines of `key: words`, which need no YAML parser. False if this is not."""
        fields: dict[str, str] = {}
        spans: dict[KeyPath, Span] = {}
        while start < end:
            line = _PLAIN_LINE.match(self.text, start, end)
            if not line or line[1] in fields or not line[2].isprintable() or len(fields) > MAX_DEPTH:
                return False
            fields[line[1]], spans[line[1],] = line[2], Span(*line.span(1), *line.span(2))
            start = line.end()
        self.front.fields.update(fields)
        self.front.spans.update(spans)
        return True

    def read(self, start: int, end: int) -> bool:
        """Add the keys between two offsets. False if that text is not a YAML mapping."""
        import yaml

        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        self._offset, self._events = start, yaml.parse(self.text[start:end], loader)
        try:
            next(self._events)
            if isinstance(next(self._events), yaml.StreamEndEvent):
                return True
            fields, _ = self._value(next(self._events), ())
            list(self._events)
        except (yaml.YAMLError, ValueError) as error:
            # libyaml looks ahead, and so can meet its own limit before ours.
            if "nesting depth" in str(error):
                raise _PastLimit(_TOO_DEEP, start) from None
            return False
        if isinstance(fields, dict):
            self.front.fields |= fields
        return isinstance(fields, dict)

    def read_key_by_key(self, start: int, end: int) -> bool:
        """One bad value, most often a description with an unquoted colon, costs no other key."""
        keys = list(_KEY.finditer(self.text, start, end))
        for key, (first, last) in zip(keys, pairwise([*(key.start() for key in keys), end]), strict=True):
            noted = len(self.front.oddities)
            if not self.read(first, last):
                self._spend(1, 0, first)
                value = self.text[key.end() : last].rstrip()
                self.front.fields[key[1]] = " ".join(value.split())
                self.front.spans[key[1],] = Span(*key.span(1), key.end(), key.end() + len(value))
                self.front.oddities[noted:] = [("unquoted", (key[1],))]
        return bool(keys)

    def _value(self, event: Any, path: KeyPath) -> tuple[Any, int]:
        """The value that starts with this event, and the offset of its end."""
        kind, start, last = type(event).__name__, self._offset + event.start_mark.index, event
        if kind == "AliasEvent":
            return self._aliased(event.anchor, path, start), self._offset + event.end_mark.index
        if len(path) > MAX_DEPTH:
            raise _PastLimit(_TOO_DEEP, start)
        values, chars = self._values, self._chars
        self._spend(1, len(getattr(event, "value", "")), start)
        if kind == "ScalarEvent":
            value = event.value
        else:
            if event.flow_style:
                self.front.oddities.append(("flow", path))
            value, last = self._mapping(path) if kind == "MappingStartEvent" else self._sequence(path)
        if event.tag or (event.anchor and f"*{event.anchor}" not in self.text):
            self.front.oddities.append(("tag", path))
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - values, self._chars - chars
        return value, self._offset + last.end_mark.index

    def _aliased(self, anchor: str, path: KeyPath, start: int) -> Any:
        if anchor not in self._anchors:
            raise ValueError(anchor)
        value, values, chars = self._anchors[anchor]
        self._spend(values, chars, start)
        self.front.oddities.append(("alias", path))
        return value

    def _mapping(self, path: KeyPath) -> tuple[dict[str, Any], Any]:
        fields: dict[str, Any] = {}
        while type(event := next(self._events)).__name__ != "MappingEndEvent":
            key, key_end = self._value(event, (*path, ""))
            if not isinstance(key, str):
                raise ValueError(key)
            if key in fields:
                self.front.oddities.append(("twice", (*path, key)))
            first = next(self._events)
            fields[key], end = self._value(first, (*path, key))
            key_start, start = (self._offset + item.start_mark.index for item in (event, first))
            self.front.spans[*path, key] = Span(key_start, key_end, start, end)
        return fields, event

    def _sequence(self, path: KeyPath) -> tuple[list[Any], Any]:
        items: list[Any] = []
        while type(event := next(self._events)).__name__ != "SequenceEndEvent":
            items.append(self._value(event, (*path, len(items)))[0])
        return items, event

    def _spend(self, values: int, chars: int, offset: int) -> None:
        self._values += values
        self._chars += chars
        if self._values > MAX_VALUES or self._chars > MAX_CHARS:
            raise _PastLimit(_TOO_LARGE, offset)
