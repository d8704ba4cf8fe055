"""One file's text, read into a schema, with every problem placed at its line and column."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from studio.library.diagnostics import Diagnostic, Severity
from studio.library.front_matter import markdown_spans
from studio.library.toml.parsing import TooDeepError, parse_toml
from studio.library.toml.spans import KeyPath, Span, toml_spans
from studio.system.folder_walk import is_skill_md
from studio.text import nearest, unknown

Model = TypeVar("Model", bound=BaseModel)

_PLACE = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")
_IGNORE = re.compile(r"# studio: ignore (.*)")
_UNCLOSED = {"Unterminated string": '"""', "Expected \"'''\"": "'''"}
_REMEDIES = {
    "Invalid value": 'put text in straight quotes, such as key = "text"',
    "Cannot overwrite a value": "this key is set twice; remove one",
    "Cannot declare": "this table is declared twice; merge the two",
    "Unescaped": "double the backslash, or put the text in 'single quotes'",
    "Invalid hex value": "double the backslash, or put the text in 'single quotes'",
    "Illegal character": 'close the quote; text of several lines goes between """ and """',
    "Unterminated string": "close the quote",
    "Expected \"'": "close the quote",
    "Unclosed array": "put a comma between items and ] after the last",
    "Expected '='": 'write key = "value"',
    "": "mend the TOML here",
}
_STRAY = {
    **dict.fromkeys("“”‘’", 'replace the curly quotes with straight ones (")'),
    "\u00a0": "this is a no-break space, as from a web page; type an ordinary space",
    "`": "remove the backticks",
}
_EXPECTED = {
    "tuple_type": "should be text or a list of text",
    "string_type": "should be text in quotes",
    "int_type": "should be a whole number, without quotes",
    "float_type": "should be a number, without quotes",
    "bool_type": "should be true or false, without quotes",
    "dict_type": "should be a table",
    "model_type": "should be a table",
    "missing": "is missing; add it",
    "string_pattern_mismatch": "is not well formed",
}


