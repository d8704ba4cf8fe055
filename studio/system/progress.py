"""The progress of slow jobs. The encoder is shared by the process, and so are those who listen to it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Preparing:
    """A model is being downloaded, converted or loaded."""

    activity: str
    done: int | None = None
    total: int | None = None
