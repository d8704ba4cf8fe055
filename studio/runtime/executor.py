"""Running a tool call: checked against the plan and its schema, approved, and bounded in time and size."""

import asyncio
import json
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from studio import events as ev
from studio.conversation import CallOutcome
from studio.conversation_state import HeldCall
from studio.errors import ToolError, describe
from studio.library.json_data.values import as_text, violation, without_null_options
from studio.messages import Message, ToolCall, ToolSpec
from studio.runtime.call_gate import AlreadyDecidedError, CallGate, CallRefusedError
from studio.runtime.turn_context import TurnContext
from studio.text import well_formed
from studio.tools.protocol import ToolContext, Toolset
from studio.trace import NOT_RUN, UNKNOWN_EFFECT


class _TimedOutError(ToolError):
    """The call may yet have its effect."""


@dataclass
class ToolInvocation:
    """One call on its way through the executor. Hooks may replace `call` before it runs, and `result`."""

    executor: "ToolExecutor"
    index: int
    call: ToolCall
    decided: HeldCall | None = None
    """The held call that it is, if a person has agreed to it."""
    status: ev.ToolStatus = "ok"
    result: str | None = None
    error: str | None = None
    source: ev.ToolSource = "live"
    started: bool = False


class ToolHooks:
    """The part of `Hooks` that sees each call."""

    async def before_tool(self, invocation: ToolInvocation) -> None:
        """It may replace the call, or give the result so that nothing runs. An exception stops the call."""

    async def tool_starting(self, invocation: ToolInvocation) -> None:
        """The call has been checked and approved, and is about to run. An exception stops it and fails the step.

        It may give the result and status of an equal call that has run, so that this one does not."""

    async def after_tool(self, invocation: ToolInvocation) -> None:
        """It may replace the result."""


def _finite(text: str) -> float:
    """NaN is neither above a limit nor below it, so it would slip past `ask_if` and a schema's bounds."""
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


