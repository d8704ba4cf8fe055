"""One turn from message to reply, on one version of the library."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable, Iterable

from studio import events as ev
from studio.errors import StudioError, describe
from studio.routing.router import Router
from studio.runtime.answering import Answering
from studio.runtime.held_calls import still_held
from studio.runtime.hooks import Hooks
from studio.runtime.route_turn import query_for
from studio.runtime.turn_context import TurnContext
from studio.trace import TurnTrace

Observer = Callable[["Turn", ev.Event], None]
"""Called with each event as it happens, on the turn's event loop. It must not block."""


class Turn:
    """Iterate over it to run it. The last event is always a TurnFinished; leaving early cancels it."""

    def __init__(self, ctx: TurnContext, router: Router, observers: Iterable[Observer] = ()) -> None:
        self._ctx, self._router, self._observers = ctx, router, list(observers)
        self.conversation = ctx.conversation
        self._hooks: list[Hooks] = []
        self._queue: asyncio.Queue[ev.Event | None] = asyncio.Queue()
        self._is_read = True
        """Whether the events are queued for whoever iterates."""
        self._task: asyncio.Task[None] | None = None
        self._answering: Answering | None = None
        self._cancelled = self._cancellable = False
        self.trace: TurnTrace
        """What the events so far say, once the turn has started."""
        ctx.publish = self._publish

    @property
    def has_started(self) -> bool:
        """Whether it has a `trace`. It has none while it waits for its conversation."""
        return hasattr(self, "trace")

    def watch(self, hooks: Hooks) -> None:
        """Attach a debugger or other hooks, before the turn starts. They run in the order that they were added."""
        self._hooks.append(hooks)

    def repeats(self, place: str) -> None:
        """Name the message and what it follows, so that a held call which a repeat makes again is the same one."""
        self._ctx.place = place

    def observe(self, observer: Observer) -> None:
        self._observers.append(observer)

    def cancel(self) -> None:
        if self._task and self._cancellable:
            self._task.cancel()
        self._cancelled, self._cancellable = True, False

    async def wait(self) -> ev.TurnFinished:
        """Run the turn to its end, without looking at the events."""
        self._is_read = self._task is not None  # A second run is refused, and must not silence the first.
        async for _ in self:
            pass
        assert self.trace.finished
        return self.trace.finished

    async def __aiter__(self) -> AsyncGenerator[ev.Event, None]:
        if self._task:
            raise StudioError("a turn runs once; start another")
        self._task = asyncio.create_task(self._hold_and_run())
        self._task.add_done_callback(lambda _: self._queue.put_nowait(None))
        try:
            while True:
                event = await self._queue.get()
                if event is None:
                    break
                yield event
            self._task.result()
        finally:
            self.cancel()
            if not self._task.done():
                await asyncio.wait([self._task])

    def _publish(self, event: ev.Event) -> None:
        if self._is_read:
            self._queue.put_nowait(event)
        for observer in self._observers:
            try:
                observer(self, event)
            except Exception as error:
                logging.getLogger("studio").error(
                    "an observer failed: %s", self._ctx.secrets.redact(describe(error))
                )

    async def _hold_and_run(self) -> None:
        """The conversation is stored and free before anyone hears that the turn ended, and they always hear it."""
        ctx = self._ctx
        try:
            async with ctx.conversation.turn():
                last = ctx.record(await self._run_to_end())
        except Exception as error:
            if not self.has_started:
                raise
            reason = ctx.secrets.redact(describe(error))
            failed = ev.TurnFinished(status="failed", reply="", session=ctx.conversation.id, error=reason)
            last = [failed.changed(turn=ctx.number, at=ctx.clock.now())]
            ctx.conversation.apply(last[0])
        for event in last:
            self._publish(event)
        ctx.close()

    async def _run_to_end(self) -> ev.TurnFinished:
        assert self._task
        self._start()
        try:
            if self._cancelled:
                return self._finished(cancelled=True)
            self._cancellable = True
            self._answering = Answering(self._ctx, self._router, self._query, self._hooks)
            await self._answering.run()
        except asyncio.CancelledError:
            self._task.uncancel()
            return self._finished(cancelled=True)
        except Exception as error:
            return self._finished(describe(error))
        finally:
            self._cancellable = False
        return self._finished()

    def _start(self) -> None:
        ctx, library = self._ctx, self._ctx.library
        ctx.start()
        # Read now, because from the first event on this turn is the conversation's latest.
        self._query = query_for(library, ctx.message, ctx.options, (), ctx.conversation)
        state = ctx.conversation.next_state(ctx.options.sender)
        started = ev.TurnStarted(
            message=ctx.message,
            attachments=ctx.attachments,
            options=ctx.options,
            agent=ctx.agent,
            version=library.version,
            published=library.release is not None,
            time=time.time(),
            session=ctx.conversation.session,
            unanswered=ctx.conversation.unanswered,
            state=still_held(state, ctx.decision),
        )
        kept = set(state.outline())
        is_same_sender = ctx.conversation.state.sender == ctx.options.sender
        lapsed = [line for line in ctx.conversation.state.outline() if line not in kept]
        events = ctx.record(started)
        assert ctx.conversation.latest
        self.trace = ctx.conversation.latest
        for event in reversed(events):
            self._publish(event)
        if lapsed:
            cause = "after too long a wait" if is_same_sender else "for the new sender"
            ctx.emit(ev.Notice(text=f"no longer true {cause}: {'; '.join(lapsed)}"))
        for path in library.stale:
            ctx.emit(ev.Notice(text=f"{path} has errors, so this turn uses its last good version"))

    def _keep_unmade_calls(self) -> None:
        """If the turn broke off before it came to a call that staff approved, they can approve it again."""
        ctx, decision = self._ctx, self._ctx.decision
        if ctx.options.staff and decision and decision.verdict == "yes" and decision.untaken:
            state = ctx.conversation.state
            ctx.tracker.replace(state.changed(held=(*decision.untaken, *state.held)))

    def _finished(self, error: str | None = None, *, cancelled: bool = False) -> ev.TurnFinished:
        errors = [error] if error else []
        for name, step in self.trace.steps.items():
            if step.status == "waiting":
                self._ctx.emit(ev.StepSkipped(step=name, reason="the turn was stopped"))
            elif step.finished and (step.finished.error or (step.status == "cancelled" and not cancelled)):
                errors.append(f"{name}: {step.finished.error or 'a handler cancelled it'}")
        self._keep_unmade_calls()
        status: ev.Status = "failed" if errors else "ok"
        reply, replied_by = self._answering.reply() if self._answering and not cancelled else ("", ())
        return ev.TurnFinished(
            status="cancelled" if cancelled else status,
            reply=reply,
            session=self._ctx.conversation.id,
            error="\n".join(errors) or None,
            replied_by=replied_by,
            cost=self.trace.cost,
        )
