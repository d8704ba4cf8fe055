"""Reading TOML in bounded time and depth, since a file may come from a stranger."""

import re
import tomllib
from contextlib import suppress
from typing import Any

MAX_NESTING = 64

# tomllib takes quadratic time over the parts of one dotted key.
_LONG_KEY = re.compile(
    rf"""(?:^|[{{,])[ \t\[]*+(?:(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MAX_NESTING * 8}}}""",
    re.MULTILINE,
)


class TooDeepError(ValueError):
    """The text may be TOML, but it is nested past the limit."""


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError, which is a TooDeepError unless the syntax is wrong."""
    if not (text.count(".") > MAX_NESTING and _LONG_KEY.search(text)):
        with suppress(RecursionError):
            if _fits(values := tomllib.loads(text), MAX_NESTING):
                return values
    raise TooDeepError(f"values are nested more than {MAX_NESTING} deep; flatten them")


def _fits(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(isinstance(child, str) or _fits(child, depth - 1) for child in inner)
