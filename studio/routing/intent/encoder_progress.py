"""How far a slow job of the encoder is. The encoder is shared by the process, and so is its progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[str], object]
"""Told a line to show, in steps of 10%, on the thread that does the work."""

_listeners: list[Listener] = []
_latest = ""


@contextmanager
def watch_encoder(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def report(activity: str, done: int, total: int) -> None:
    global _latest
    if (line := f"{activity}: {10 * done // total * 10}%") != _latest:
        _latest = line
        for listener in tuple(_listeners):
            listener(line)
