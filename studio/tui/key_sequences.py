"""Splits the terminal's input into whole sequences, and decodes the keys that Textual misreads.

Those are alt+key followed at once by more input, the text that an input method commits, and shortcuts on
layouts that are not Latin. The CSI u form is described at https://sw.kovidgoyal.net/kitty/keyboard-protocol/."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator

from textual import events
from textual.message import Message

_ESC, _PASTE_START, _PASTE_END = "\x1b", "\x1b[200~", "\x1b[201~"
_ESCAPE_SECONDS, _PASTE_SECONDS = 0.1, 5.0
_TOKEN = re.compile(r"[^\x1b]+|\x1b(?:\[\[[A-E]|\[[ -?]*+[@-Z\\-~]|O\d?[A-Za-z]|[^\0-\a\t-\f\x0e-\x1fO[])")
_UNFINISHED = re.compile(r"\x1b(?:\[\[|\[[ -?]*+|O\d?)?")
_KITTY_KEY = re.compile(r"\x1b\[([\d:]*+)(?:;(\d{,3})(?::(\d))?(?:;([\d:]*+))?)?([u~ABCDEFHPQS])", re.ASCII)
_SHIFT, _ALT, _CTRL_OR_OTHER, _CAPS_LOCK = 1, 2, 0b111100, 64
_RELEASE = "3"
_SURROGATES, _FUNCTION_KEYS = range(0xD800, 0xE000), range(0xE000, 0xF900)
_LONGEST_REPORT = 32  # Textual types out any longer sequence as text.
_QWERTY = "qwertyuiopasdfghjklzxcvbnm"
_LAYOUTS = (
    "йцукенгшщзфывапролдячсмить",  # Russian
    "йцукенгшщзфівапролдячсмить",  # Ukrainian
    " ςερτυθιοπασδφγηξκλζχψωβνμ",  # Greek
    "  קראטוןםפשדגכעיחלךזסבהנמצ",  # Hebrew
    "ضصثقفغعهخحشسيبلاتنمئءؤر ىة",  # Arabic
    "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡ",  # Korean
)
LATIN_KEYS = {
    letter: latin
    for layout in _LAYOUTS
    for letter, latin in zip(layout, _QWERTY, strict=True)
    if letter != " "
}
"""For a letter of another script, the Latin letter on the same key of a standard keyboard."""


class InputDecoder:
    """Has the interface of Textual's parser, and passes that parser only whole sequences that it reads well."""

    def __init__(self, parse: Callable[[str], Iterable[Message]]) -> None:
        self._parse = parse
        self._pending = ""
        self._paste: list[str] | None = None
        self._fed_at = 0.0

    def feed(self, data: str) -> Iterator[Message]:
        text, at, self._fed_at = self._pending + data, 0, time.monotonic()
        while at < len(text):
            if self._paste is not None:
                if (end := text.find(_PASTE_END, at)) < 0:
                    end = max(at, len(text) - len(_PASTE_END))  # The marker may be split between two reads.
                    self._paste.append(text[at:end])
                    at = end
                    break
                yield self._end_paste(text[at:end])
                at = end + len(_PASTE_END)
            elif token := _TOKEN.match(text, at):
                yield from self._decode(token[0])
                at = token.end()
            elif _UNFINISHED.fullmatch(text, at):
                break
            else:
                yield events.Key("escape", _ESC)
                at += 1
        self._pending = text[at:]

    def tick(self) -> Iterator[Message]:
        """Give up on the rest of a sequence. A lone ESC was the Escape key."""
        patience = _ESCAPE_SECONDS if self._paste is None else _PASTE_SECONDS
        if time.monotonic() - self._fed_at >= patience:
            rest, self._pending = self._pending, ""
            if self._paste is not None:
                yield self._end_paste(rest)
            elif rest == _ESC:
                yield events.Key("escape", _ESC)

    def _end_paste(self, last: str) -> events.Paste:
        text, self._paste = "".join([*(self._paste or ()), last]), None
        return events.Paste(text.replace("\0", ""))

    def _decode(self, token: str) -> Iterable[Message]:
        if token == _PASTE_START:
            self._paste = []
            return ()
        if token[0] != _ESC or token == f"{_ESC}\r":
            return self._parse(token.removeprefix(_ESC))
        if len(token) == 2 and token[1] not in "bf\b\x7f":  # Those four move and delete by words.
            letter = token[1].lower()
            name = f"alt+{'shift+' * (letter != token[1])}{LATIN_KEYS.get(letter, letter)}"
            return [events.Key(name, None)]
        if key := _KITTY_KEY.fullmatch(token):
            return self._kitty_key(*key.groups(default=""))
        return self._sequence(token)

    def _kitty_key(self, codes: str, modifiers: str, event: str, text: str, final: str) -> Iterable[Message]:
        key, shifted, base = [*map(_character, codes.split(":")), "", ""][:3]
        held = max(int(modifiers or 1) - 1, 0)
        if event == _RELEASE:
            return ()
        typed = "".join(filter(_is_text, map(_character, text.split(":"))))
        if typed and not held & _CTRL_OR_OTHER:
            return self._parse(typed)
        if final == "u" and key and _is_text(key):
            if not held & (_ALT | _CTRL_OR_OTHER):
                return self._parse((shifted or key.upper()) if held & (_SHIFT | _CAPS_LOCK) else key)
            key = key if key.isascii() else base or LATIN_KEYS.get(key, key)
        if not key and final in "u~":
            return ()
        return self._sequence(f"{_ESC}[{ord(key) if key else 1}{f';{held + 1}' if held else ''}{final}")

    def _sequence(self, token: str) -> list[Message]:
        if len(token) > _LONGEST_REPORT:
            return []
        if not (found := list(self._parse(token))):
            # The parser waits on an unknown sequence until it meets a known one.
            list(self._parse(f"{_ESC}[I"))
        return found


def _character(code: str) -> str:
    is_valid = 0 < len(code) < 8 and int(code) <= sys.maxunicode and int(code) not in _SURROGATES
    return chr(int(code)) if is_valid else ""


def _is_text(character: str) -> bool:
    code = ord(character or "\0")
    return not (code < 0x20 or 0x7F <= code < 0xA0 or code in _FUNCTION_KEYS)
