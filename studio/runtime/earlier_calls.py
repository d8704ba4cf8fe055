"""The value of `calls` in a rule. It has only the fields that the rule reads, since CEL copies all that it is given."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from studio import events as ev
from studio.library.expressions import CALL_FIELDS, Converted, call_variables, for_cel, references
from studio.planning.catalog import LOAD_SKILL

Fields = dict[str, Any]
"""The fields that are read, each with those that are read within it, or with None if it is read whole."""

_USES_A_RESULT = re.compile(r"[)\]]\s*(?:\[|\.\s*(?!size\b))")
_CACHED_CHARS = 5000


def successful_calls(calls: Iterable[ev.ToolFinished], expression: str) -> Converted:
    reads_result, values = "result" in _fields_read(expression), Converted()
    for made in calls:
        call = made.call
        if made.status != "ok" or call.name == LOAD_SKILL:
            continue
        result = made.result if reads_result else ""
        convert = _convert_once if len(call.arguments) + len(result) <= _CACHED_CHARS else _convert
        values.append(convert(expression, call.name, call.arguments, result))
    return values


def _convert(expression: str, name: str, arguments: str, result: str) -> dict[str, Any]:
    fields, value = _fields_read(expression), {"name": for_cel(name)}
    if "args" in fields:
        value["args"] = _read(arguments.strip() or "{}", fields["args"])
    if "result" in fields:
        value["result"] = _read(result, fields["result"])
    return value


_convert_once = lru_cache(4096)(_convert)


def _read(text: str, fields: Fields | None) -> Any:
    """Those fields of the text's JSON, or the text itself if it is not JSON."""
    try:
        return for_cel(_only(json.loads(text), fields))
    except (ValueError, RecursionError):
        return for_cel(text)


@lru_cache(1024)
def _fields_read(expression: str) -> Fields:
    """All of them, unless each call is reached only through a variable, as in `calls.exists(c, …)`."""
    variables, whole = call_variables(expression), dict.fromkeys(CALL_FIELDS)
    if len(variables) != len(list(references(expression, ["calls"]))) or _USES_A_RESULT.search(expression):
        return whole
    used = [reference.path[1:] for reference in references(expression, variables)]
    if used.count(()) != len(variables):  # Each variable stands bare once, where it is declared.
        return whole
    return _as_tree([path for path in used if path])


def _as_tree(paths: list[tuple[str, ...]]) -> Fields:
    tree: Fields = {}
    for name in {path[0] for path in paths}:
        within = [path[1:] for path in paths if path[0] == name]
        tree[name] = None if () in within else _as_tree(within)
    return tree


def _only(value: Any, fields: Fields | None) -> Any:
    if fields is None or not isinstance(value, dict):
        return value
    return {name: _only(value[name], within) for name, within in fields.items() if name in value}
