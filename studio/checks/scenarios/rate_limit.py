"""Sharing real models among many runs: within rate limits, and one call at a time for an embedded model."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from studio.checks.scenarios.budget import Budget, Spending
from studio.errors import ModelError, StudioError
from studio.models.dry_run import DRY_RUN
from studio.models.protocol import Answer, Chunk, Consent, Delta, ModelRequest, Models, Target
from studio.system.progress import Preparing

_PAUSES = 6
_LONGEST_PAUSE = 60.0


class RateLimiter:
    """The calls to one model. A 429 pauses them all and halves their number, which then creeps back up."""

    def __init__(self) -> None:
        self.max_in_flight = math.inf
        self.in_flight = 0
        self.pauses = 0
        self.pauses_in_a_row = 0
        self.opens_at = 0.0
        self._left = asyncio.Event()

    @property
    def is_exhausted(self) -> bool:
        """A used-up quota also answers 429, and no wait mends that."""
        return self.pauses_in_a_row >= _PAUSES

    async def enter(self, alone: Callable[[], bool], *, at_once: bool = False) -> None:
        while not at_once:
            if (pause := self.opens_at - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            elif self.in_flight + 1 > (1 if alone() else self.max_in_flight):
                self._left.clear()
                await self._left.wait()
            else:
                break
        self.in_flight += 1

    def leave(self) -> None:
        self.in_flight -= 1
        self._left.set()

    def answered(self) -> None:
        self.pauses_in_a_row = 0
        self.max_in_flight += 1 / self.max_in_flight

    def refused(self, entered_at: float, retry_after: float | None) -> None:
        """Note a 429. One for a call that was sent before the last pause is covered by that pause."""
        if entered_at < self.opens_at:
            return
        pause = 0.5 * 2**self.pauses_in_a_row if retry_after is None else retry_after
        self.opens_at = time.monotonic() + min(pause, _LONGEST_PAUSE)
        self.max_in_flight = max(1, min(self.max_in_flight, self.in_flight) // 2)
        self.pauses_in_a_row += 1
        self.pauses += 1


class RateLimitedModels(Models):
    """One run's view of the real models. It waits out a 429, where a fallback would change what is measured."""

    def __init__(
        self, models: Models, budget: Budget, limiters: defaultdict[str, RateLimiter], llm: str | None
    ) -> None:
        """`llm` answers in place of every step's own model. Plans, and so recordings, stay as written."""
        self.models, self.budget, self.limiters, self.llm = models, budget, limiters, llm
        self.cut_short = False
        """The budget refused one of its calls."""
        self.spent = Spending()
        self.waited = 0.0
        """Seconds that are no part of the run's own latency."""
        self._counted_to = 0.0

    def targets(self, request: ModelRequest) -> Sequence[Target]:
        if self.llm and request.purpose == "step" and request.llm != DRY_RUN:
            request = replace(request, llm=self.llm)
        return self.models.targets(request)

    async def warm_up(self, llm: str) -> None:
        began = time.monotonic()
        await self.models.warm_up(llm)
        self._waited_since(began)

    async def stream(
        self, request: ModelRequest, target: Target, consent: Consent
    ) -> AsyncGenerator[Chunk, None]:
        limiter = self.limiters[target.name]
        await self.warm_up(target.name)
        while True:
            asked_at, has_begun = time.monotonic(), False
            # The router has a deadline, and a wait of ours must not change the route.
            await limiter.enter(partial(self._goes_alone, target), at_once=request.purpose == "router")
            entered_at = self._waited_since(asked_at)
            try:
                async with aclosing(self._call(request, target, consent)) as chunks:
                    async for chunk in chunks:
                        has_begun = has_begun or isinstance(chunk, Delta)
                        if isinstance(chunk, Preparing):
                            self._waited_since(entered_at)
                        yield chunk
                limiter.answered()
                return
            except ModelError as error:
                if not error.rate_limited or has_begun or request.purpose == "router":
                    raise
                if limiter.is_exhausted:
                    raise ModelError(f"still rate limited after {_PAUSES} pauses: {error}") from error
                limiter.refused(entered_at, error.retry_after)
                self._waited_since(entered_at)
            finally:
                limiter.leave()

    async def _call(
        self, request: ModelRequest, target: Target, consent: Consent
    ) -> AsyncGenerator[Chunk, None]:
        is_free = target.name == DRY_RUN or self.models.is_embedded(target.name)
        self.cut_short = self.cut_short or not self.budget.permits(target.name, is_free=is_free)
        if self.cut_short:
            raise StudioError(f"stopped: {self.budget.stopped}")
        self.spent.calls += 1
        with self.budget.call(target.name):
            async with aclosing(self.models.stream(request, target, consent)) as chunks:
                async for chunk in chunks:
                    if isinstance(chunk, Answer):
                        self.spent.dollars += chunk.cost or 0.0
                        self.budget.charge(target.name, chunk.cost)
                    yield chunk

    def _goes_alone(self, target: Target) -> bool:
        return self.models.is_embedded(target.name) or self.budget.has_no_cost_estimate(target.name)

    def _waited_since(self, start: float) -> float:
        """Steps that wait side by side are counted once. Returns the time now."""
        now = time.monotonic()
        self.waited += now - max(start, self._counted_to)
        self._counted_to = now
        return now
