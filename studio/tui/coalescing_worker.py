"""Background work that is asked for more often than it can be done, such as at every keystroke."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any


class CoalescingWorker:
    """Runs a job in the background. Requests made meanwhile trigger one more run."""

    def __init__(
        self, work: Callable[[], Awaitable[None]], spawn: Callable[[Coroutine[Any, Any, None]], object]
    ) -> None:
        self._work, self._spawn = work, spawn
        self.outdated = threading.Event()
        """Set when the current run's result is no longer wanted. The job may watch it from a thread."""
        self._idle = asyncio.Event()
        self._idle.set()

    def request(self, _: object = None) -> None:
        """It takes an argument so that it can subscribe to a signal."""
        self.outdated.set()
        if self._idle.is_set():
            self._idle.clear()
            self._spawn(self._run())

    async def finished(self) -> None:
        await self._idle.wait()

    async def _run(self) -> None:
        try:
            while self.outdated.is_set():
                self.outdated.clear()
                await self._work()
        finally:
            self._idle.set()
            self.outdated.set()  # If the studio is closing, the job's thread must not keep it waiting.
