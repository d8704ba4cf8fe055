"""Regexes from skills. They may come from strangers, so they run on RE2, in linear time."""

import re
import unicodedata
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from studio.errors import InputError
from studio.text import inside_word, is_word_character, plain_line_ends, well_formed

_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)"
_TOKEN = re.compile(
    rf"(?P<syntax>\(\?P?<\w+>|\(\?[a-zA-Z-]*[:)]|\{{\d+(?:,\d*)?\}}|[()|*+?^]|\\A)"
    rf"|\\Q.*?(?:\\E|$)|{_ESCAPE}|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|.",
    re.DOTALL,
)
_WORD = r"\pL\pM\pN_"
_AT_BOUNDARY = "(?m:$)"
_PAST_BOUNDARY = r"(?:(?m:$)\C)?"


class Regex:
    r"""A regex whose `\w`, `\W` and `\b` know the words of every script. RE2's own know only ASCII.

    RE2 has no look-around to write `\b` with. So a line feed is put at each word boundary of the text, where `\b`
    becomes "at a line's end" and all else steps over it. The text's own line feeds become carriage returns.
    """

    def __init__(self, source: str, ignore_case: bool) -> None:
        self._source, self._ignore_case = unicodedata.normalize("NFC", source), ignore_case
        self.ascii = _compile(self._source, ignore_case)
        """The regex as RE2 reads it."""

    def search(self, text: str) -> tuple[str] | None:
        """What matched, as the first item."""
        if text.isascii():
            return (match[0],) if (match := self.ascii.search(text)) else None
        regex, is_marked = self._unicode
        text = unicodedata.normalize("NFC", well_formed(text))
        if not (match := regex.search(_marked(text) if is_marked else text)):
            return None
        return (match[0].replace("\n", "").replace("\r", "\n") if is_marked else match[0],)

    @cached_property
    def _unicode(self) -> tuple[Any, bool]:
        tokens = [(token[0], bool(token["syntax"])) for token in _TOKEN.finditer(self._source)]
        flags = "".join(text for text, _ in tokens if re.match(r"\(\?[a-z]", text))
        is_marked = (r"\b", False) in tokens and "m" not in flags and (r"\B", False) not in tokens
        parts = (
            text if is_syntax else _on_marked(_widened(text), "s" in flags) if is_marked else _widened(text)
            for text, is_syntax in tokens
        )
        with suppress(InputError):  # Repeated some hundred times, the wide classes outgrow RE2's memory.
            return _compile("".join(parts), self._ignore_case, is_marked), is_marked
        return self.ascii, False


def _widened(token: str) -> str:
    if token.startswith("["):
        return re.sub(r"\\.", lambda escape: _WORD if escape[0] == r"\w" else escape[0], token)
    return {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]"}.get(token, token)


def _on_marked(token: str, dot_takes_line_end: bool) -> str:
    if token == r"\b":
        return _AT_BOUNDARY
    if token.startswith(r"\Q"):
        letters = token[2:].removesuffix(r"\E")
        return "".join(_on_marked(rf"\x{{{ord(letter):x}}}", False) for letter in letters)
    token = r"[^\r]" if token == "." and not dot_takes_line_end else token
    token = re.sub(r"\\.|\n", lambda found: r"\r" if found[0] in (r"\n", "\n") else found[0], token)
    return f"(?:{_PAST_BOUNDARY}{token})"


@lru_cache(maxsize=8)
def _marked(text: str) -> str:
    text = plain_line_ends(text).replace("\n", "\r")
    parts, was_word = [], False
    for at, character in enumerate(text):
        is_word = is_word_character(character)
        is_boundary = not inside_word(text, at) if is_word and was_word else is_word or was_word
        parts.append("\n" + character if is_boundary else character)
        was_word = is_word
    return "".join(parts) + "\n" * was_word


def _compile(source: str, ignore_case: bool, is_marked: bool = False) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    options.case_sensitive = not ignore_case
    options.never_nl = is_marked
    try:
        return re2.compile(source, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        if re.search(r"\(\?<?[=!]|\\[1-9]", source):
            reason += "; look-arounds and back-references are not supported, so use `unless` or `not`"
        raise InputError(f"bad regex: {reason}") from None
