"""What a server printed and what became of it, kept across its restarts."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from studio.text import one_line, printable

_KEPT_LINES, _KEPT_CHARS = 500, 2000


@dataclass(frozen=True)
class LogLine:
    time: float
    text: str
    ours: bool = False
    """Written by the studio, not by the server."""


class ServerLog:
    """Safe to add to from any thread."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self.redact = redact
        self._lines: deque[LogLine] = deque(maxlen=_KEPT_LINES)

    @property
    def lines(self) -> list[LogLine]:
        return list(self._lines.copy())

    def add(self, text: str, *, ours: bool = False) -> None:
        if text.strip():
            self._lines.append(
                LogLine(time.time(), printable(self.redact(text)[:_KEPT_CHARS].rstrip()), ours)
            )

    def note(self, text: str) -> None:
        self.add(text, ours=True)

    def last_words(self) -> str:
        """The server's last two lines since it started or last changed state."""
        recent = list(takewhile(lambda line: not line.ours, self.lines[:-3:-1]))
        return " ".join(dict.fromkeys(one_line(line.text) for line in reversed(recent)))
