"""Handles Ctrl+C, SIGTERM and a closed terminal on the event loop."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress


def on_interrupt(stop: Callable[[], object]) -> None:
    """Call this on Ctrl+C or a closed terminal, while the running loop lasts."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        with suppress(NotImplementedError, AttributeError, RuntimeError):  # Windows, or a thread.
            asyncio.get_running_loop().add_signal_handler(getattr(signal, name), stop)
