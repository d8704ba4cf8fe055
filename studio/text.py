"""Text as people type it and as terminals may safely show it."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from heapq import nlargest

NO_SKILL = "no skill"
_VISIBLE = (
    {code: 0x2400 + code for code in range(32) if chr(code) not in "\n\t"}  # ESC becomes ␛
    | {0x7F: 0x2421}
    | dict.fromkeys([*range(0x80, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)], 0xFFFD)
    | dict.fromkeys(range(0xD800, 0xE000), 0xFFFD)
)
_PLAIN_PUNCTUATION = str.maketrans("‘’‚‛ʼ`´“”„«»‐‑‒–—", "'''''''\"\"\"\"\"-----")
_ACCENTS = re.compile("[\u0300-\u036f\u00ad\u200b\ufeff]")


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
    """The text with case, accents, quote style and spacing folded away."""
    text = unicodedata.normalize("NFKD", text.translate(_PLAIN_PUNCTUATION)).casefold()
    return " ".join(_ACCENTS.sub("", text).split())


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


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def format_route(skills: Iterable[str]) -> str:
    return " + ".join(skills) or NO_SKILL


def estimate_tokens(text: str) -> int:
    """A tokenizer-free estimate: about four bytes a token."""
    return (len(text.encode(errors="replace")) + 3) // 4
