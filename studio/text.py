"""Plain-text helpers: safe printing, folding for comparison, spelling suggestions and counts."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache
from heapq import nlargest
from typing import Any

from studio.errors import InputError

NO_SKILL = "no skill"
_VISIBLE = (
    {code: 0x2400 + code for code in range(32) if chr(code) not in "\n\t"}  # ESC becomes ␛
    | {0x7F: 0x2421}
    | dict.fromkeys([*range(0x80, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)], 0xFFFD)
    | dict.fromkeys(range(0xD800, 0xE000), 0xFFFD)
)
_PLAIN_PUNCTUATION = str.maketrans("‘’‚‛ʼ`´“”„«»‐‑‒–—", "'''''''\"\"\"\"\"-----")
_IGNORED = re.compile(
    "[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff"  # Latin, Greek and Cyrillic accents
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew points
    "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\u0730-\u074a"  # Arabic and Syriac vowels, tatweel
    "\u093c\u09bc\u0a3c\u0abc\u0b3c"  # The nukta of Indic scripts, whose vowel signs are letters
    "\u00ad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"  # Invisible
)
_PLAIN_LETTERS = {
    "ı": "i",
    "ð": "d",
    "ə": "e",
    "ŋ": "n",
    "æ": "ae",
    "œ": "oe",
    "þ": "th",
    **dict.fromkeys("\u0649\u06cc", "\u064a"),  # The forms of the Arabic yeh
    "\u0671": "\u0627",
    "\u06a9": "\u0643",
    "\u0629": "\u0647",  # Alef wasla, keheh, teh marbuta
    "\u0901": "\u0902",  # Hindi writes either sign for a nasal vowel
}
_UNSPACED = "[\u0e00-\u0eff\u1000-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af]"
"""Scripts that put no space between words, or between a word and its particles."""


def printable(text: str) -> str:
    """The text with every character that could command a terminal replaced by a visible one."""
    return text.replace("\r\n", "\n").translate(_VISIBLE)


def one_line(text: str, width: int = 200) -> str:
    """A printable one-line excerpt."""
    line = printable(" ".join(text[: width * 8].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def well_formed(text: str) -> str:
    """The text without lone surrogates, which no file or socket accepts."""
    return text.encode(errors="replace").decode()


def plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def fold(text: str) -> str:
    """The text with case, accents, optional vowel marks, quote style and spacing folded away."""
    text = text.translate(_PLAIN_PUNCTUATION)
    if text.isascii():
        return " ".join(text.lower().split())
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    # Composing again keeps a Korean syllable or a voiced kana one character, which nothing can match a part of.
    return " ".join(unicodedata.normalize("NFC", "".join(map(_plain_letter, bare))).split())


@lru_cache(maxsize=16384)
def _plain_letter(character: str) -> str:
    """The base of a letter that Unicode does not decompose, such as ø or ł; or a digit of any script as 0 to 9."""
    if base := re.match(r"LATIN SMALL LETTER (\w) WITH ", unicodedata.name(character, "")):
        return base[1].lower()
    return str(int(character)) if character.isdecimal() else _PLAIN_LETTERS.get(character, character)


def is_word_character(character: str) -> bool:
    return character.isalnum() or character == "_" or unicodedata.category(character).startswith("M")


def inside_word(text: str, offset: int) -> bool:
    """Whether a word goes on across this offset. In a script without spaces, any letter may begin one."""
    if not 0 < offset < len(text):
        return False
    if unicodedata.category(text[offset]).startswith("M"):
        return True  # A vowel sign belongs to the letter before it.
    pair = text[offset - 1 : offset + 1]
    return all(map(is_word_character, pair)) and (pair.isascii() or not re.search(_UNSPACED, pair))


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that the word is most likely a slip for."""
    return _nearest(word[:100].casefold(), tuple(choices))


@lru_cache(maxsize=2048)
def _nearest(word: str, choices: tuple[str, ...]) -> str | None:
    from difflib import get_close_matches

    by_fold = {choice.casefold(): choice for choice in choices}
    # difflib is slow, so of many choices it gets those that share the most pairs of letters.
    pairs = {word[at : at + 2] for at in range(len(word) - 1)}
    likely = nlargest(
        50, by_fold, key=lambda item: len([p for p in pairs if p in item]) / (len(item) + len(word) + 1)
    )
    close = get_close_matches(word, likely, n=1)
    return by_fold[close[0]] if close else None


def unknown(kind: str, word: str, choices: Iterable[str], remedy: str = "") -> str:
    """Say that a name is unknown, with the nearest one, else the remedy, else the choices."""
    choices = list(choices)
    if close := nearest(word, choices):
        return f"unknown {kind} '{word}'; did you mean '{close}'?"
    if not remedy:
        remedy = f"choose from {', '.join(choices[:12])}" if choices else "none is declared"
    return f"unknown {kind} '{word}'; {remedy}"


def require_known(kind: str, words: str | Iterable[str], choices: Collection[str], remedy: str = "") -> None:
    """Raise InputError for the first of these names that is not among the choices."""
    for word in [words] if isinstance(words, str) else words:
        if word not in choices:
            raise InputError(unknown(kind, word, choices, remedy))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def join_present(separator: str, *parts: object) -> str:
    """Join the parts as text, leaving out those that are empty, zero, false or None."""
    return separator.join(str(part) for part in parts if part)


def format_route(skills: Iterable[str]) -> str:
    return " + ".join(skills) or NO_SKILL


def diff_lines(old: list[str], new: list[str], context: int = 3) -> list[str]:
    """A unified diff without its two header lines."""
    from difflib import unified_diff

    return list(unified_diff(old, new, lineterm="", n=context))[2:]


def estimate_tokens(text: str) -> int:
    """A tokenizer-free estimate: about four bytes a token."""
    return (len(text.encode(errors="replace")) + 3) // 4


def json_object(text: str | None) -> dict[str, Any] | None:
    """The text as a JSON object, or None if it is not one."""
    try:
        value = json.loads(text or "")
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def parse_context_value(key: str, text: str) -> Any:
    """A context value as a person types it: a JSON table, list, true, false or null, or else plain text."""
    text = text.strip()
    if not text.startswith(("{", "[", '"')) and text not in ("true", "false", "null"):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"the value of {key} starts like JSON but is not ({error}); mend or quote it"
        ) from None
