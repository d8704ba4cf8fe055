"""The format of routing cases and training messages: JSON lines, or a `[{"query", "should_trigger"}]` list."""

import json
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from studio.errors import InputError
from studio.library.config import Mode
from studio.library.diagnostics import Diagnostic
from studio.library.schema import Names
from studio.library.skill_evals import EvalFile, is_one_object, parse_evals
from studio.messages import Message
from studio.text import fold, one_line, well_formed

_MAX_PROBLEMS = 20
_SHAPE = 'write one case a line: {"message": "...", "expect": ["skill"]}'
_WHICH_SKILL = "which skill should trigger? Name the file after it, or give --skill"
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_EXPECTED = {
    "expect": 'a list of skill names, or [] for "no skill"',
    "history": 'a list of {"role": "user" or "assistant", "content": "..."}',
    "context": "an object of context values",
    "mode": '"multi", "single" or "discover"',
    "should_trigger": "true or false",
}


@dataclass(frozen=True)
class Case:
    """A message, its circumstances, and the skills that it should reach."""

    message: str
    expect: tuple[str, ...]
    about: str | None = None
    """The one skill that is judged, in a `should_trigger` case. Others may be selected freely."""
    history: tuple[Message, ...] = ()
    context: Mapping[str, Any] = field(default_factory=dict)
    agent: str | None = None
    sender: str | None = None
    hint: str | None = None
    mode: Mode | None = None
    family: str | None = None
    path: str = ""
    line: int = 0

    @cached_property
    def training_key(self) -> Hashable:
        """Equal for training messages that can have only one label between them."""
        history = tuple((message.role, message.content) for message in self.history)
        return message_key(self.message), history, self.agent


@dataclass
class CaseSet:
    """The cases that could be read, and the problems of the lines that could not."""

    cases: list[Case] = field(default_factory=list)
    problems: list[Diagnostic] = field(default_factory=list)

    def extend(self, other: "CaseSet") -> None:
        self.cases += other.cases
        self.problems += other.problems

    def checked(self) -> list[Case]:
        """The cases, if every line could be read."""
        if self.problems:
            raise InputError("\n".join(map(str, self.problems[:_MAX_PROBLEMS])))
        return self.cases


class _Entry(BaseModel):
    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)


Entry = TypeVar("Entry", bound=_Entry)


class _HistoryEntry(_Entry):
    role: Literal["user", "assistant", "system", "tool"]
    content: str


class _Line(_Entry):
    message: str
    expect: Names
    history: list[_HistoryEntry] = []
    context: dict[str, Any] = {}
    agent: str | None = None
    sender: str | None = None
    hint: str | None = None
    mode: Mode | None = None
    family: str | None = None


class _TriggerTest(_Entry):
    query: str
    should_trigger: bool


def parse_cases(text: str, path: str, skill: str | None = None) -> CaseSet:
    if (evals := _as_evals(text, path, skill)) is not None:
        return evals
    found = CaseSet()
    is_list = text.lstrip().startswith("[")
    for line, source in _list_items(text) if is_list else enumerate(text.split("\n"), 1):
        try:
            if source.strip() and not source.lstrip().startswith(("#", "//")):
                found.cases.append(_case(json.loads(source), skill, path, line))
        except (RecursionError, ValueError) as error:
            found.problems.append(json_problem(error, path, line, is_whole=is_list))
        except InputError as error:
            if not any(str(error) == known.message for known in found.problems[-1:] if is_list):
                found.problems.append(bad_case(path, line, str(error)))
        if len(found.problems) >= _MAX_PROBLEMS:
            break
    return found


def _as_evals(text: str, path: str, skill: str | None) -> CaseSet | None:
    """The cases of skill-creator's evals.json, or None if the text is not one."""
    if not is_one_object(text) and not (text.lstrip().startswith("[") and '"prompt"' in text):
        return None
    try:
        file = parse_evals(text)
    except (ValueError, RecursionError) as error:
        is_lines = getattr(error, "msg", "") == "Extra data"
        return None if is_lines else CaseSet([], [json_problem(error, path)])
    if file is None:
        return None
    name = skill or file.skill
    return eval_cases(file, path, name) if name else CaseSet([], [bad_case(path, 1, _WHICH_SKILL)])


def eval_cases(file: EvalFile, path: str, skill: str) -> CaseSet:
    cases = [
        Case(test.prompt, (skill,) * test.should_trigger, about=skill, path=path, line=test.line)
        for test in file.evals
    ]
    return CaseSet(cases, [bad_case(path, *problem) for problem in file.problems[:_MAX_PROBLEMS]])


def json_problem(error: Exception, path: str, line: int = 1, *, is_whole: bool = True) -> Diagnostic:
    """What to say of text that starts at this line and could not be read as JSON."""
    if isinstance(error, json.JSONDecodeError):
        return bad_case(path, line + error.lineno - 1, f"not JSON; {_remedy(error, is_whole)}", error.colno)
    return bad_case(path, line, "a value is too deep or too long; simplify it")


