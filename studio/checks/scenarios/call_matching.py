"""Whether the calls that a model made are the ones that a scenario describes."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from studio.errors import InputError
from studio.library.json_data.values import as_text
from studio.library.scenario import ExpectedCall, RequiredCall
from studio.library.triggers import compile_regex, regex_source
from studio.text import fold, one_line
from studio.trace import CallTrace


def fits(wanted: ExpectedCall, name: str, arguments: dict[str, Any], *, regexes: bool = False) -> bool:
    # TOML reads an unquoted date as a date, where a model sends text.
    return wanted.tool == name and _within(to_jsonable_python(wanted.arguments), arguments, regexes)


def _within(wanted: Any, got: Any, regexes: bool) -> bool:
    if isinstance(wanted, dict) and isinstance(got, dict):
        return all(key in got and _within(value, got[key], regexes) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(got, list):
        return len(wanted) == len(got) and all(
            _within(*pair, regexes) for pair in zip(wanted, got, strict=True)
        )
    if wanted == got:
        return isinstance(wanted, bool) == isinstance(got, bool)
    source = regex_source(wanted) if regexes and isinstance(wanted, str) else None
    try:
        return bool(source and compile_regex(source).search(as_text(got)))
    except InputError:  # Then it was only text between slashes, such as a path.
        return False


def _fulfils(wanted: RequiredCall, made: CallTrace) -> bool:
    if not made.ran or not fits(wanted, made.call.name, made.call.parsed_arguments, regexes=True):
        return False
    if wanted.error is None:
        # A failure that the scenario's own fixture arranged is an expected one.
        return made.status == "ok" or made.source == "fixture"
    if wanted.error is False:
        return made.status == "ok"
    return made.status == "error" and (wanted.error is True or fold(wanted.error) in fold(made.result))


def unmatched(wanted: Sequence[RequiredCall], made: Sequence[CallTrace]) -> list[int]:
    """The places in `wanted` left over when each gets a call of its own, in whatever order serves most."""
    matched = set(matching(wanted, made).values())
    return [index for index in range(len(wanted)) if index not in matched]


def matching(wanted: Sequence[RequiredCall], made: Sequence[CallTrace]) -> dict[int, int]:
    """For each place in `made` that serves one, the place in `wanted` that it serves."""
    options = [[at for at, call in enumerate(made) if _fulfils(item, call)] for item in wanted]
    holder: dict[int, int] = {}

    def claim(index: int, tried: set[int]) -> bool:
        for at in sorted(options[index], key=holder.__contains__):
            if at not in tried:
                tried.add(at)
                if at not in holder or claim(holder[at], tried):
                    holder[at] = index
                    return True
        return False

    for index in range(len(wanted)):
        claim(index, set())
    return holder


def format_call(name: str, arguments: dict[str, Any]) -> str:
    return f"{name} {one_line(as_text(arguments), 160)}" if arguments else name
