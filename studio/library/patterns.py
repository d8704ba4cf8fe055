"""Triggers and regexes. They may come from strangers, so regexes run on RE2, in linear time."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from studio.errors import InputError
from studio.text import fold

# Scripts written without spaces have no word boundaries to respect.
_SPACED_LETTER = re.compile(r"[^\W\u0e00-\u0eff\u1000-\u11ff\u1780-\u17ff\u2e80-\u9fff]")
_NOT_LITERAL = re.compile(r"\\.|\[[^\]]*\]|\{[^}]*\}|[^\w ]")


@lru_cache(maxsize=16384)
def compile_regex(source: str, ignore_case: bool = True) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    options.case_sensitive = not ignore_case
    try:
        return re2.compile(source, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        if re.search(r"\(\?<?[=!]|\\[1-9]", source):
            reason += "; look-arounds and back-references are not supported, so use `unless` or `not`"
        raise InputError(f"bad regex: {reason}") from None


def regex_source(text: str) -> str | None:
    """What stands between the slashes of `/regex/` (or `/regex/i`), or None for a phrase."""
    found = re.fullmatch(r"/(.+)/i?", text, re.DOTALL)
    return found[1] if found else None


@dataclass(frozen=True)
class MatchText:
    """A message, folded once for all the triggers that are tried on it."""

    text: str

    @cached_property
    def folded(self) -> str:
        return fold(self.text)


class TriggerMatch(NamedTuple):
    specificity: int
    """Literal characters matched. A wildcard adds nothing, so `/.*/` is the least specific trigger."""
    words: str
    trigger: str


class Trigger:
    def __init__(self, text: str) -> None:
        self.text = text
        source = regex_source(text)
        self.regex = compile_regex(source) if source else None
        self.phrase = fold(text)
        if not self.phrase:
            raise InputError("an empty trigger matches nothing; write a phrase or remove it")
        self._literals = len(_NOT_LITERAL.sub("", source or ""))

    def search(self, subject: MatchText) -> TriggerMatch | None:
        if self.regex is None:
            found = self.phrase in subject.folded and _has_whole(subject.folded, self.phrase)
            return TriggerMatch(len(self.phrase), self.phrase, self.text) if found else None
        match = self.regex.search(subject.folded)
        if not match and subject.folded != subject.text.lower():
            match = self.regex.search(subject.text)
        return TriggerMatch(min(len(match[0]), self._literals), match[0], self.text) if match else None


def best_match(triggers: list[Trigger], subject: MatchText) -> TriggerMatch | None:
    return max(filter(None, (trigger.search(subject) for trigger in triggers)), default=None)


def _has_whole(text: str, phrase: str) -> bool:
    start = text.find(phrase)
    while start >= 0:
        if not _inside_word(text, start) and not _inside_word(text, start + len(phrase)):
            return True
        start = text.find(phrase, start + 1)
    return False


def _inside_word(text: str, offset: int) -> bool:
    if offset < len(text) and unicodedata.category(text[offset]).startswith("M"):
        return True  # A vowel sign or voicing mark belongs to the letter before it.
    return offset > 0 and all(_SPACED_LETTER.match(text, at) for at in (offset - 1, offset))
