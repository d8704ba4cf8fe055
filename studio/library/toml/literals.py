"""Values as TOML, laid out as a person writes them. tomli-w alone would give each table a header of its own."""

import json
import re
from collections.abc import Mapping
from typing import Any

import tomli_w

from studio.library.toml.spans import KeyPath
from studio.text import well_formed

_WIDTH = 100


def literal(value: Any) -> str:
    """A value as TOML, on one line."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, Mapping):
        return f"{{ {', '.join(pair(*item) for item in value.items())} }}" if value else "{}"
    value = well_formed(value) if isinstance(value, str) else value
    return tomli_w.dumps({"k": value}).removeprefix("k = ").removesuffix("\n")


def dotted(key: KeyPath) -> str:
    return ".".join(
        str(part) if re.fullmatch(r"[A-Za-z0-9_-]+", str(part)) else literal(part) for part in key
    )


def pair(key: str, value: Any) -> str:
    return f"{dotted((key,))} = {literal(value)}"


def wrapped_pair(key: KeyPath, value: Any) -> str:
    """As `pair`, but a list that is too long for one line gets a line for each item."""
    line = f"{dotted(key)} = {literal(value)}"
    if len(line) <= _WIDTH or not isinstance(value, list | tuple):
        return line
    return "".join([f"{dotted(key)} = [\n", *(f"    {literal(item)},\n" for item in value), "]"])


def fits_toml(value: Any, depth: int = 0) -> bool:
    """Whether TOML can hold the value. It has no null."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth < 20 and all(fits_toml(item, depth + 1) for item in items)
    return value is not None and value == value


def toml_value(text: str) -> Any:
    """The value that the text writes as JSON, if TOML can hold that, and else the text."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return value if fits_toml(value) else text


def without_nulls(value: Any) -> Any:
    """The value less its nulls, such as a schema's `"default": null`."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value if item is not None]
    return value
