"""A chain step's `when`, decided from the previous step with no model call."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from studio.errors import InputError, StudioError
from studio.library.expressions import holds, references, tested_values
from studio.library.json_data.fields import has_fields
from studio.library.json_data.values import as_text, read_json
from studio.library.schema import Conditions, When
from studio.library.triggers import compile_regex, regex_source
from studio.text import one_line

if TYPE_CHECKING:
    from studio.runtime.step import Step


def unmet_reason(when: When, sources: Iterable["Step"], values: dict[str, Any]) -> str | None:
    """Why the condition holds after none of the steps, or None. Raises StudioError if it cannot tell."""
    reasons: list[str | StudioError] = []
    for source in sources:
        try:
            reason = _unmet(when, source, values)
            if reason is None:
                return None
            reasons.append(reason)
        except StudioError as error:
            reasons.append(error)
    # One source of a join may well be prose.
    readable = [reason for reason in reasons if isinstance(reason, str)]
    if readable:
        return readable[0]
    raise StudioError(reasons[0])


def _unmet(when: When, source: "Step", values: dict[str, Any]) -> str | None:
    failed = next((claim for claim, test in _tests(when) if not test(source)), None)
    if failed:
        return f"needs {failed}"
    if when.expression is not None:
        tested = _false_for(when.expression, values | {"previous": source.value})
        if tested:
            return tested
    negated = dict(_tests(when.negated)) if when.negated else {}
    if negated and all(test(source) for test in negated.values()):
        return f"ruled out by {' and '.join(negated)}"
    return None


def _false_for(expression: str, values: dict[str, Any]) -> str | None:
    """The expression and the values that it tested, unless it holds."""
    found = tested_values((reference.path for reference in references(expression)), values)
    tested = ", ".join(f"{name} is {value}" for name, value in found.items())
    try:
        return (
            None
            if holds(expression, values)
            else f"needs {one_line(expression, 400)}, and {tested or 'it is false'}"
        )
    except InputError as error:
        raise StudioError(f"its condition cannot be evaluated: {error}; {tested}") from None


def format_condition(when: When | None) -> str:
    claims = list(dict(_tests(when))) if when else []
    claims += [one_line(when.expression, 400)] if when and when.expression else []
    if when and when.negated:
        claims.append(f"not ({' and '.join(dict(_tests(when.negated)))})")
    return " and ".join(claims)


def reads_json(when: When | None) -> bool:
    return bool(when and any(part and part.previous_output_json for part in (when, when.negated)))


def _tests(conditions: Conditions) -> Iterator[tuple[str, Callable[["Step"], bool]]]:
    """Each entry in words, with its test."""
    text = conditions.previous_output_contains
    if text is not None:
        yield f'"{text}" in the output', lambda step: text.casefold() in str(step.output).casefold()
    pattern = conditions.previous_output_matches
    if pattern is not None:
        bare = regex_source(pattern)
        regex = partial(
            compile_regex, bare or pattern, ignore_case=bare is not None and pattern.endswith("i")
        )
        yield f"/{bare or pattern}/ in the output", lambda step: bool(regex().search(str(step.output)))
    for key, wanted in (conditions.previous_output_json or {}).items():
        yield (
            f"{key} = {json.dumps(wanted, ensure_ascii=False, default=as_text)}",
            partial(_json_has, {key: wanted}),
        )
    tool = conditions.tool_succeeded
    if tool is not None:
        yield f"{tool} to succeed", lambda step: tool in step.executor.succeeded


def _json_has(wanted: Any, step: "Step") -> bool:
    try:
        return has_fields(read_json(str(step.output)), wanted)
    except ValueError:
        raise StudioError(
            f"its condition reads JSON, and {step.name} gave none; give {step.name} an output schema"
        ) from None
