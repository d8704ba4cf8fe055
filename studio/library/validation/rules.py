"""Checks of each tool's `rules`, `ask_if` and `question`, and of the guards."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from studio.errors import InputError
from studio.library.contents import Contents
from studio.library.diagnostics import Diagnostic
from studio.library.expressions import (
    CALL_FIELDS,
    RULE_VARIABLES,
    call_variables,
    compared_texts,
    compile_condition,
    references,
)
from studio.library.folder import CONFIG
from studio.library.guard_table import Guard
from studio.library.json_data.fields import choices_at, fields_of
from studio.library.templates import parse_template, placeholders, unclosed
from studio.library.toml.spans import KeyPath
from studio.library.tool_arguments import argument_schema
from studio.library.tool_table import Tool
from studio.library.triggers import Trigger

_QUESTION_VARIABLES = ("args", "context", "sender")


def check_rules(library: Contents) -> Iterator[Diagnostic]:
    for name, tool in library.config.tools.items():
        if tool.rules or tool.ask_if is not None or tool.question is not None:
            yield from _ToolChecker(library, name, tool).problems()
    for name, guard in library.config.guards.items():
        yield from _check_guard(library, name, guard)


@dataclass
class _ToolChecker:
    library: Contents
    name: str
    tool: Tool

    def __post_init__(self) -> None:
        self.file = self.library.parsed_files[CONFIG]
        self.schema = argument_schema(self.library, self.name) or {}

    def problems(self) -> Iterator[Diagnostic]:
        at = ("tools", self.name)
        for index, rule in enumerate(self.tool.rules):
            yield from self._in_expression(rule.require, (*at, "rules", index, "require"))
        if self.tool.ask_if is not None:
            yield from self._in_expression(self.tool.ask_if, (*at, "ask_if"))
        if self.tool.question is not None:
            yield from self._in_question(self.tool.question, (*at, "question"))

    def _in_expression(self, expression: str, key: KeyPath) -> Iterator[Diagnostic]:
        try:
            compile_condition(expression, RULE_VARIABLES)
        except InputError as error:
            yield self.file.problem("bad-condition", str(error), key)
            return
        yield from self._in_paths((used.path for used in references(expression, RULE_VARIABLES)), key)
        for (_, *path), text in compared_texts(expression, ["args"]):
            choices = choices_at(self.schema, path)
            if choices and text not in choices:
                yield self.file.unknown("value", text, map(str, choices), key)
        yield from self._in_calls(expression, key)

    def _in_calls(self, expression: str, key: KeyPath) -> Iterator[Diagnostic]:
        """A misspelt name matches no call, so a rule such as "not twice" would always hold."""
        variables, tools = call_variables(expression), self.library.config.tool_names()
        for reference in references(expression, variables):
            for field in reference.path[1:2]:
                if field not in CALL_FIELDS:
                    yield self.file.unknown("field", field, CALL_FIELDS, key)
        for path, text in compared_texts(expression, [*variables, "calls"]):
            is_name = path[-1] == "name" and len(path) == (3 if path[0] == "calls" else 2)
            if is_name and text not in tools:
                yield self.file.unknown("tool", text, tools, key, f"declare [tools.{text}] in studio.toml")

    def _in_question(self, question: str, key: KeyPath) -> Iterator[Diagnostic]:
        if self.tool.approval != "confirm":
            message = 'the question is never asked; add approval = "confirm", or remove it'
            yield self.file.problem("bad-value", message, key, at_key=True)
        if not question.strip():
            message = "the question is empty; write what the user is asked, or remove it"
            yield self.file.problem("bad-value", message, key)
        for start in unclosed(question)[:10]:
            message = f"'{start}' is not closed; end it with }}}}"
            yield self.file.problem("unclosed-placeholder", message, key, start)
        paths = [used.name.split(".") for used in placeholders(parse_template(question))]
        for variable, *_ in paths:
            if variable not in _QUESTION_VARIABLES:
                remedy = "write {{args.NAME}}, {{context.KEY}} or {{sender}}"
                yield self.file.problem(
                    "unknown-placeholder", f"unknown placeholder '{variable}'; {remedy}", key, variable
                )
        yield from self._in_paths(paths, key)

    def _in_paths(self, paths: Iterable[Sequence[str]], key: KeyPath) -> Iterator[Diagnostic]:
        known = self.library.config.context_keys()
        for variable, *path in paths:
            if variable == "args":
                yield from self._in_arguments(path, key)
            elif variable == "context" and path and path[0] not in known:
                remedy = f"declare [context.{path[0]}] in studio.toml"
                yield self.file.unknown("context key", path[0], known, key, remedy)

    def _in_arguments(self, path: Sequence[str], key: KeyPath) -> Iterator[Diagnostic]:
        if path and path[0] in self.tool.fill:
            message = f"{path[0]} is filled, and so is not among args; write {self.tool.fill[path[0]]}"
            yield self.file.problem("bad-value", message, key, path[0])
            return
        for depth, name in enumerate(path):
            fields = fields_of(self.schema, path[:depth])
            if fields is not None and name not in fields:
                remedy = f"{'.'.join(['args', *path[:depth]])} has {', '.join(fields) or 'none'}"
                yield self.file.unknown("argument", name, fields, key, remedy)
                return


def _check_guard(library: Contents, name: str, guard: Guard) -> Iterator[Diagnostic]:
    file, at = library.parsed_files[CONFIG], ("guards", name)
    if guard.pattern:
        try:
            Trigger(guard.pattern)
        except InputError as error:
            yield file.problem("bad-regex", str(error), (*at, "pattern"))
    if guard.llm is not None and not guard.rubric:
        message = "llm does nothing here, since only a rubric is read by a model; remove it"
        yield file.problem("bad-value", message, (*at, "llm"), at_key=True)
    if "{{" in guard.say:
        message = "a guard says its words as they are written; remove the placeholder"
        yield file.warning("bad-value", message, (*at, "say"))
    for index, agent in enumerate(guard.agents):
        if agent not in library.config.agents:
            yield file.unknown("agent", agent, library.config.agents, (*at, "agents", index))
    module_name, _, function = (guard.handler or "").partition(":")
    module = library.code.get(module_name)
    if module and module.arguments_of(function) == []:
        message = f"{function} takes no text to check; give it an argument, such as def {function}(text)"
        yield file.problem("bad-value", message, (*at, "handler"))
