"""One turn from message to reply, on one version of the library."""

import asyncio
import time
from collections.abc import AsyncGenerator
from dataclasses import replace

from studio import events as ev
from studio.errors import StudioError, describe
from studio.routing.router import Router
from studio.runtime.chain import Chain
from studio.runtime.context import resolve_context
from studio.runtime.deciding import decide, query_for, setting_for
from studio.runtime.scope import Scope
from studio.trace import TurnTrace


class Turn:
    """Iterate over it to run it. The last event is always a TurnFinished; leaving early cancels it."""

    def __init__(self, scope: Scope, router: Router, message: str) -> None:
        self._scope, self._router, self._message = scope, router, message
        self._task: asyncio.Task[None] | None = None
        self._chain: Chain | None = None
        self._cancelled = False
        self.trace: TurnTrace
        """The fold of the events so far, once the turn has started."""

    def cancel(self) -> None:
        if self._task and not self._cancelled:
            self._task.cancel()
        self._cancelled = True

    async def wait(self) -> ev.TurnFinished:
        """Run the turn to its end, without looking at the events."""
        async for _ in self:
            pass
        assert self.trace.finished
        return self.trace.finished

    async def __aiter__(self) -> AsyncGenerator[ev.Event, None]:
        if self._task:
            raise StudioError("a turn runs once; start another")
        queue: asyncio.Queue[ev.Event | None] = asyncio.Queue()
        self._scope.listener = queue.put_nowait
        with self._scope.conversation.turn():
            self._start()
            self._task = asyncio.create_task(self._run())
            self._task.add_done_callback(self._finish)
            self._task.add_done_callback(lambda _: queue.put_nowait(None))
            if self._cancelled:
                self._task.cancel()
            try:
                while event := await queue.get():
                    yield event
            finally:
                self.cancel()
                await asyncio.wait([self._task])

    def _start(self) -> None:
        scope, conversation = self._scope, self._scope.conversation
        # Read now, because from the first event on this turn is the conversation's latest.
        self._query = query_for(scope.library, self._message, scope.options, (), conversation)
        scope.history, scope.number, scope.began = (
            conversation.history,
            len(conversation.turns) + 1,
            time.monotonic(),
        )
        scope.emit(
            ev.TurnStarted(
                message=self._message,
                options=scope.options,
                agent=scope.agent,
                version=scope.library.version,
                published=scope.library.release is not None,
                time=time.time(),
            )
        )
        self.trace = scope.trace
        for path in scope.library.stale:
            scope.emit(ev.Notice(text=f"{path} has errors, so this turn uses its last good version"))

    async def _run(self) -> None:
        scope = self._scope
        values = await resolve_context(scope)
        scope.context = {one.key: one.value for one in values if one.present}
        scope.emit(ev.ContextResolved(values=tuple(values)))
        for failed in (one for one in values if one.error):
            scope.emit(ev.Notice(text=f"context {failed.key} has no value: {failed.error}"))
        query = replace(self._query, context=frozenset(scope.context))
        route = await decide(scope, self._router, query)
        scope.emit(ev.Routed(route=route))
        if not route.skills and scope.library.config.agents[scope.agent].no_match == "fail":
            raise StudioError(f'no skill matched, and agent {scope.agent} has no_match = "fail"')
        self._chain = Chain(scope, query, route, setting_for(query, scope.options, scope.conversation))
        await self._chain.run()

    def _finish(self, task: asyncio.Task[None]) -> None:
        scope, steps = self._scope, self.trace.steps
        for step in [step for step in steps.values() if step.status == "waiting"]:
            scope.emit(ev.StepSkipped(step=step.name, reason="the turn was stopped"))
        errors = [
            f"{name}: {step.finished.error}"
            for name, step in steps.items()
            if step.finished and step.finished.error
        ]
        if not task.cancelled() and (error := task.exception()):
            errors.insert(0, describe(error))
        repliers = self._chain.repliers() if self._chain and not task.cancelled() else []
        scope.emit(
            ev.TurnFinished(
                status="cancelled" if task.cancelled() else "failed" if errors else "ok",
                reply="\n\n".join(steps[name].text for name in repliers),
                session=scope.conversation.id,
                error="\n".join(errors) or None,
                replied_by=tuple(repliers),
                cost=self.trace.cost,
            )
        )
