"""Checking values against JSON Schemas that strangers may have written: no network, no slow regexes."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from studio.errors import InputError
from studio.library.patterns import compile_regex
from studio.text import well_formed

_FENCE = re.compile(r"```(?:json)?[ \t]*\n(.*?)```", re.DOTALL | re.IGNORECASE)


@cache
def _validator_class() -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators

    def pattern(_validator: Any, source: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not _found(source, value):
            yield ValidationError(f"{value!r} does not match {source!r}")

    def by_name(keyword: str) -> Any:
        def check(validator: Any, _rule: Any, value: Any, schema: Any) -> Any:
            if not isinstance(value, dict):
                return ()
            named = _patterns_as_names(schema, value)
            if keyword == "patternProperties":
                return stock["properties"](validator, _matching(schema, value), value, named)
            return stock[keyword](validator, schema[keyword], value, named)

        return check

    stock: dict[str, Any] = dict(Draft202012Validator.VALIDATORS)
    ours = {
        name: by_name(name) for name in ("patternProperties", "additionalProperties", "unevaluatedProperties")
    }
    return validators.extend(Draft202012Validator, {"pattern": pattern, **ours})  # type: ignore[no-untyped-call]


def _matching(schema: dict[str, Any], value: dict[str, Any]) -> dict[str, Any]:
    """For each key of the value that `patternProperties` covers, the schema that it must meet."""
    rules: dict[str, list[Any]] = {}
    for source, rule in schema.get("patternProperties", {}).items():
        for key in (key for key in value if _found(source, key)):
            rules.setdefault(key, []).append(rule)
    return {key: {"allOf": found} for key, found in rules.items()}


def _patterns_as_names(schema: dict[str, Any], value: dict[str, Any]) -> dict[str, Any]:
    """The schema with no `patternProperties`, which jsonschema would run on a backtracking engine."""
    rest = {key: rule for key, rule in schema.items() if key != "patternProperties"}
    return rest | {"properties": _matching(schema, value) | schema.get("properties", {})}


def _found(source: str, text: str) -> bool:
    try:
        return bool(compile_regex(source, ignore_case=False).search(well_formed(text)))
    except InputError:
        return True  # A pattern that RE2 lacks is left to whoever receives the value.


def _in_one_dialect(schema: Any) -> Any:
    """The schema with no `$schema`, at which jsonschema would change back to a stock validator."""
    if isinstance(schema, dict):
        return {
            k: _in_one_dialect(v) for k, v in schema.items() if not (k == "$schema" and isinstance(v, str))
        }
    return [_in_one_dialect(child) for child in schema] if isinstance(schema, list) else schema


def schema_error(schema: dict[str, Any]) -> tuple[tuple[str | int, ...], str] | None:
    """Where and why this is not a JSON Schema, or None if it is one."""
    from jsonschema import SchemaError

    try:
        _validator_class().check_schema(schema)
    except SchemaError as error:
        return tuple(error.absolute_path), error.message
    except RecursionError:
        return (), "it is nested too deeply"
    return None


def violation(value: Any, schema: dict[str, Any]) -> str | None:
    """Why the value does not meet the schema, or None if it does."""
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(
            _validator_class()(_in_one_dialect(schema), registry=Registry()).iter_errors(value)
        )
    except Unresolvable as missing:
        return f"the schema refers to {missing.ref}, which is not part of it"
    except RecursionError:
        return "the value or its schema is nested too deeply"
    if error is None:
        return None
    where = ".".join(map(str, error.absolute_path))
    return f"{where}: {error.message[:500]}" if where else str(error.message[:500])


def read_json(text: str) -> Any:
    """The JSON in a model's answer, bare or in a code fence. Raises ValueError if there is none."""
    fenced = None if text.lstrip().startswith(("{", "[")) else _FENCE.search(text)
    try:
        return json.loads(fenced[1] if fenced else text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def json_object(text: str | None) -> dict[str, Any] | None:
    """None for any text that is not one."""
    try:
        value = json.loads(text or "")
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def as_text(value: Any) -> str:
    """A value as a model or a person reads it: text as it is, anything else as JSON."""
    from pydantic_core import to_jsonable_python

    if isinstance(value, str):
        return value
    return json.dumps(to_jsonable_python(value, fallback=str, bytes_mode="base64"), ensure_ascii=False)
