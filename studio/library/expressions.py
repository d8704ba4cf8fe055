"""CEL conditions: compiling and evaluating them, and finding the values that they name."""

import json
import operator
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, NamedTuple

from studio.errors import InputError
from studio.library.json_data.fields import MISSING, value_at
from studio.text import one_line, well_formed

VARIABLES = {
    "steps": "The outputs of the steps that lead to this one, by skill.",
    "previous": "The output of the step that this one follows.",
    "context": "The context values.",
    "message": "The user's message.",
}
RULE_VARIABLES = {
    "args": "The call's arguments.",
    "context": "The context values.",
    "sender": "Who sent the message, or null.",
    "calls": "The conversation's successful calls, each with name, args and result.",
}
CALL_FIELDS = ("name", "args", "result")
MAX_CHARS = 4000
_PART = re.compile(r"""\s*(?:\.\s*([A-Za-z_]\w*+)(?!\s*\()|\[\s*(?:'([^'\\]*)'|"([^"\\]*)"|(\d+))\s*\])""")
_TEXT_OR_VARIABLE = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|//.*|(?<![\w.])([A-Za-z_]\w*)""")
_OVER_CALLS = re.compile(r"(?<![\w.])calls\s*\.\s*(?:all|exists|exists_one|filter|map)\s*\(\s*(\w+)\s*,")
_TEXT = r"""(?:'[^'\\]*'|"[^"\\]*")"""
_START, _END = r"(?:^|[(&|?:,])\s*", r"\s*(?:$|[)&|?:,]|//)"
_STARTS_OPERAND, _ENDS_OPERAND = re.compile(f"{_START}$"), re.compile(_END)
_TEXT_AFTER = re.compile(rf"\s*(?:[=!]=|in)\s*({_TEXT}|\[(?:\s*{_TEXT}\s*,?)+\s*\]){_END}")
_TEXT_BEFORE = re.compile(rf"{_START}({_TEXT})\s*[=!]=\s*$")
_COMPLAINT = re.compile(r"<input>:\d+:\d+: (.*?)(?: \(in container .*)?$", re.MULTILINE)
_MIXED_COMPARISON = re.compile(r"'_(?:[<>]=?|[=!]=)_' applied to '\((?:int, double|double, int)\)'")
_ARITHMETIC = {"_+_": operator.add, "_-_": operator.sub, "_*_": operator.mul, "_/_": operator.truediv}
_STATUS = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")


class Reference(NamedTuple):
    """A variable and the fields that follow it, such as `steps.classify.amount`."""

    path: tuple[str, ...]
    starts: tuple[int, ...]
    """Where each name of the path starts in the expression."""
    end: int


class Converted(list[Any]):
    """A list whose items have been through `for_cel` already."""


def references(expression: str, variables: Collection[str] = VARIABLES) -> Iterator[Reference]:
    for found in (found for found in _TEXT_OR_VARIABLE.finditer(expression) if found[1] in variables):
        path, starts, at = [found[1]], [found.start()], found.end()
        while (part := _PART.match(expression, at)) and part.lastindex:
            path.append(part[part.lastindex])
            starts.append(part.start(part.lastindex))
            at = part.end()
        yield Reference(tuple(path), tuple(starts), at)


def call_variables(expression: str) -> list[str]:
    """The names that stand for one of `calls`, as `c` does in `calls.exists(c, …)`."""
    return _OVER_CALLS.findall(expression)


def compared_texts(
    expression: str, variables: Collection[str] = VARIABLES
) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each path that is tested for being a fixed text, by `==`, `!=` or `in`, with that text."""
    for reference in references(expression, variables):
        before, after = expression[: reference.starts[0]], expression[reference.end :]
        literals = None
        if _STARTS_OPERAND.search(before):
            literals = _TEXT_AFTER.match(after)
        if literals is None and _ENDS_OPERAND.match(after):
            literals = _TEXT_BEFORE.search(before)
        for literal in re.findall(_TEXT, literals[1] if literals else ""):
            yield reference.path, literal[1:-1]


def written(path: tuple[str, ...]) -> str:
    """A path as CEL writes it. A name with a hyphen needs brackets."""
    plain = re.compile(r"[A-Za-z_]\w*", re.ASCII)
    rest = (
        f".{name}" if plain.fullmatch(name) else f"[{name}]" if name.isdecimal() else f"['{name}']"
        for name in path[1:]
    )
    return path[0] + "".join(rest)


def tested_values(paths: Iterable[tuple[str, ...]], values: Mapping[str, Any]) -> dict[str, str]:
    """The start of each value's JSON, by its path as CEL writes it."""
    tested = {}
    for path in dict.fromkeys(paths):
        value = value_at(values, path)
        value = value[:40] if isinstance(value, list) else value  # No more of it is shown.
        tested[written(path)] = (
            "absent" if value is MISSING else one_line(json.dumps(value, ensure_ascii=False), 80)
        )
    return tested


