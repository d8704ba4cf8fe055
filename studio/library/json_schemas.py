"""Checking values against JSON Schemas that strangers may have written: no network, no slow regexes."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from studio.errors import InputError
from studio.library.patterns import compile_regex

_FENCE = re.compile(r"```(?:json)?[ \t]*\n(.*?)```", re.DOTALL | re.IGNORECASE)


@cache
def _validator_class() -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators

    def pattern(_validator: Any, source: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
        try:
            if isinstance(value, str) and not compile_regex(source, ignore_case=False).search(value):
                yield ValidationError(f"{value!r} does not match {source!r}")
        except InputError:
            return  # A pattern that RE2 lacks is left to whoever receives the value.

    return validators.extend(Draft202012Validator, {"pattern": pattern})  # type: ignore[no-untyped-call]


def schema_fault(schema: dict[str, Any]) -> tuple[tuple[str | int, ...], str] | None:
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
        error = best_match(_validator_class()(schema, registry=Registry()).iter_errors(value))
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


def as_text(value: Any) -> str:
    """A value as a model or a person reads it: text as it is, anything else as JSON."""
    from pydantic_core import to_jsonable_python

    if isinstance(value, str):
        return value
    return json.dumps(to_jsonable_python(value, fallback=str, bytes_mode="base64"), ensure_ascii=False)
