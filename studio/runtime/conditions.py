"""A chain step's `when`, decided from the previous step with no model call."""

import json
from collections.abc import Iterator
from typing import Any

from studio.library.json_schemas import as_text, read_json
from studio.library.patterns import compile_regex, regex_source
from studio.library.schema import Conditions, When
from studio.trace import StepTrace


def unmet_reason(when: When, source: StepTrace) -> str | None:
    """Why the condition does not hold for this step, or None if it does."""
    if failed := next((claim for claim, holds in _claims(when, source) if not holds), None):
        return f"needs {failed}"
    negated = list(_claims(when.negated, source)) if when.negated else []
    if negated and all(holds for _, holds in negated):
        return f"ruled out by {' and '.join(claim for claim, _ in negated)}"
    return None


def format_condition(when: When | None) -> str:
    if when is None:
        return ""
    nothing = StepTrace("")
    claims = [claim for claim, _ in _claims(when, nothing)]
    if when.negated:
        claims.append(f"not ({' and '.join(claim for claim, _ in _claims(when.negated, nothing))})")
    return " and ".join(claims)


def _claims(conditions: Conditions, source: StepTrace) -> Iterator[tuple[str, bool]]:
    output = source.text
    if (text := conditions.previous_output_contains) is not None:
        yield f'"{text}" in the output', text.casefold() in output.casefold()
    if (pattern := conditions.previous_output_matches) is not None:
        bare = regex_source(pattern)
        regex = compile_regex(bare or pattern, ignore_case=bare is not None and pattern.endswith("i"))
        yield f"/{bare or pattern}/ in the output", bool(regex.search(output))
    if conditions.previous_output_json is not None:
        try:
            value = read_json(output)
        except ValueError:
            value = None
        for key, wanted in conditions.previous_output_json.items():
            claim = f"{key} = {json.dumps(wanted, ensure_ascii=False, default=as_text)}"
            yield claim, _has(value, {key: wanted})
    if (tool := conditions.tool_succeeded) is not None:
        yield (
            f"{tool} to succeed",
            any(call.call.name == tool and call.status == "ok" for call in source.calls),
        )


def _has(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(
            key in value and _has(value[key], wanted[key]) for key in wanted
        )
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)
