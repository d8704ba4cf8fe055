"""One turn from message to reply, on one version of the library."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import ExitStack
from dataclasses import replace

from studio import events as ev
from studio.errors import StudioError, describe
from studio.routing.route import Query, Route
from studio.routing.router import Router
from studio.runtime.chain import Chain
from studio.runtime.context import resolve_context
from studio.runtime.deciding import decide, query_for, setting_for
from studio.runtime.edits import edited_route
from studio.runtime.pauses import Value, Watcher
from studio.runtime.scope import Scope
from studio.runtime.watched_models import WatchedModels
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

    def watch(self, watcher: Watcher) -> None:
        """Before the turn starts, let a debugger pause it. Watchers are asked in the order that they were added."""
        self._scope.watchers.append(watcher)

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
        queue: asyncio.Queue[ev.Event] = asyncio.Queue()
        self._scope.listener = queue.put_nowait
        with ExitStack() as stack:
            stack.enter_context(self._scope.conversation.turn())
            self._start()
            held = stack.pop_all()
        self._task = asyncio.create_task(self._run())
        self._task.add_done_callback(lambda task: self._close(task, held))
        if self._cancelled:
            self._task.cancel()
        try:
            while not isinstance(event := await queue.get(), ev.TurnFinished):
                yield event
            yield event
        finally:
            self.cancel()
            await asyncio.wait([self._task])

    def _close(self, task: asyncio.Task[None], held: ExitStack) -> None:
        """The conversation is free before anyone hears that the turn ended, and they always do hear it."""
        scope = self._scope
        tell, last = scope.listener, list[ev.Event]()
        scope.listener = last.append
        try:
            with held:
                self._finish(task)
        except Exception as error:
            if not (last and isinstance(last[-1], ev.TurnFinished)):
                last.append(self._give_up(error))
        for event in last:
            tell(event)

    def _give_up(self, error: Exception) -> ev.TurnFinished:
        scope = self._scope
        self.trace.finished = ev.TurnFinished(
            status="failed",
            reply="",
            session=scope.conversation.id,
            error=scope.keys.redact(describe(error)),
            turn=scope.number,
            at=self.trace.elapsed,
        )
        return self.trace.finished

    def _start(self) -> None:
        scope, conversation = self._scope, self._scope.conversation
        # Read now, because from the first event on this turn is the conversation's latest.
        self._query = query_for(scope.library, self._message, scope.options, (), conversation)
        scope.history, scope.number = conversation.history, len(conversation.turns) + 1
        scope.began = time.monotonic()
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
        if scope.watchers:  # Only from here on, so that no pause can count against router_timeout.
            scope.models = WatchedModels(scope.models, scope)
            route = await self._pause_after(route, query)
        if not route.skills and scope.library.config.agents[scope.agent].no_match == "fail":
            raise StudioError(f'no skill matched, and agent {scope.agent} has no_match = "fail"')
        self._chain = Chain(scope, query, route, setting_for(query, scope.options, scope.conversation))
        await self._chain.run()

    async def _pause_after(self, route: Route, query: Query) -> Route:
        scope = self._scope

        def reroute(text: str) -> str:
            nonlocal route
            route = edited_route(text, route, query, scope.library)
            scope.emit(ev.Routed(route=route))
            return ", ".join(route.skills)

        value = Value("route", "", lambda: ", ".join(route.skills), reroute)
        await scope.offer(scope.pause(ev.Spot(point="route"), [value]))
        return route

    def _finish(self, task: asyncio.Task[None]) -> None:
        scope, steps = self._scope, self.trace.steps
        for step in [step for step in steps.values() if step.status == "waiting"]:
            scope.emit(ev.StepSkipped(step=step.name, reason="the turn was stopped"))
        errors = [
            f"{name}: {step.finished.error or 'a handler cancelled it'}"
            for name, step in steps.items()
            if step.finished
            and (step.finished.error or (step.status == "cancelled" and not task.cancelled()))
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
