"""Blocking work on a daemon thread of its own. Work that never returns then holds up neither a pool nor the exit."""

import asyncio
import contextvars
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import Future
from typing import Any, TypeVar

Result = TypeVar("Result")
State = TypeVar("State")

_TICK = 0.1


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
        except BaseException as error:
            # Raised in a waiter, the others would pass for the waiter's own end.
            is_plain = isinstance(error, Exception) and not isinstance(error, StopIteration)
            outcome.set_exception(error if is_plain else RuntimeError(f"it raised {error!r}"))

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return outcome


async def in_daemon_thread(work: Callable[[], Result]) -> Result:
    return await asyncio.wrap_future(in_background(work))


async def changes_during(work: Future[Any], state: Callable[[], State | None]) -> AsyncGenerator[State, None]:
    """Each new value of `state`, such as a download's progress, until the work has ended."""
    ended, shown = asyncio.wrap_future(work), None
    try:
        while not work.done():
            if (now := state()) and now != shown:
                yield (shown := now)
            await asyncio.wait([ended], timeout=_TICK)
    finally:
        if not ended.cancel():
            ended.exception()  # The caller reads the outcome from `work`, so asyncio need not log it.
