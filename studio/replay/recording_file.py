"""A scenario's recording on disk: JSON that is small, the same from run to run, and readable in a diff."""

import json
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError

from studio.errors import InputError
from studio.library.folder import RECORDINGS
from studio.messages import Record
from studio.replay.recording import RecordedCall, Recording
from studio.trace import TurnTrace

FORMAT = 1
MAX_BYTES = 100_000_000
_WIDTH = 110


class Judgement(Record):
    """A judge's verdict on a reply, under a rubric."""

    rubric: str
    judge: str
    passed: bool
    reason: str = ""


class Ending(Record):
    """What a recording holds of the conversation as a whole."""

    goal: str | None = None
    """A digest of the simulated user's goal."""
    setup: tuple[RecordedCall, ...] = ()
    afterwards: tuple[RecordedCall, ...] = ()
    judgement: Judgement | None = None


class RecordedTurn(Recording):
    """A turn of a scenario's recording, with any verdict on it."""

    judgement: Judgement | None = None
    simulated: bool = False
    """A simulated user wrote its message."""
    ending: Ending = Field(default_factory=Ending)
    """Filled in on the last turn."""

    @classmethod
    def judged(cls, trace: TurnTrace, judgement: Judgement | None = None) -> Self:
        return cls.of(trace).changed(judgement=judgement)


def recording_path(name: str) -> str:
    return f"{RECORDINGS}{name}.json"


def read_recording(root: Path, name: str) -> list[RecordedTurn] | None:
    """None if the scenario has none."""
    path = recording_path(name)
    if not (root / path).is_file():
        return None
    if (root / path).stat().st_size > MAX_BYTES:
        raise InputError(f"{path}:1: larger than {MAX_BYTES // 10**6} MB; split its scenario")
    return parse_recording((root / path).read_bytes(), name)


def parse_recording(content: str | bytes, name: str) -> list[RecordedTurn]:
    try:
        data = json.loads(content)
        if data["format"] == FORMAT:
            return [_from_json(turn, data.get("tools", {})) for turn in data["turns"]]
        line, problem = 1, f"its format is {data['format']!r}, and this version reads {FORMAT}"
    except json.JSONDecodeError as error:
        line, problem = error.lineno, f"not JSON ({error.msg})"
    except ValidationError as error:
        first = error.errors()[0]
        line, problem = 1, f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        line, problem = 1, "not a recording"
    raise InputError(
        f"{recording_path(name)}:{line}: {problem}; `studio test --record {name}` writes it anew"
    )


def format_recording(turns: list[RecordedTurn]) -> str:
    """Each tool is described once. Token counts and providers' random call ids are left out."""
    entries, ids = [turn.compact() for turn in turns], count(1)
    tools: dict[str, Any] = {}
    for entry in entries:
        entry.pop("options", None)  # The scenario has them.
        if not entry.get("ending"):
            entry.pop("ending", None)
        tools |= entry.pop("tools", {})
        _convert_texts(entry, lambda text: text.split("\n") if "\n" in text else text)
        for answer in _answers(entry):
            answer.pop("usage", None)
            if answer.get("cost"):
                answer["cost"] = round(answer["cost"], 10)
            for call in answer.get("calls", ()):
                call["id"] = f"call_{next(ids)}"
    return _laid_out({"format": FORMAT, "turns": entries, "tools": dict(sorted(tools.items()))}) + "\n"


def _from_json(entry: dict[str, Any], tools: dict[str, Any]) -> RecordedTurn:
    _convert_texts(entry, lambda text: "\n".join(text) if isinstance(text, list) else text)
    offered = {name for step in entry.get("steps", {}).values() for name in step.get("tools", ())}
    return RecordedTurn.model_validate(
        entry | {"tools": {name: tools[name] for name in offered & tools.keys()}}
    )


def _answers(entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield from entry.get("router", ())
    for step in entry.get("steps", {}).values():
        yield from step.get("answers", ())


def _convert_texts(entry: dict[str, Any], convert: Callable[[Any], Any]) -> None:
    """A text of several lines is stored as a list of them, so that a diff shows only the one that changed."""
    for table in (*entry.get("steps", {}).values(), *_answers(entry)):
        table |= {key: convert(table[key]) for key in ("prompt", "input", "text") if key in table}


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON in which a short list or object stays on one line."""
    flat = json.dumps(value, ensure_ascii=False)
    if len(indent + flat) <= _WIDTH or not isinstance(value, dict | list):
        return flat
    inner = indent + "  "
    if isinstance(value, list):
        items = [inner + _laid_out(item, inner) for item in value]
    else:
        items = [f"{inner}{_laid_out(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
    return f"{flat[0]}\n" + ",\n".join(items) + f"\n{indent}{flat[-1]}"
