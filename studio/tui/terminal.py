"""Keeping the terminal for the screen alone, and noticing when it has been closed."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_STREAMS = ("__stdin__", "__stdout__", "__stderr__", "stdout", "stderr")
_POLL = 0.5


class _Output(io.FileIO):
    def write(self, data: Any, /) -> int:
        # An error would end Textual's writing thread, and the app would then wait for ever on its full queue.
        try:
            return super().write(data)
        except OSError:
            return len(data)


@contextmanager
def reserved_terminal() -> Iterator[None]:
    """Textual works through `sys.__stdin__` and its like, which move to descriptors of their own. The standard
    three lead nowhere meanwhile, so that no handler, C library or child of theirs can draw or take a key."""
    if os.name == "nt":  # There Textual asks the system for the standard handles.
        yield
        return
    before = {name: getattr(sys, name) for name in _STREAMS}
    kept = [os.dup(fd) for fd in range(3)]
    keys = os.fdopen(kept[0], closefd=False)
    screen = io.TextIOWrapper(
        io.BufferedWriter(_Output(kept[1], "w", closefd=False)), "utf-8", "replace", line_buffering=True
    )
    with open(os.devnull, "r+b") as nowhere:
        for fd in range(3):
            os.dup2(nowhere.fileno(), fd)
    for name in _STREAMS:
        setattr(sys, name, keys if name == "__stdin__" else screen)
    over = threading.Event()
    threading.Thread(target=_watch, args=(kept[0], over), daemon=True).start()
    try:
        yield
    finally:
        over.set()
        screen.flush()
        for name, stream in before.items():
            setattr(sys, name, stream)
        for fd, original in enumerate(kept):
            os.dup2(original, fd)


def _watch(terminal: int, over: threading.Event) -> None:
    """A shell does not always pass the hang-up on, and Textual would read the closed terminal at full speed."""
    while not over.wait(_POLL):
        if not os.isatty(terminal):
            return os.kill(os.getpid(), signal.SIGHUP)
    return None