@dataclass(frozen=True)
class ParsedFile:
    """The path and text of a file. It parses the text, and places a diagnostic at any key."""

    path: str
    text: str

    @cached_property
    def spans(self) -> dict[KeyPath, Span]:
        if is_skill_md(self.path):
            return markdown_spans(self.text)
        return toml_spans(self.text) if self.path.endswith(".toml") else {}

    @cached_property
    def ignored_codes(self) -> set[str]:
        """The warnings that a comment such as `# studio: ignore long-body` turns off in this file."""
        return {code for listed in _IGNORE.findall(self.text) for code in re.findall(r"[\w-]+", listed)}

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, both from 1."""
        return self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)

    def locate(self, key: KeyPath, word: str = "", *, at_key: bool = False, nth: int = 0) -> tuple[int, int]:
        """The offsets of a key or its value, or of a word in that value; else of the nearest parent."""
        while key and key not in self.spans:
            key = key[:-1]
        span = self.spans.get(key, Span(0, 0, 0, len(self.text)))
        if at_key:
            return span.key_start, span.key_end
        if word and (start := self._find(word, span.start, span.end, nth)) >= 0:
            return start, start + len(word)
        return (span.start, span.end) if key else (0, 0)

    def _find(self, word: str, start: int, end: int, nth: int) -> int:
        """The word in a placeholder, else its nth use as a whole word, else anywhere."""
        for lead in (r"(?<!\\)\{\{\s*(?:steps\.|context\.)?", r"(?<![\w/-])"):
            found = re.compile(rf"{lead}({re.escape(word)})(?![\w/-])").finditer(self.text, start, end)
            if chosen := next(islice(found, nth, None), None):
                return chosen.start(1)
        return self.text.find(word, start, end)

    def problem(
        self,
        code: str,
        message: str,
        key: KeyPath = (),
        word: str = "",
        *,
        severity: Severity = "error",
        suggestion: str = "",
        at_key: bool = False,
        nth: int = 0,
    ) -> Diagnostic:
        start, end = self.locate(key, word, at_key=at_key, nth=nth) if key or word else (0, 0)
        length = len(self.text[start:end].partition("\n")[0]) or 1
        return Diagnostic(self.path, *self.position(start), severity, code, message, length, word, suggestion)

    def warning(self, code: str, message: str, key: KeyPath = (), word: str = "", **more: Any) -> Diagnostic:
        return self.problem(code, message, key, word, severity="warning", **more)

    def unknown(
        self, kind: str, word: str, choices: Iterable[str], key: KeyPath, remedy: str = ""
    ) -> Diagnostic:
        """An `unknown-<kind>` error that suggests the nearest name."""
        choices = list(choices)
        code, message = f"unknown-{kind.split()[0]}", unknown(kind, word, choices, remedy)
        close = nearest(word, choices) or ""
        return self.problem(code, message, key, word, suggestion=close, at_key=kind == "key")

    def parse(self, model: type[Model]) -> tuple[Model | None, list[Diagnostic]]:
        """Read the text as TOML into the model."""
        try:
            values = parse_toml(self.text)
        except TooDeepError as error:
            return None, [self.problem("too-deep", str(error))]
        except ValueError as error:
            return None, [self._syntax_problem(str(error))]
        return self.check(model, values)

    def check(self, model: type[Model], data: dict[str, Any]) -> tuple[Model | None, list[Diagnostic]]:
        """Fit data to the model. Unknown keys alone still give a value, so that other checks can run."""
        try:
            return model.model_validate(data), []
        except ValidationError as failure:
            errors = failure.errors()
        problems = [self._schema_problem(model, error) for error in errors[:100]]
        if all(error["type"] == "extra_forbidden" for error in errors):
            return model.model_validate(data, extra="ignore"), problems
        return None, problems

    def _syntax_problem(self, message: str) -> Diagnostic:
        place = _PLACE.search(message)
        end = self.position(len(self.text.rstrip()))
        line, column = (int(place[1]), int(place[2])) if place and place[1] else end
        message = _PLACE.sub("", message)
        if (quotes := _UNCLOSED.get(message)) and self.text.count(quotes) % 2:
            line, column = self.position(self.text.rfind(quotes))
        remedy = next(fix for start, fix in _REMEDIES.items() if message.startswith(start))
        remedy = _STRAY.get(self.text.split("\n")[line - 1][column - 1 : column], remedy)
        message = f"{message[:1].lower()}{message[1:]}; {remedy}"
        return Diagnostic(self.path, line, column, "error", "syntax", message)

    def _schema_problem(self, model: type[BaseModel], error: ErrorDetails) -> Diagnostic:
        key = error["loc"]
        name = next((part for part in reversed(key) if isinstance(part, str)), "the file")
        fields = fields_at(model, key[:-1])
        if error["type"] == "extra_forbidden":
            if (meant := re.sub(r"models?(_name|_id)?$", "llm", name.lower())) in fields:
                message = f"unknown key '{name}'; did you mean '{meant}'?"
                return self.problem("unknown-key", message, key, name, suggestion=meant, at_key=True)
            return self.unknown("key", name, fields, key, "" if len(fields) <= 12 else "remove it")
        expected = _EXPECTED.get(error["type"]) or re.sub("^(Input|Value error,) ", "", error["msg"])
        if error["type"] == "string_pattern_mismatch":
            expected += f": {fields.get(name, '')}"
        if error["type"] == "literal_error" and isinstance(word := error["input"], str):
            close = nearest(word, re.findall(r"'([^']+)'", expected))
            return self.problem("bad-value", f"{name} {expected}", key, word, suggestion=close or "")
        return self.problem("bad-value", f"{name} {expected}", key)


def fields_at(model: type[BaseModel], key: KeyPath) -> dict[str, str]:
    """The keys, with their help, that the table at this path accepts."""
    annotation: Any = model
    for part in key:
        if table := _table_in(annotation):
            by_key = {field.alias or name: field.annotation for name, field in table.model_fields.items()}
            annotation = by_key.get(str(part))
        else:
            annotation = next(filter(_table_in, get_args(annotation)), None)
    table = _table_in(annotation)
    return {f.alias or name: f.description or "" for name, f in table.model_fields.items()} if table else {}


def _table_in(annotation: Any) -> type[BaseModel] | None:
    options = get_args(annotation) if type(None) in get_args(annotation) else (annotation,)
    return next((kind for kind in options if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
