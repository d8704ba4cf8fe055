"""An event loop beside the engine's, for the async handlers that a workspace names."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from studio.system.daemon_threads import in_background

Result = TypeVar("Result")

_PATIENCE, _TICK = 1.0, 0.01


class _DaemonThreads(ThreadPoolExecutor):
    """For a handler's `asyncio.to_thread`. The exit would wait for a stalled thread of the usual pool."""

    def submit(self, work: Callable[..., Result], /, *arguments: Any, **named: Any) -> Future[Result]:
        return in_background(partial(work, *arguments, **named))


class HandlerLoop:
    """A handler that blocks here stalls neither the screen nor `tool_timeout`.

    Calls share one loop, so that a client or a lock that a handler keeps goes on working. It is replaced
    only if it is still blocked after a call was given up on."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._responded = threading.Event()
        self._choosing = threading.Lock()

    async def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        loop = await self._responsive()
        try:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))
        except asyncio.CancelledError:
            if loop is self._loop:
                self._responded = threading.Event()
                loop.call_soon_threadsafe(self._responded.set)
            raise

    async def _responsive(self) -> asyncio.AbstractEventLoop:
        responded = self._responded
        for _ in range(round(_PATIENCE / _TICK)):
            if self._loop is None or responded.is_set() or responded is not self._responded:
                break
            await asyncio.sleep(_TICK)
        with self._choosing:
            if self._loop is None or (responded is self._responded and not responded.is_set()):
                self._loop, self._responded = asyncio.new_event_loop(), threading.Event()
                self._responded.set()
                self._loop.set_default_executor(_DaemonThreads())
                threading.Thread(target=_serve, args=(self._loop,), daemon=True).start()
                weakref.finalize(self, self._loop.call_soon_threadsafe, self._loop.stop)
            return self._loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        try:
            loop.run_forever()
        except (SystemExit, KeyboardInterrupt):  # From a task that a handler left behind.
            continue
        return loop.close()
