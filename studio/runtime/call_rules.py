"""What `[tools.NAME]` says of one call: whether its rules allow it, whether staff must agree, and its question."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic_core import to_jsonable_python

from studio import events as ev
from studio.errors import InputError
from studio.library.expressions import RULE_VARIABLES, holds, references, tested_values
from studio.library.json_data.fields import MISSING, fields_of, value_at
from studio.library.json_data.values import as_text
from studio.library.templates import parse_template, placeholders
from studio.library.tool_table import Tool
from studio.messages import ToolSpec
from studio.runtime.earlier_calls import successful_calls
from studio.text import printable, unknown


@dataclass
class CallRules:
    """The values that a tool's rules read, as they stand at one moment."""

    declared: Tool
    spec: ToolSpec
    arguments: Mapping[str, Any]
    context: Mapping[str, ev.ContextValue]
    sender: str | None
    calls: Iterable[ev.ToolFinished]

    def checks(self) -> list[ev.RuleCheck]:
        """One for each rule, in order. A rule that cannot be evaluated has not held."""
        return [self._check(rule.require, otherwise=rule.otherwise) for rule in self.declared.rules]

    def ask_if(self) -> ev.RuleCheck | None:
        """The check of `ask_if`, if there is one. Staff are asked unless it is false for certain."""
        return self._check(self.declared.ask_if) if self.declared.ask_if else None

    def question(self) -> str:
        """What the user is asked. The model's arguments stand in it as values, each on one line."""
        if self.declared.question is None:
            action = self.spec.description.strip().partition("\n")[0] or self.spec.name
            listed = [f"- {_shown(name)}: {_shown(value)}" for name, value in self.arguments.items()]
            return "\n".join([f"Please confirm: {action}", *listed])
        variables = {"args": self.arguments, "context": self._context, "sender": self.sender}
        return "".join(
            part if isinstance(part, str) else _shown(value_at(variables, part.name.split(".")))
            for part in parse_template(self.declared.question)
        )

    def _check(self, expression: str, otherwise: str = "") -> ev.RuleCheck:
        paths = [reference.path for reference in references(expression, RULE_VARIABLES)]
        variables = {"args": self.arguments, "context": self._context, "sender": self.sender}
        if any(path[0] == "calls" for path in paths):
            variables["calls"] = successful_calls(self.calls, expression)
        error = self._unknown_argument(paths) or self._failed_handler(paths)
        held = False
        if error is None:
            try:
                held = holds(expression, variables, RULE_VARIABLES)
            except InputError as failure:
                error = str(failure)
        tested = tested_values(paths, variables)
        return ev.RuleCheck(expression=expression, held=held, tested=tested, error=error, otherwise=otherwise)

    def question_error(self) -> str | None:
        """Why the question would not tell the user what the call does."""
        used = placeholders(parse_template(self.declared.question or ""))
        return self._unknown_argument(tuple(placeholder.name.split(".")) for placeholder in used)

    def _unknown_argument(self, paths: Iterable[tuple[str, ...]]) -> str | None:
        """`validate` cannot see every schema, and a misspelt argument must not pass for one that was left out."""
        names = [
            path[1] for path in paths if path[0] == "args" and path[1:] and path[1] not in self.arguments
        ]
        known = fields_of(self.spec.parameters) if names else None
        for name in names:
            if known is not None and name not in known:
                return unknown("argument", name, known)
        return None

    def _failed_handler(self, paths: Iterable[tuple[str, ...]]) -> str | None:
        """A value whose handler failed is unknown, and must not pass for one that is absent."""
        for variable, *fields in paths:
            for key in (fields[:1] or self.context) if variable == "context" else ():
                if key in self.context and self.context[key].error:
                    return f"the handler of context {key} failed"
        return None

    @cached_property
    def _context(self) -> Any:
        values = {key: entry.value for key, entry in self.context.items() if entry.value is not None}
        return to_jsonable_python(values, fallback=str)


def _shown(value: Any) -> str:
    if value is None or value is MISSING:
        return "(none)"
    return " ".join(printable(as_text(value)).split())
