"""Values as TOML, laid out as a person writes them. tomli-w alone would give each table a header of its own."""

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
