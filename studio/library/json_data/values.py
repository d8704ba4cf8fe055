"""JSON to and from models: finding it in an answer, checking it against a schema, and writing it as text."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from studio.library.json_data.fields import value_at

if TYPE_CHECKING:
    from jsonschema import ValidationError

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}\[\]]', re.DOTALL)
_OPENER = re.compile(r"[{\[]")
_MEANT_AS_JSON = re.compile(r"""[\[\s]*+(?:\{\s*+(?:["']|\w++\s*+:)|")""")
_OUTLINE = re.compile(r"[:,{\[]\s*+(?:\.\.\.|…|<[^<>\n]*+>)\s*+[,}\]]")
"""A format that is described and not filled in, as in {"kind": ...}."""
_CITATION = re.compile(r"\[[\d\s,]*\]")
_FENCED_LINE = re.compile(r"^[ \t]*+(?:```|~~~)[^\n]*+\n\s*+([^\n]++)\s*+(?:```|~~~)", re.MULTILINE)
_ABOUT_KEYS = (
    "required",
    "dependentRequired",
    "dependencies",
    "additionalProperties",
    "unevaluatedProperties",
)
_MOST_STRAY_BRACKETS, _DEEPEST = 20, 1000


def schema_error(schema: dict[str, Any]) -> tuple[tuple[str | int, ...], str] | None:
    """Where and why this is not a JSON Schema, or None if it is one."""
    if _is_plain_schema(schema):
        return None
    from jsonschema import SchemaError

    from studio.library.json_data.dialects import check_is_schema

    try:
        check_is_schema(schema)
    except SchemaError as error:
        return tuple(error.absolute_path), error.message
    except RecursionError:
        return (), "it is nested too deeply"
    return None


def _is_plain_schema(schema: Any, depth: int = 8) -> bool:
    """Whether it uses only the commonest keywords, correctly. That spares most workspaces the import of jsonschema."""

    def is_plain(keyword: str, value: Any) -> bool:
        match keyword, value:
            case "type", "object" | "array" | "string" | "number" | "integer" | "boolean" | "null":
                return True
            case ("description", str()) | ("additionalProperties", bool()) | ("enum", list()):
                return True
            case "required", list():
                return all(isinstance(name, str) for name in value) and len(set(value)) == len(value)
            case "properties", dict():
                return all(_is_plain_schema(item, depth - 1) for item in value.values())
        return keyword == "items" and _is_plain_schema(value, depth - 1)

    return depth > 0 and isinstance(schema, dict) and all(is_plain(*item) for item in schema.items())


def violation(value: Any, schema: dict[str, Any]) -> str | None:
    """Why the value does not meet the schema, in the schema's own dialect, or None if it does."""
    from jsonschema.exceptions import UnknownType, best_match
    from referencing.exceptions import Unresolvable

    from studio.library.json_data.dialects import errors_in

    try:
        error = best_match(errors_in(value, schema))
    except Unresolvable as missing:
        return f"the schema refers to {missing.ref}, which is not part of it"
    except RecursionError:
        return "the value or its schema is nested too deeply"
    except (UnknownType, AttributeError, TypeError):
        return None  # A server's schema that is in no dialect is left to that server.
    if error is None:
        return None
    where = ".".join(map(str, error.absolute_path))
    reason = _without_value(error)[:500]
    return f"{where}: {reason}" if where else reason


def _without_value(error: "ValidationError") -> str:
    """The error's message quotes the value, which may be private, and the reason goes into logs."""
    quoted = repr(error.instance)
    if error.validator in _ABOUT_KEYS or "propertyNames" in error.absolute_schema_path:
        return error.message
    if quoted in error.message:
        return error.message.replace(quoted, "the value", 1)
    return f"the value does not meet {error.validator} = {json.dumps(error.validator_value, default=str)}"


def without_null_options(value: Any, schema: dict[str, Any]) -> Any:
    """The value without the optional fields that are null where their schema allows none, if it then fits.

    Many models send null for an argument that they mean to leave out."""
    from studio.library.json_data.dialects import errors_in

    with suppress(Exception):  # `violation` reports a schema that cannot be used.
        mended = deepcopy(value)
        errors = list(errors_in(value, schema))
        for error in errors:
            errors += error.context
            if error.instance is None and error.absolute_path:
                *parents, name = error.absolute_path
                parent = value_at(mended, map(str, parents))
                if isinstance(parent, dict):
                    parent.pop(name, None)
        if errors and not violation(mended, schema):
            return mended
    return value


def read_json(text: str, schema: dict[str, Any] | None = None) -> Any:
    """The JSON in a model's answer: bare, in any fence, or among prose.

    Raises ValueError if there is none, or if there are different values and `schema` does not single one out.
    A part of broken or unfinished JSON is never taken for the whole."""
    with suppress(ValueError):
        return _parse(text.removeprefix("\ufeff"))
    found: dict[str, Any] = {}
    for piece in list(_bracketed(text)) or _FENCED_LINE.findall(text):
        try:
            value = _parse(piece)
        except ValueError as error:
            if _MEANT_AS_JSON.match(piece) and not _OUTLINE.search(piece):
                raise ValueError(f"its JSON is broken: {error}") from None
        else:
            found[json.dumps(value, sort_keys=True)] = value
    values = list(found.values())
    if schema and len(values) > 1:
        values = [value for value in values if not violation(value, schema)] or values
    if len(values) != 1:
        raise ValueError(f"it holds {len(values)} different JSON values" if values else "it holds no JSON")
    return values[0]


def _parse(text: str) -> Any:
    try:
        return json.loads(text, strict=False, parse_constant=_not_a_number)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _not_a_number(word: str) -> None:
    raise ValueError(f"{word} is not a JSON number")


def _bracketed(text: str) -> Iterator[str]:
    """Each outermost bracketed piece of the text, except citations such as [1]."""
    at = strays = 0
    while (opener := _OPENER.search(text, at)) and strays < _MOST_STRAY_BRACKETS:
        start, depth = opener.start(), 0
        for token in _TOKEN.finditer(text, start):
            depth += (token[0] in "{[") - (token[0] in "}]")
            if depth > _DEEPEST:
                raise ValueError("it is nested too deeply")
            if depth == 0:
                before, at = text[at:start].rstrip(" `*"), token.end()
                begins_a_value = before.endswith(("\n", ":", "json")) or not (before or start)
                if begins_a_value or not _CITATION.fullmatch(text, start, at):
                    yield text[start:at]
                break
        else:
            if _MEANT_AS_JSON.match(text, start):
                yield text[start:]
                return
            at, strays = opener.end(), strays + 1


def as_text(value: Any) -> str:
    """A value as a model or a person reads it: text as it is, anything else as JSON."""
    from pydantic_core import to_jsonable_python

    if isinstance(value, str):
        return value
    return json.dumps(to_jsonable_python(value, fallback=str, bytes_mode="base64"), ensure_ascii=False)
