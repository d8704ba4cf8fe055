"""Replacing private text throughout a conversation, in a way that leaves it consistent with itself."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from studio.library.folder import HANDLERS
from studio.library.json_values import as_text
from studio.library.library import Library
from studio.messages import Record
from studio.planning.compose import READ_RESOURCE
from studio.replay.recording import RecordedAnswer, RecordedStep, Recording
from studio.replay.recording_file import RecordedTurn

_EMAIL = r"[\w.+-]{1,64}@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}"
_LONG_NUMBER = r"(?<![\w.-])\+?\(?\d(?:[ ()-]{0,2}\d){8,18}(?![\w-])"
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_PRIVATE = re.compile(f"{_EMAIL}|{_LONG_NUMBER}")
AnyRecord = TypeVar("AnyRecord", bound=Record)


def looks_private(texts: Iterable[str]) -> list[str]:
    """E-mail addresses, and numbers as long as a phone's or a card's. Names are for the author to spot."""
    found = (match[0] for text in texts for value in _strings(text) for match in _PRIVATE.finditer(value))
    return list(dict.fromkeys(item for item in found if not _DATE.match(item)))


def private_in(turns: Iterable[Recording]) -> list[str]:
    """What looks private in the messages, context, calls and answers of these turns."""
    texts = []
    for turn in turns:
        texts += [turn.message, *map(as_text, (turn.options.context, *(item.value for item in turn.context)))]
        for step in turn.steps.values():
            texts += [text for call in step.calls for text in (call.arguments, call.result)]
            texts += [answer.text for answer in step.answers]
    return looks_private(texts)


def redact_live_run(
    turns: list[RecordedTurn], scenario: str, library: Library
) -> tuple[list[RecordedTurn], int]:
    """The turns without the private data that the run brought in, and how many terms that was.

    What the scenario, the skills or studio.toml hold stays, since an offline run will meet it again."""
    calls = (call for turn in turns for step in turn.steps.values() for call in step.calls)
    resources = (call.result for call in calls if call.name == READ_RESOURCE)
    files = (file.text for path, file in library.parsed_files.items() if path != HANDLERS)
    written = "\n".join([scenario, *files, *resources]).lower()
    redaction = Redaction((term for term in private_in(turns) if term.lower() not in written), library)
    return list(map(redaction.recording, turns)), len(redaction.replacements)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str) and (inner := _structure(value)) is not None:
        value = inner
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        yield from (text for item in value for text in _strings(item))
    else:
        yield str(value)


def _structure(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


class Redaction:
    """Replaces each term by a placeholder of the same kind, so an address still fits a schema that wants one."""

    def __init__(self, terms: Iterable[str], library: Library) -> None:
        terms = list({term.strip().lower(): term.strip() for term in terms if term.strip()}.values())
        self.replacements = {term: _placeholder(term, number) for number, term in enumerate(terms, 1)}
        self._longest_first = sorted(terms, key=len, reverse=True)
        groups = (f"({_pattern(term)})" for term in self._longest_first)
        self._pattern = re.compile("|".join(groups), re.IGNORECASE) if terms else None
        prompts = library.config.prompts() + [skill.spec.prompt for skill in library.named.values()]
        self._authored = {line.strip() for prompt in prompts for line in prompt.split("\n")}

    def text(self, text: str) -> str:
        """JSON is redacted by value, so that an escape hides nothing and what was valid stays valid."""
        if self._pattern is None:
            return text
        if (inner := _structure(text)) is not None:
            redacted = self.value(inner)
            return text if redacted == inner else json.dumps(redacted, ensure_ascii=False)
        return self._pattern.sub(
            lambda hit: self.replacements[self._longest_first[(hit.lastindex or 1) - 1]], text
        )

    def value(self, value: Any, kept_keys: bool = False) -> Any:
        match value:
            case str():
                return self.text(value)
            case list() | tuple():
                return [self.value(item) for item in value]
            case dict():
                return {key if kept_keys else self.text(key): self.value(item) for key, item in value.items()}
            case int() | float() if type(value) is not bool and (text := self.text(str(value))) != str(value):
                return type(value)(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else text
        return value

    def prompt(self, text: str) -> str:
        """A line that the author wrote stays: it is in the skills anyway, and tomorrow's request will have it."""
        return "\n".join(
            line if line.strip() in self._authored else self.text(line) for line in text.split("\n")
        )

    def recording(self, turn: RecordedTurn) -> RecordedTurn:
        """The turn with what people, models and tools said in it redacted."""
        return self.fields(
            turn,
            "message",
            options=self.fields(turn.options, context=self.value(turn.options.context, kept_keys=True)),
            context=tuple(self.fields(entry, "value", "error") for entry in turn.context),
            router=tuple(map(self._answer, turn.router)),
            steps={name: self._step(step) for name, step in turn.steps.items()},
            judgement=turn.judgement and self.fields(turn.judgement, "reason"),
        )

    def _step(self, step: RecordedStep) -> RecordedStep:
        calls = tuple(self.fields(call, "arguments", "result") for call in step.calls)
        texts = {"prompt": self.prompt(step.prompt), "input": step.input and self.prompt(step.input)}
        return self.fields(step, **texts, answers=tuple(map(self._answer, step.answers)), calls=calls)

    def _answer(self, answer: RecordedAnswer) -> RecordedAnswer:
        calls = tuple(self.fields(call, "arguments") for call in answer.calls)
        return self.fields(answer, "text", calls=calls)

    def fields(self, record: AnyRecord, *names: str, **replaced: Any) -> AnyRecord:
        """A copy of the record with the named fields redacted, and the others replaced as given."""
        redacted = {name: self.value(getattr(record, name)) for name in names}
        return record.changed(**redacted | replaced)

    def still_in(self, *texts: str) -> list[str]:
        return [
            term
            for term in self.replacements
            if any(re.search(_pattern(term), text, re.IGNORECASE) for text in texts)
        ]


def _pattern(term: str) -> str:
    """Whole words, so that Ann leaves `channel` alone; however they are spaced, and however JSON escapes them."""
    spellings = dict.fromkeys([term, json.dumps(term, ensure_ascii=False)[1:-1], json.dumps(term)[1:-1]])
    body = "|".join(r"(?:\s|\\n)+".join(map(re.escape, spelling.split())) for spelling in spellings)
    before = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))" if re.match("[A-Za-z]", term) else ""
    before = r"(?<![0-9])" if term[0].isdigit() else before
    after = "(?![A-Za-z])" if re.match("[A-Za-z]", term[-1]) else "(?![0-9])" if term[-1].isdigit() else ""
    return f"{before}(?:{body}){after}"


def _placeholder(term: str, number: int) -> str:
    if re.fullmatch(_EMAIL, term):
        return f"person{number}@example.com"
    if re.fullmatch(r"[\d +()-]+", term) and (size := sum(map(str.isdigit, term))):
        digits = iter(str(number).rjust(size, "5")[-size:])
        return re.sub(r"\d", lambda _: next(digits), term)
    return f"Redacted{number}"
