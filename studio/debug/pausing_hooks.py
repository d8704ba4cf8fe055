"""The hooks that pause a turn and offer its values for editing. The debugger and replayed edits both use them."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial
from secrets import token_hex

from studio import events as ev
from studio.debug.edits import (
    checked_call,
    edited_model,
    edited_output,
    edited_prompt,
    edited_route,
    edited_state,
    state_as_text,
)
from studio.debug.pause import EditableField, Pause
from studio.errors import ModelError, StudioError
from studio.messages import Message, ToolCall
from studio.models.protocol import Answer, Chunk, Consent, ModelRequest, Models, Target
from studio.planning.plan import Plan
from studio.routing.route import Query, Route
from studio.runtime.chain import Chain
from studio.runtime.executor import ToolInvocation
from studio.runtime.hooks import Hooks
from studio.runtime.step import Step
from studio.runtime.turn_context import TurnContext

_IN_THE_MODELS_PLACE = Target("debugger")


class PausingHooks(Hooks):
    """A subclass says where to stop, in `wants`, and what happens there, in `hold`."""

    def __init__(self) -> None:
        self._one_pause = asyncio.Lock()
        self.injected_failures: Counter[str] = Counter()
        """How many of each step's next attempts are made to fail."""
        self.injected_calls: dict[str, ToolCall] = {}
        """The call that stands in for each step's next answer."""
        self._chain: Chain | None = None

    def wants(self, spot: ev.PausePoint, skills: tuple[str, ...], will_run: bool) -> bool:
        """Whether to stop here. `skills` are the step's, and `will_run` is false for one about to be skipped."""
        raise NotImplementedError

    async def hold(self, pause: Pause) -> None:
        """Return when the turn may go on."""

    async def offer(
        self, ctx: TurnContext, pause: Pause, skills: tuple[str, ...] = (), will_run: bool = True
    ) -> None:
        """Stop here if that is wanted, and in any case wait while another branch is paused."""
        async with self._one_pause:
            if self.wants(pause.spot, skills, will_run):
                pause.values += [*self._earlier_outputs(pause), *_state_field(ctx)]
                with ctx.clock.paused():
                    await self.hold(pause)
        pause.open = False

    def _earlier_outputs(self, pause: Pause) -> list[EditableField]:
        """The output of each finished step that the pause does not offer already, the latest first."""
        steps = reversed(self._chain.steps.values()) if self._chain else ()
        finished = [step for step in steps if step.output is not None]
        return [_output_field(step) for step in finished if not pause.value("output", step.name)]

    async def after_route(self, ctx: TurnContext, query: Query, route: Route) -> Route:
        def reroute(text: str) -> str:
            nonlocal route
            route = edited_route(text, route, query, ctx.library)
            ctx.emit(ev.Routed(route=route))
            return ", ".join(route.skills)

        field = EditableField("route", "", lambda: ", ".join(route.skills), reroute)
        await self.offer(ctx, Pause(ev.PausePoint(point="route"), ctx.emit, [field]))
        return route

    def wrap_models(self, ctx: TurnContext, models: Models) -> Models:
        self.injected_failures.clear()
        self.injected_calls.clear()
        self._chain = None
        return _WatchedModels(models, self, ctx)

    async def before_steps(self, chain: Chain, names: tuple[str, ...]) -> None:
        def place(name: str) -> tuple[ev.PausePoint, tuple[str, ...], bool]:
            will_run = _forecast(chain, name) is None
            return ev.PausePoint(point="step", step=name), chain.builder.skills_of(name), will_run

        self._chain = chain
        waiting = list(names)
        while name := next((name for name in waiting if self.wants(*place(name))), None):
            waiting.remove(name)
            with suppress(StudioError):  # The chain meets the same error, and reports it.
                await self._pause_before(chain, *place(name))

    async def _pause_before(
        self, chain: Chain, spot: ev.PausePoint, skills: tuple[str, ...], will_run: bool
    ) -> None:
        name, described = spot.step, chain.builder.build(spot.step)
        with suppress(StudioError):
            await described.describe_tools()

        def step() -> Step:
            built = chain.builder.build(name)
            built.executor.specs = described.executor.specs
            return built

        outputs = [_output_field(source) for source in chain.builder.sources_of(name).values()]
        settings = self._plan_fields(step, chain.builder.plan_edits.setdefault(name, {}).update)
        skip = EditableField(
            "skip", name, str, lambda _: chain.skip_reasons.update({name: "skipped in the debugger"})
        )
        pause = Pause(spot, chain.ctx.emit, [*outputs, *settings, skip], lambda: step().request())
        pause.forecast, pause.upcoming = partial(_forecast, chain, name), lambda: step().started_event()
        await self.offer(chain.ctx, pause, skills, will_run)

    async def before_model(self, step: Step) -> None:
        def replan(changes: dict[str, object]) -> Plan:
            step.plan = step.plan.changed(**changes)
            return step.plan

        spot = ev.PausePoint(point="model", step=step.name, index=step.answers)
        await self.offer(
            step.ctx, Pause(spot, step.ctx.emit, self._plan_fields(lambda: step, replan), step.request)
        )

    def _plan_fields(
        self, step: Callable[[], Step], change: Callable[[dict[str, object]], Plan | None]
    ) -> list[EditableField]:
        name, config = step().name, step().ctx.library.config
        calls = [self._call_field(step())] if step().tools else []
        return [
            EditableField(
                "prompt", name, lambda: step().plan.prompt, lambda text: change(edited_prompt(text))
            ),
            EditableField(
                "model", name, lambda: step().plan.llm, lambda text: change(edited_model(text, config))
            ),
            *calls,
            EditableField("fail", name, str, lambda _: self.injected_failures.update([name])),
        ]

    def _call_field(self, step: Step) -> EditableField:
        """Its text is a tool's name, a space, and the arguments."""

        def read() -> str:
            call = self.injected_calls.get(step.name)
            return f"{call.name} {call.arguments}" if call else ""

        def write(text: str) -> None:
            name, _, arguments = step.ctx.secrets.redact(text).strip().partition(" ")
            call = ToolCall(id=f"call_{token_hex(8)}", name=name, arguments=arguments or "{}")
            self.injected_calls[step.name] = checked_call(call, step.executor)

        return EditableField("call", step.name, read, write)

    async def before_tool(self, invocation: ToolInvocation) -> None:
        def set_arguments(text: str) -> None:
            invocation.call = checked_call(invocation.call.changed(arguments=text), invocation.executor)

        step = invocation.executor.step
        arguments = EditableField("arguments", step, lambda: invocation.call.arguments, set_arguments)
        await self._pause_at_tool(invocation, "tool", arguments)

    async def after_tool(self, invocation: ToolInvocation) -> None:
        await self._pause_at_tool(invocation, "result")

    async def _pause_at_tool(
        self, invocation: ToolInvocation, point: ev.Point, *fields: EditableField
    ) -> None:
        def set_result(text: str) -> None:
            invocation.status, invocation.result = "ok", ctx.secrets.redact(text)

        ctx, step = invocation.executor.ctx, invocation.executor.step
        failure = None if invocation.status == "ok" else invocation.result
        spot = ev.PausePoint(
            point=point, step=step, index=invocation.index, tool=invocation.call.name, failure=failure
        )
        result = EditableField("result", step, lambda: invocation.result or "", set_result)
        await self.offer(ctx, Pause(spot, ctx.emit, [*fields, result]))

    async def on_failure(self, step: Step, error: str) -> str | None:
        spot = ev.PausePoint(point="failure", step=step.name, index=step.answers, failure=error)
        await self.offer(step.ctx, Pause(spot, step.ctx.emit, [_output_field(step)], step.request))
        return step.output


