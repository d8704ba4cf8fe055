"""Small changes to TOML text. Each splices characters in or out, so the rest stays exactly as it was written.

tomlkit is not used, because it drops the comment beside a removed item and puts a new key below the prompt.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

from studio.errors import InputError
from studio.library.toml.literals import dotted, literal, pair
from studio.library.toml.parsing import parse_toml
from studio.library.toml.spans import KeyPath, Span, toml_spans

Edit = Callable[[str], str]
"""From a file's text to its new text, both with plain line ends."""

_COMMA = re.compile(r"(?:\s|#[^\n]*)*+,")
_REST_OF_LINE = re.compile(r"[ \t]*(#[^\n]*)?(\n|\Z)")


def splice(text: str, replacements: Iterable[tuple[int, int, str]]) -> str:
    """The text with each (start, end, new text) applied. They must not overlap."""
    parts, position = [], 0
    for start, end, new in sorted(replacements, key=lambda item: item[:2]):
        parts += [text[position:start], new]
        position = end
    return "".join(parts) + text[position:]


def value_at(text: str, key: KeyPath) -> Any:
    """The value of a key, or None if it is not set."""
    value: Any = _parsed(text)
    try:
        for part in key:
            value = value[part]
    except (LookupError, TypeError):
        return None
    return value


def add_to_list(text: str, key: str | KeyPath, item: str) -> str:
    """Add an item to a list key, unless it is there. The key may be missing, or hold one string."""
    key = _path(key)
    items = value_at(text, key)
    if items is None:
        return set_value(text, key, [item])
    if items == []:
        return _into_empty_list(text, key, item)
    if not isinstance(items, str | list):
        raise InputError(f"`{dotted(key)}` should be a list; mend it first")
    if item in ([items] if isinstance(items, str) else items):
        return text
    spans, new = toml_spans(text), literal(item)
    if isinstance(items, str):
        return splice(text, [(spans[key].start,) * 2 + ("[",), (spans[key].end,) * 2 + (f", {new}]",)])
    last = spans[*key, len(items) - 1]
    comma = _COMMA.match(text, last.end)
    rest = _REST_OF_LINE.match(text, comma.end() if comma else last.end)
    if not rest:
        return splice(text, [(last.end, last.end, f", {new}")])
    line = text[_line_start(text, last.start) : last.start]
    indent = line[: len(line) - len(line.lstrip())]
    row = f"{indent}{new}{',' if comma else ''}\n"
    return splice(text, [(last.end, last.end, "" if comma else ","), (rest.end(), rest.end(), row)])


def remove_from_list(text: str, key: str | KeyPath, item: str) -> str:
    """Take an item out of a list key. A key that held only that string goes too."""
    key = _path(key)
    items = value_at(text, key)
    if items == item:
        return remove_key(text, key)
    if not isinstance(items, list) or item not in items:
        return text
    return remove_from_list(_without(text, toml_spans(text)[*key, items.index(item)]), key, item)


def set_value(text: str, key: str | KeyPath, value: Any) -> str:
    """Set a key, where it stands or else among its table's other keys."""
    key = _path(key)
    _parsed(text)
    spans = toml_spans(text)
    if key in spans:
        return _checked(splice(text, [(spans[key].start, spans[key].end, literal(value))]), key)
    return _checked(_with_pair(text, spans, key[:-1], pair(str(key[-1]), value)), key)


def remove_key(text: str, key: str | KeyPath) -> str:
    """Remove a key and its value. A comment beside it stays."""
    key = _path(key)
    if value_at(text, key) is None:
        return text
    span = toml_spans(text)[key]
    if not span.has_value:
        raise InputError(f"`{dotted(key)}` is a table; remove it by hand")
    dotted_prefix = re.findall(r"[\w.-]*$", text[_line_start(text, span.key_start) : span.key_start])[0]
    return _checked(_without(text, span._replace(key_start=span.key_start - len(dotted_prefix))), key)


