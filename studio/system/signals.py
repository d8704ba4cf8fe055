"""Handles Ctrl+C, SIGTERM and a closed terminal on the event loop."""

import asyncio
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress


def on_interrupt(
    stop: Callable[[], object], signals: Iterable[str] = ("SIGINT", "SIGTERM", "SIGHUP")
) -> None:
    """Call this on Ctrl+C or a closed terminal, while the running loop lasts."""
    for name in signals:
        with suppress(NotImplementedError, AttributeError, RuntimeError):  # Windows, or a thread.
            asyncio.get_running_loop().add_signal_handler(getattr(signal, name), stop)