class _WatchedModels(Models):
    """Models whose attempts can be made to fail or to call a tool, and that pause when one fails."""

    def __init__(self, models: Models, hooks: PausingHooks, ctx: TurnContext) -> None:
        self._models, self._hooks, self._ctx = models, hooks, ctx

    def targets(self, request: ModelRequest) -> Sequence[Target]:
        if request.step in self._hooks.injected_calls:
            return [_IN_THE_MODELS_PLACE]
        return self._models.targets(request)

    async def stream(
        self, request: ModelRequest, target: Target, consent: Consent
    ) -> AsyncGenerator[Chunk, None]:
        call = self._hooks.injected_calls.pop(request.step, None)
        if call:
            yield Answer(Message(role="assistant", tool_calls=(call,)), cost=0.0)
            return
        if self._hooks.injected_failures[request.step] > 0:
            self._hooks.injected_failures[request.step] -= 1
            raise ModelError("made to fail in the debugger")
        try:
            async with aclosing(self._models.stream(request, target, consent)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except ModelError as error:
            failure = f"{target.name}: {error}"
            spot = ev.PausePoint(point="failure", step=request.step, index=request.round, failure=failure)
            await self._hooks.offer(self._ctx, Pause(spot, self._ctx.emit, request=lambda: request))
            raise


def _state_field(ctx: TurnContext) -> list[EditableField]:
    """Offered only in a workspace that uses state."""

    def write(text: str) -> None:
        ctx.tracker.edit(edited_state(text, ctx.tracker.state, ctx.library, ctx.number))

    field = EditableField("state", "", lambda: state_as_text(ctx.tracker.state), write)
    return [field] if ctx.library.uses_state else []


def _output_field(step: Step) -> EditableField:
    return EditableField("output", step.name, lambda: step.output or "", partial(_set_output, step))


def _set_output(step: Step, text: str) -> str:
    step.output = edited_output(step.ctx.secrets.redact(text), step.plan)
    return step.output


def _forecast(chain: Chain, name: str) -> str | None:
    try:
        return chain.skip_reason(name)
    except StudioError as error:
        return str(error)