def without_keys(text: str, keys: Collection[str]) -> str:
    """Remove top-level keys. If one is a table, the rest is written anew, without its comments."""
    kept = {key: value for key, value in _parsed(text).items() if key not in keys}
    try:
        return reduce(remove_key, keys, text)
    except InputError:
        return "".join(f"{pair(*item)}\n" for item in kept.items())


def add_table(text: str, key: KeyPath, values: Mapping[str, Any]) -> str:
    """Declare a table at the end of the file, unless it is declared."""
    if value_at(text, key) is not None:
        return text
    return _checked(_with_table(text, key, *(pair(*item) for item in values.items())), key)


def append_line(text: str, line: str) -> str:
    return f"{text}{line}\n" if text.endswith("\n") or not text else f"{text}\n{line}\n"


def _path(key: str | KeyPath) -> KeyPath:
    return (key,) if isinstance(key, str) else key


def _line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def _parsed(text: str) -> dict[str, Any]:
    try:
        return parse_toml(text)
    except ValueError as error:
        raise InputError(f"mend the file's syntax first: {error}") from None


def _checked(text: str, key: KeyPath) -> str:
    with suppress(InputError):
        _parsed(text)
        return text
    raise InputError(f"`{dotted(key)}` cannot be changed as the file is laid out; edit it by hand")


def _into_empty_list(text: str, key: KeyPath, item: str) -> str:
    span = toml_spans(text)[key]
    closer = span.end - 1
    if (line := _line_start(text, closer)) > span.start:
        return splice(text, [(line, line, f"    {literal(item)},\n")])
    return splice(text, [(span.start + 1, closer, literal(item))])


def _with_table(text: str, key: KeyPath, *pairs: str) -> str:
    gap = "" if not text.strip() or text.endswith("\n\n") else "\n"
    return append_line(text, "\n".join([f"{gap}[{dotted(key)}]", *pairs]))


def _with_pair(text: str, spans: Mapping[KeyPath, Span], table: KeyPath, entry: str) -> str:
    siblings = {key: span for key, span in spans.items() if key[:-1] == table and span.has_value}
    home = spans.get(table)
    if home and text[home.start] == "{":
        at = max((span.end for span in siblings.values()), default=home.start + 1)
        return splice(text, [(at, at, f", {entry}" if siblings else entry)])
    if table and not home:
        return _with_table(text, table, entry)
    # A prompt is long and reads best last, so a new key goes above it.
    above = [span for key, span in siblings.items() if key[-1] != "prompt"]
    if anchor := max(above, default=None if siblings else home):
        prefix = text[_line_start(text, anchor.key_start) : anchor.key_start] if above else ""
        if (end := text.find("\n", anchor.end)) < 0:
            return append_line(text, prefix + entry)
        return splice(text, [(end, end, f"\n{prefix}{entry}")])
    if not spans:
        return append_line(text, entry)
    first = min((siblings or spans).values())
    at = _line_start(text, first.key_start)
    return splice(text, [(at, at, f"{text[at : first.key_start] if siblings else ''}{entry}\n")])


def _without(text: str, span: Span) -> str:
    """Cut out an item or a pair with one comma, and its line if nothing else is on it."""
    start, end = span.key_start, span.end
    if comma := re.compile(r"[ \t]*,[ \t]*").match(text, end):
        end = comma.end()
    elif comma := _COMMA.match(text, end):
        text = text[: comma.end() - 1] + text[comma.end() :]
    line = _line_start(text, start)
    before, rest = text[line:start], _REST_OF_LINE.match(text, end)
    if not before.strip() and rest:
        start, end = (start, rest.start(1)) if rest[1] else (line, rest.end())
    elif not comma and before.rstrip().endswith(","):
        start = line + len(before.rstrip()) - 1
    elif rest and not rest[1]:
        start = line + len(before.rstrip())
    return text[:start] + text[end:]
