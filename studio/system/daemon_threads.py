"""Blocking work on a daemon thread of its own. Work that never returns then holds up neither a pool nor the exit."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

Result = TypeVar("Result")


def promise() -> Future[Any]:
    """A future that any thread or event loop may wait for, and that no waiter's cancellation cancels."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


def in_background(work: Callable[[], Result]) -> Future[Result]:
    outcome = promise()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)
        except BaseException as error:  # Raised in a waiter, it would pass for the waiter's own end.
            outcome.set_exception(RuntimeError(repr(error)))

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return outcome


async def in_daemon_thread(work: Callable[[], Result]) -> Result:
    return await asyncio.wrap_future(in_background(work))