class ToolExecutor:
    """Runs the calls of one step. It sits above the toolsets, so none of them can widen the step's tools."""

    def __init__(
        self, ctx: TurnContext, step: str, context: Mapping[str, Any], hooks: Sequence[ToolHooks] = ()
    ) -> None:
        self.ctx, self.step, self.context = ctx, step, context
        self.message = ctx.message
        self.last_success: str | None = None
        """The tool of the latest call, if that gave a result."""
        self.skills: tuple[str, ...] = ()
        self.specs: dict[str, ToolSpec] = {}
        self.succeeded: set[str] = set()
        """The tools that have given a result."""
        self.gate = CallGate(ctx, step)
        self._hooks = hooks
        self._indexes = count()

    async def prepare(self, names: Iterable[str]) -> None:
        """Describe the step's tools. A step must not go on without a tool that its prompt counts on."""
        for name in names:
            try:
                async with asyncio.timeout(self.ctx.limits.tool_timeout):
                    self.specs[name] = await self.ctx.tools.describe(name)
            except TimeoutError as error:
                raise ToolError(f"tool {name} cannot be used: it did not load within tool_timeout") from error
            except Exception as error:
                reason = self.ctx.secrets.redact_diagnostic(describe(error))
                raise ToolError(f"tool {name} cannot be used: {reason}") from error

    async def run(
        self, call: ToolCall, refusal: str | None = None, decided: HeldCall | None = None
    ) -> Message:
        """Run the call, or say why not. Either way the model gets an answer."""
        async with self.ctx.ruled_call if self.gate.declared(call.name).rules else nullcontext():
            self.ctx.emit(ev.ToolRequested(step=self.step, call=call))
            return await self._run(ToolInvocation(self, next(self._indexes), call, decided), refusal)

    async def _run(self, invocation: ToolInvocation, refusal: str | None) -> Message:
        call = invocation.call
        try:
            if refusal:
                raise CallRefusedError("refused", refusal)
            result = await self._result(invocation)
            self._finish(invocation, invocation.status, result)
        except CallRefusedError as refused:
            self._finish(invocation, refused.status, str(refused))
        except asyncio.CancelledError:
            self._finish(invocation, "cancelled", UNKNOWN_EFFECT if invocation.started else NOT_RUN)
            raise
        except ToolError as error:
            self._fail(invocation, error)
        except Exception as error:
            if not invocation.started:
                self._finish(invocation, "error", NOT_RUN, describe(error))
                raise
            # An unplanned exception may quote a password or someone else's data.
            self._fail(invocation, ToolError("the tool failed unexpectedly."), describe(error))
        for hooks in self._hooks:
            await hooks.after_tool(invocation)
        told = self._within_limit(invocation)
        failed = invocation.status not in ("ok", "waiting")
        self.last_success = invocation.call.name if invocation.status == "ok" else None
        if invocation.status == "ok":
            self.succeeded.add(invocation.call.name)
            self.ctx.tracker.tool_succeeded(self.step, invocation.call, told, self.ctx.place)
        return Message(role="tool", content=told, tool_call_id=call.id, is_error=failed)

    def check(self, call: ToolCall) -> dict[str, Any]:
        """The call's arguments. Raises CallRefusedError unless the step has the tool and they fit its schema."""
        if call.name not in self.specs:
            offered = ", ".join(self.specs) or "none"
            raise CallRefusedError(
                "refused", f"{call.name} is not a tool of this step. Its tools are: {offered}."
            )
        try:
            arguments = json.loads(
                call.arguments.strip() or "{}", parse_float=_finite, parse_constant=_finite
            )
        except (ValueError, RecursionError) as error:
            raise CallRefusedError("invalid", f"the arguments are not valid JSON ({error}).") from None
        if not isinstance(arguments, dict):
            raise CallRefusedError("invalid", "the arguments must be a JSON object.")
        problem = violation(arguments, self.specs[call.name].parameters)
        if problem:
            raise CallRefusedError("invalid", f"the arguments do not fit the tool's schema: {problem}")
        return arguments

    def _with_defaults(self, call: ToolCall) -> ToolCall:
        """A null for an optional argument that takes none is left out, so that the tool uses its default."""
        if "null" not in call.arguments or call.name not in self.specs:
            return call
        given = call.parsed_arguments
        arguments = without_null_options(given, self.specs[call.name].parameters)
        return call if arguments is given else call.changed(arguments=as_text(arguments))

    async def _result(self, invocation: ToolInvocation) -> str:
        ctx = self.ctx
        for hooks in self._hooks:
            await hooks.before_tool(invocation)
        call = invocation.call = self._with_defaults(invocation.call)
        arguments = self.check(call)  # Edited arguments meet every check that the model's own would have.
        if invocation.result is not None:
            invocation.source = "fixture"
            return invocation.result
        toolset = ctx.tools.for_call(call.name, arguments, self.step)
        tool_context = ctx.tool_context(
            self.context, call_id=call.id, step=self.step, message=self.message, skills=self.skills
        )
        spec = self.specs[call.name]
        reason = (toolset or Toolset()).approval_reason(spec)
        command = toolset.command(call.name, arguments, tool_context) if toolset else ""
        request = None
        if command or reason is not None:
            request = ev.ApprovalRequested(step=self.step, call=call, reason=reason or "", command=command)
        invocation.source = toolset.source if toolset else "live"
        decided = invocation.decided
        # Arguments that were edited in the debugger are not those that a person agreed to.
        if decided and decided.call.identity != call.identity:
            decided = None
        try:
            await self.gate.admit(call, arguments, spec, request, decided)
        except AlreadyDecidedError as earlier:
            return self._take_outcome(invocation, earlier.outcome)
        if toolset is None:
            raise CallRefusedError("refused", "the recording holds no result for this call.")
        for hooks in self._hooks:
            await hooks.tool_starting(invocation)
        run = partial(self._call, invocation, toolset, arguments, tool_context)
        if invocation.result is not None:
            ctx.emit(ev.ToolStarted(step=self.step, call=call, source=invocation.source))
            return invocation.result
        return await (self._call_once(invocation, decided, run) if decided else run())

    async def _call(
        self,
        invocation: ToolInvocation,
        toolset: Toolset,
        arguments: dict[str, Any],
        tool_context: ToolContext,
    ) -> str:
        ctx, seconds = self.ctx, self.ctx.limits.tool_timeout
        ctx.emit(ev.ToolStarted(step=self.step, call=invocation.call, source=invocation.source))
        await ctx.conversation.store.commit()
        invocation.started = True
        try:
            async with asyncio.timeout(seconds) as deadline:
                return as_text(await toolset.call(invocation.call.name, arguments, tool_context))
        except TimeoutError:
            if not deadline.expired():
                raise
            raise _TimedOutError(f"no answer within tool_timeout ({seconds:g} s), effect unknown") from None

    async def _call_once(
        self, invocation: ToolInvocation, held: HeldCall, run: Callable[[], Awaitable[str]]
    ) -> str:
        """A held call may be decided on two branches, or by two processes. The store lets one of them run it."""
        failure: Exception | None = None

        async def outcome() -> CallOutcome:
            nonlocal failure
            try:
                return CallOutcome(True, self.ctx.secrets.redact(well_formed(await run())))
            except Exception as error:
                if not invocation.started or isinstance(error, _TimedOutError):
                    raise  # With no outcome stored, the queue shows that it did not finish.
                failure = error
                return CallOutcome(False, "Error: this call ran before, and failed.")

        ended = await self.ctx.conversation.store.run_once(held, outcome)
        if failure:
            raise failure
        return self._take_outcome(invocation, ended)

    def _take_outcome(self, invocation: ToolInvocation, outcome: CallOutcome) -> str:
        if not invocation.started:
            invocation.source = "recorded"
            self.ctx.emit(ev.ToolStarted(step=self.step, call=invocation.call, source="recorded"))
        invocation.status = "ok" if outcome.is_ok else "error"
        return outcome.result

    def _within_limit(self, invocation: ToolInvocation) -> str:
        """A cut result keeps the fields that it sets, as JSON, so that its recording sets them too."""
        result, limit = invocation.result or "", self.ctx.limits.tool_result_chars
        if len(result) <= limit:
            return result
        note = f"\n[cut at {limit:,} characters, the limit tool_result_chars]"
        kept = self.ctx.tracker.fields_set(invocation.call.name, result) if invocation.status == "ok" else {}
        if kept:
            room = limit - len(as_text(kept | {"_text": note}))
            while room >= 0:
                text = as_text(kept | {"_text": result[:room] + note})
                if len(text) <= limit:
                    return text
                room = room * 3 // 4  # Escapes made it longer.
            note += " The result is too large to set anything."
        return result[:limit] + note

    def _fail(self, invocation: ToolInvocation, error: ToolError, detail: str | None = None) -> None:
        reason = well_formed(self.ctx.secrets.redact_diagnostic(str(error)))
        invocation.error = reason[: self.ctx.limits.tool_result_chars]
        self._finish(invocation, "error", error.result, detail)

    def _finish(
        self, invocation: ToolInvocation, status: ev.ToolStatus, result: str, detail: str | None = None
    ) -> None:
        secrets = self.ctx.secrets
        redact = secrets.redact if status == "ok" else secrets.redact_diagnostic
        invocation.status, invocation.result = status, well_formed(redact(result))
        self.ctx.emit(
            ev.ToolFinished(
                step=self.step,
                call=invocation.call,
                status=status,
                result=self._within_limit(invocation),
                error=invocation.error,
                detail=detail and redact(detail),
                source=invocation.source,
                recorded=invocation.source == "recorded",
            )
        )
