"""Reserves the terminal for the screen, and ends the program when the terminal closes or a signal says so."""

import io
import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_STREAMS = ("__stdin__", "__stdout__", "__stderr__", "stdout", "stderr")
_POLL_SECONDS, _GRACE_SECONDS = 0.2, 1.2
_LEAVE_APPLICATION_MODE = b"\x1b[<u\x1b[?1000;1003;1004;1006;1015;1016;1049;2004;2026;2048l\x1b[?7;25h"


class _Output(io.FileIO):
    def write(self, data: Any, /) -> int:
        # An error would end Textual's writing thread, and the app would then wait for ever on its full queue.
        try:
            return super().write(data)
        except OSError:
            return len(data)


@contextmanager
def reserved_terminal(stop: Callable[[], None]) -> Iterator[None]:
    """Keep handlers, C libraries and their children from drawing on the terminal or taking its keys.

    The standard descriptors lead nowhere meanwhile, and Textual gets copies through `sys.__stdin__` and its like.
    `stop` is called, from another thread, on SIGTERM or when the terminal closes."""
    # There Textual asks for the standard handles, and the system ends the process.
    if sys.platform == "win32":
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
    _start_watchdog(kept[1], stop)
    try:
        yield
    finally:
        screen.flush()
        for name, stream in before.items():
            setattr(sys, name, stream)
        for fd, original in enumerate(kept):
            os.dup2(original, fd)


def _start_watchdog(terminal: int, stop: Callable[[], None]) -> None:
    """A thread hears the signals, since the event loop may be stuck. If stopping takes too long, it exits."""
    import termios

    settings, endings = termios.tcgetattr(terminal), {signal.SIGTERM, signal.SIGHUP}
    signals, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach(), warn_on_full_buffer=False)
    for ending in endings:
        signal.signal(ending, lambda *_: None)

    def restore_terminal() -> None:
        with suppress(OSError, termios.error):
            termios.tcsetattr(terminal, termios.TCSANOW, settings)
            os.write(terminal, _LEAVE_APPLICATION_MODE)

    def watch() -> None:
        while os.isatty(terminal):  # A shell does not always pass the hang-up on.
            if select.select([signals], [], [], _POLL_SECONDS)[0] and endings & set(signals.recv(64)):
                break
        # On threads of their own, since a disk or a terminal that has stalled would block them too.
        for delay, step in ((_GRACE_SECONDS, restore_terminal), (_GRACE_SECONDS + 0.1, lambda: os._exit(0))):
            threading.Timer(delay, step).start()  # A daemon, as its parent is.
        stop()

    threading.Thread(target=watch, name="watchdog", daemon=True).start()
