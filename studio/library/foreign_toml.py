"""Telling another tool's TOML file, such as a pyproject.toml, from a skill with mistakes in it."""

import re
from functools import lru_cache
from typing import Any

from studio.library.toml.parsing import parse_toml
from studio.text import nearest

_SKILL_KEYS = ("description", "examples", "triggers", "prompt", "after", "route", "include", "when", "output")
_BEGINS_AS_SKILL = re.compile(r"(?:\s*+#.*+)*+\s*+(?:description|examples|triggers|prompt|after)\s*=")
_TOOL_FILES = re.compile(
    r"(?:pyproject|uv|ruff|ty|poetry|pdm|hatch|pixi|pylock|Cargo|rustfmt|clippy|rust-toolchain|deny|taplo|"
    r"_?typos|lychee|mise|netlify|wrangler|fly|bunfig|hugo|foundry|cliff)\.toml"
)


def is_foreign_toml(path: str, text: str) -> bool:
    return not _BEGINS_AS_SKILL.match(text) and _is_foreign(path.rpartition("/")[2], text)


@lru_cache(maxsize=4096)
def _is_foreign(name: str, text: str) -> bool:
    """It has a well-known name and nothing that routes or prompts, or it is all tables and none is a skill."""
    try:
        values = parse_toml(text)
    except ValueError:
        return name in ("pyproject.toml", "Cargo.toml")
    if _TOOL_FILES.fullmatch(name):
        return values.keys().isdisjoint(_SKILL_KEYS[:5])
    return bool(values) and all(_is_foreign_table(key, value) for key, value in values.items())


def _is_foreign_table(key: str, value: Any) -> bool:
    table = value[0] if isinstance(value, list) and value else value
    ours = (*_SKILL_KEYS, "skill", "foreign", "turns", "agents", "providers", "models")
    return (
        isinstance(table, dict)
        and key not in ours
        and not nearest(key, ("when", "output"))
        and table.keys().isdisjoint(_SKILL_KEYS[1:4])
    )
