"""One turn from message to reply, on one version of the library."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import ExitStack
from dataclasses import replace

from studio import events as ev
from studio.debug.edits import edited_route
from studio.debug.pause import EditableField, PauseHook
from studio.errors import StudioError, describe
from studio.routing.route import Query, Route
from studio.routing.router import Router
from studio.runtime.chain import Chain
from studio.runtime.context_values import resolve_context
from studio.runtime.route_turn import plan_options_for, query_for, route_turn
from studio.runtime.turn_context import TurnContext
from studio.runtime.watched_models import WatchedModels
from studio.trace import TurnTrace


class Turn:
    """Iterate over it to run it. The last event is always a TurnFinished; leaving early cancels it."""

    def __init__(self, ctx: TurnContext, router: Router, message: str) -> None:
        self._ctx, self._router, self._message = ctx, router, message
        self._task: asyncio.Task[None] | None = None
        self._chain: Chain | None = None
        self._cancelled = False
        self.trace: TurnTrace
        """The fold of the events so far, once the turn has started."""

    def watch(self, watcher: PauseHook) -> None:
        """Before the turn starts, let a debugger pause it. Watchers are asked in the order that they were added."""
        self._ctx.watchers.append(watcher)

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
        self._ctx.listener = queue.put_nowait
        with ExitStack() as stack:
            stack.enter_context(self._ctx.conversation.turn())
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
        ctx = self._ctx
        tell, last = ctx.listener, list[ev.Event]()
        ctx.listener = last.append
        try:
            with held:
                self._finish(task)
        except Exception as error:
            if not (last and isinstance(last[-1], ev.TurnFinished)):
                last.append(self._give_up(error))
        for event in last:
            tell(event)

    def _give_up(self, error: Exception) -> ev.TurnFinished:
        ctx = self._ctx
        self.trace.finished = ev.TurnFinished(
            status="failed",
            reply="",
            session=ctx.conversation.id,
            error=ctx.keys.redact(describe(error)),
            turn=ctx.number,
            at=self.trace.elapsed,
        )
        return self.trace.finished

    def _start(self) -> None:
        ctx, conversation = self._ctx, self._ctx.conversation
        # Read now, because from the first event on this turn is the conversation's latest.
        self._query = query_for(ctx.library, self._message, ctx.options, (), conversation)
        ctx.history, ctx.number = conversation.history, len(conversation.turns) + 1
        ctx.began = time.monotonic()
        ctx.emit(
            ev.TurnStarted(
                message=self._message,
                options=ctx.options,
                agent=ctx.agent,
                version=ctx.library.version,
                published=ctx.library.release is not None,
                time=time.time(),
            )
        )
        self.trace = ctx.trace
        for path in ctx.library.stale:
            ctx.emit(ev.Notice(text=f"{path} has errors, so this turn uses its last good version"))

    async def _run(self) -> None:
        ctx = self._ctx
        values = await resolve_context(ctx)
        ctx.context = {field.key: field.value for field in values if field.present}
        ctx.emit(ev.ContextResolved(values=tuple(values)))
        for failed in (field for field in values if field.error):
            ctx.emit(ev.Notice(text=f"context {failed.key} has no value: {failed.error}"))
        query = replace(self._query, context=frozenset(ctx.context))
        route = await route_turn(ctx, self._router, query)
        ctx.emit(ev.Routed(route=route))
        if ctx.watchers:  # Only from here on, so that no pause can count against router_timeout.
            ctx.models = WatchedModels(ctx.models, ctx)
            route = await self._pause_after(route, query)
        if not route.skills and ctx.library.config.agents[ctx.agent].no_match == "fail":
            raise StudioError(f'no skill matched, and agent {ctx.agent} has no_match = "fail"')
        self._chain = Chain(ctx, query, route, plan_options_for(query, ctx.options, ctx.conversation))
        await self._chain.run()

    async def _pause_after(self, route: Route, query: Query) -> Route:
        ctx = self._ctx

        def reroute(text: str) -> str:
            nonlocal route
            route = edited_route(text, route, query, ctx.library)
            ctx.emit(ev.Routed(route=route))
            return ", ".join(route.skills)

        value = EditableField("route", "", lambda: ", ".join(route.skills), reroute)
        await ctx.offer(ctx.pause(ev.PausePoint(point="route"), [value]))
        return route

    def _finish(self, task: asyncio.Task[None]) -> None:
        ctx, steps = self._ctx, self.trace.steps
        for step in [step for step in steps.values() if step.status == "waiting"]:
            ctx.emit(ev.StepSkipped(step=step.name, reason="the turn was stopped"))
        errors = [
            f"{name}: {step.finished.error or 'a handler cancelled it'}"
            for name, step in steps.items()
            if step.finished
            and (step.finished.error or (step.status == "cancelled" and not task.cancelled()))
        ]
        if not task.cancelled() and (error := task.exception()):
            errors.insert(0, describe(error))
        repliers = self._chain.repliers() if self._chain and not task.cancelled() else []
        ctx.emit(
            ev.TurnFinished(
                status="cancelled" if task.cancelled() else "failed" if errors else "ok",
                reply="\n\n".join(steps[name].text for name in repliers),
                session=ctx.conversation.id,
                error="\n".join(errors) or None,
                replied_by=tuple(repliers),
                cost=self.trace.cost,
            )
        )