def _remedy(error: json.JSONDecodeError, is_list: bool) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if re.match(r",\s*[]}]|,\s*$", before[-1:] * (after[:1] != ",") + after):
        return "remove the comma after the last item"
    if after.startswith(("'", "“", "”")):
        return 'put text in straight double quotes (")'
    if after.startswith("```"):
        return "remove the ``` lines"
    if is_list and (after.startswith(("//", "/*", "#")) or not error.doc.strip()):
        return "remove the comment" if after else "the file is empty"
    return error.msg[0].lower() + error.msg[1:] if is_list else _SHAPE


def _list_items(text: str) -> Iterator[tuple[int, str]]:
    """Each item of a JSON list, with its line. A list that is not JSON comes whole, to fail where it is wrong."""
    try:
        items = json.loads(text)
    except (ValueError, RecursionError):
        yield 1, text
        return
    decoder, line, counted, end = json.JSONDecoder(), 1, 0, text.index("[") + 1
    for _ in items:
        start = gap.end() if (gap := _BETWEEN_ITEMS.match(text, end)) else end
        end = decoder.raw_decode(text, start)[1]
        line, counted = line + text.count("\n", counted, start), start
        yield line, text[start:end]


def _case(entry: Any, skill: str | None, path: str, line: int) -> Case:
    if not isinstance(entry, dict):
        raise InputError(f"a case is an object; {_SHAPE}")
    if "should_trigger" in entry or ("query" in entry and "expect" not in entry):
        test = _validated(_TriggerTest, entry)
        if skill is None:
            raise InputError(_WHICH_SKILL)
        wanted = (skill,) if test.should_trigger else ()
        return Case(well_formed(test.query), wanted, about=skill, path=path, line=line)
    read = _validated(_Line, entry)
    expect = tuple(dict.fromkeys(filter(None, map(str.strip, read.expect))))
    history = tuple(Message(role=said.role, content=well_formed(said.content)) for said in read.history)
    rest = read.model_dump(exclude={"message", "expect", "history"})
    return Case(well_formed(read.message), expect, history=history, path=path, line=line, **rest)


def _validated(model: type[Entry], entry: dict[str, Any]) -> Entry:
    """Other keys, such as an id or a note, are let be, unless one looks like a slip for a key of ours."""
    for key in sorted(entry.keys() - model.model_fields.keys()):
        if close := get_close_matches(key[:50].lower(), model.model_fields.keys() - entry, 1, 0.8):
            raise InputError(f"unknown key '{one_line(key, 50)}'; did you mean '{close[0]}'?")
    try:
        return model.model_validate({key: value for key, value in entry.items() if value is not None})
    except ValidationError as failure:
        error = failure.errors()[0]
    key = str(error["loc"][0])
    is_missing = error["type"] == "missing" and error["loc"] == (key,)
    raise InputError(f'"{key}" {"is missing; it " * is_missing}should be {_EXPECTED.get(key, "text")}')


def bad_case(path: str, line: int, message: str, column: int = 1) -> Diagnostic:
    return Diagnostic(path, line, column, "error", "bad-case", message)


def case_line(case: Case) -> str:
    """The case as a line of a cases file, without its line end."""
    optional = {
        "history": [{"role": message.role, "content": message.content} for message in case.history],
        "context": dict(case.context),
        **{key: getattr(case, key) for key in ("agent", "sender", "hint", "mode", "family")},
    }
    entry = {"message": case.message, "expect": case.expect} | {k: v for k, v in optional.items() if v}
    return json.dumps(entry, ensure_ascii=False, default=str)


def message_key(message: str) -> str:
    """Equal for messages that differ only in case, accents, spacing or closing punctuation."""
    folded = fold(message)
    return folded.rstrip(".?!。؟ ") or folded


def _check_key(case: Case) -> Hashable:
    return case_line(replace(case, expect=(), family=None))


def with_cases(
    text: str, cases: Sequence[Case], key: Callable[[Case], Hashable] = _check_key, *, append: bool = True
) -> str:
    """A cases file in which lines with these cases' keys get their labels. The other cases go at its end."""
    if text.lstrip().startswith("["):
        raise InputError("the file holds a JSON list, so no line can be added; end its name in .json first")
    lines = text.rstrip("\n").split("\n") if text.strip() else []
    wanted = {key(case): case for case in cases}
    new = dict(wanted)
    for old in parse_cases(text, "").cases:
        if case := wanted.get(key(old)):
            new.pop(key(old), None)
            entry = json.loads(lines[old.line - 1]) | {"expect": case.expect}
            lines[old.line - 1] = json.dumps(entry, ensure_ascii=False)
    lines += map(case_line, new.values() if append else ())
    return "\n".join(lines) + "\n"