def compile_condition(expression: str, variables: Collection[str] = VARIABLES) -> Any:
    """Raises InputError, with the remedy, unless it is a CEL expression that can be true or false."""
    return _program(expression, tuple(variables))


@lru_cache(1024)
def _program(expression: str, variables: tuple[str, ...]) -> Any:
    if len(expression) > MAX_CHARS:
        raise InputError(f"a condition may have {MAX_CHARS:,} characters; shorten it")
    try:
        program = _compile(expression, variables)
    except RuntimeError as error:
        complaint = next(iter(_mistakes(error)), _STATUS.sub("", str(error)))
        hyphenated = re.search(r"\b(steps|context|args)\.(\w+(?:-\w+)+)", expression)
        if hyphenated:
            remedy = f"write {written((hyphenated[1], hyphenated[2]))}"
        else:
            example = "args.amount" if "args" in variables else "steps.classify.amount"
            remedy = f"write CEL over {', '.join(variables)}, such as {example} >= 100"
        raise InputError(f"{complaint}; {remedy}") from None
    if str(program.return_type()) not in ("BOOL", "DYN"):
        raise InputError("the condition is neither true nor false; compare it with something")
    return program


def holds(expression: str, values: Mapping[str, Any], variables: Collection[str] = VARIABLES) -> bool:
    """Raises InputError if the expression cannot be evaluated. That never counts as false."""
    used = {reference.path[0] for reference in references(expression, variables)}
    try:
        data = {name: for_cel(values[name]) for name in used}
        result = compile_condition(expression, variables).eval(data=data).value()
    except (RuntimeError, RecursionError) as error:
        raise InputError(_STATUS.sub("", str(error))) from None
    if isinstance(result, bool):
        return result
    reason = _STATUS.sub("", str(result))[:300]
    if "overload" in reason:
        reason += " (the types differ)"
    raise InputError(reason if _STATUS.match(str(result)) else f"it gives {reason}, not true or false")


def _compile(expression: str, variables: tuple[str, ...]) -> Any:
    try:
        return _environment(variables).compile(expression)
    except RuntimeError as error:
        if _mistakes(error) or not _MIXED_COMPARISON.search(str(error)):
            raise
        return _environment(variables).compile(expression, disable_check=True)


def _mistakes(error: RuntimeError) -> list[str]:
    """CEL can compare an integer with a decimal, so its type checker's complaint about that is no mistake."""
    return [found for found in _COMPLAINT.findall(str(error)) if not _MIXED_COMPARISON.search(found)]


def for_cel(value: Any) -> Any:
    """The binding ends a text at a NUL, and an integer of over 64 bits would spoil the whole variable."""
    if isinstance(value, Converted):
        return list(value)  # The binding takes no subclass.
    if isinstance(value, str):
        return (value if value.isascii() else well_formed(value)).replace("\0", "\ufffd")
    if isinstance(value, dict | Mapping):
        return {for_cel(key): for_cel(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [for_cel(item) for item in value]
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return float(Decimal(value))  # Infinite if it is too large for a float.
    return value


@cache
def _environment(names: tuple[str, ...]) -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings

    variables = {name: cel.Type.STRING if name == "message" else cel.Type.DYN for name in names}
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings(), _mixed_arithmetic()])


def _mixed_arithmetic() -> Any:
    """JSON has one kind of number, so an author cannot know whether 100 arrives as an integer or a decimal."""
    from cel_expr_python import cel

    operands = {"int": [cel.Type.INT, cel.Type.DOUBLE], "double": [cel.Type.DOUBLE, cel.Type.INT]}
    functions = []
    for name, function in _ARITHMETIC.items():
        overloads = [
            cel.Overload(f"{name}{first}", cel.Type.DYN, types, impl=function)
            for first, types in operands.items()
        ]
        functions.append(cel.FunctionDecl(name, overloads))
    return cel.CelExtension("mixed_arithmetic", functions)
