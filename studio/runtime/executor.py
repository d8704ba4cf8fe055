"""The one way that a tool runs: checked against the plan and its schema, approved, and bounded."""

import asyncio
import json
from dataclasses import dataclass
from typing import Any

from studio import events as ev
from studio.debug.pause import EditableField
from studio.errors import InputError, ToolError, describe
from studio.library.json_schemas import as_text, violation
from studio.messages import Message, ToolCall, ToolSpec
from studio.planning.compose import READ_RESOURCE
from studio.planning.plan import Plan
from studio.runtime.session_tools import SESSION_TOOLS, run_session_tool
from studio.runtime.turn_context import TurnContext
from studio.text import well_formed
from studio.trace import NOT_RUN, UNKNOWN_EFFECT, CallTrace


@dataclass(frozen=True)
class RecordedResult:
    """What the tool seam returns when it answers from a recording, with nothing run."""

    status: ev.ToolStatus
    text: str


class _Stopped(Exception):
    def __init__(self, status: ev.ToolStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class ToolExecutor:
    def __init__(self, ctx: TurnContext, step: str, plan: Plan) -> None:
        self.ctx, self.step, self.plan = ctx, step, plan
        self.specs: dict[str, ToolSpec] = {}

    async def prepare(self) -> None:
        """Describe the plan's tools. A step must not go on without a tool that its prompt counts on."""
        for name in (*self.plan.tools, *([READ_RESOURCE] if self.plan.resources else [])):
            try:
                async with asyncio.timeout(self.ctx.limits.tool_timeout):
                    self.specs[name] = await self._describe(name)
            except Exception as error:
                reason = (
                    "it did not load within tool_timeout"
                    if isinstance(error, TimeoutError)
                    else describe(error)
                )
                raise ToolError(f"tool {name} cannot be used: {reason}") from error

    async def _describe(self, name: str) -> ToolSpec:
        declared = self.ctx.library.config.tools.get(name)
        if name not in SESSION_TOOLS or (declared and declared.is_own):
            return await self.ctx.tools.describe(name)
        spec = SESSION_TOOLS[name]
        return (
            spec.model_copy(update={"approval": declared.approval})
            if declared and declared.approval
            else spec
        )

    async def run(self, call: ToolCall, refusal: str | None = None) -> Message:
        """Run the call, or say why not. Either way the model gets an answer."""
        ctx = self.ctx
        ctx.emit(ev.ToolRequested(step=self.step, call=call))
        traced = ctx.trace.steps[self.step].calls[-1]
        try:
            await self._settle(traced, refusal)
        except _Stopped as stopped:
            self._finish(traced.call, stopped.status, f"Not run: {stopped}")
        except asyncio.CancelledError:
            self._finish(traced.call, "cancelled", UNKNOWN_EFFECT if traced.ran else NOT_RUN)
            raise
        except Exception as error:
            self._finish(traced.call, "error", f"Error: {describe(error)}")
        if ctx.watchers:
            spot = self._spot("result", call, None if traced.status == "ok" else traced.result)
            await ctx.offer(ctx.pause(spot, [EditableField("result", self.step, lambda: traced.result, str)]))
        return Message(role="tool", content=traced.result, tool_call_id=call.id)

    async def _settle(self, traced: CallTrace, refusal: str | None) -> None:
        if refusal:
            raise _Stopped("refused", refusal)
        supplied = await self._pause_before(traced) if self.ctx.watchers else None
        call = traced.call  # Edited arguments meet every check that the model's own would have.
        arguments = self._check(call)
        if supplied is not None:
            return self._finish(call, "ok", supplied)
        await self._approve(call)
        self.ctx.emit(ev.ToolStarted(step=self.step, call=call))
        result = await self._invoke(call, arguments)
        if isinstance(result, RecordedResult):
            return self._finish(call, result.status, result.text, recorded=True)
        return self._finish(call, "ok", as_text(result))

    async def _pause_before(self, traced: CallTrace) -> str | None:
        """The result that was supplied in place of running the call, if one was."""
        supplied: list[str] = []

        def check_arguments(text: str) -> None:
            try:
                self._check(traced.call.model_copy(update={"arguments": text}))
            except _Stopped as stopped:
                raise InputError(str(stopped)) from None

        values = [
            EditableField("arguments", self.step, lambda: traced.call.arguments, check_arguments),
            EditableField("result", self.step, lambda: supplied[-1] if supplied else "", supplied.append),
        ]
        await self.ctx.offer(self.ctx.pause(self._spot("tool", traced.call), values))
        return supplied[-1] if supplied else None

    def _spot(self, point: ev.Point, call: ToolCall, failure: str | None = None) -> ev.PausePoint:
        index = len(self.ctx.trace.steps[self.step].calls) - 1
        return ev.PausePoint(point=point, step=self.step, index=index, tool=call.name, failure=failure)

    def _check(self, call: ToolCall) -> dict[str, Any]:
        if call.name not in self.specs:
            offered = ", ".join(self.specs) or "none"
            raise _Stopped("refused", f"{call.name} is not a tool of this step. Its tools are: {offered}.")
        try:
            arguments = json.loads(call.arguments.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise _Stopped("invalid", f"the arguments are not valid JSON ({error}).") from None
        if not isinstance(arguments, dict):
            raise _Stopped("invalid", "the arguments must be a JSON object.")
        if problem := violation(arguments, self.specs[call.name].parameters):
            raise _Stopped("invalid", f"the arguments do not fit the tool's schema: {problem}")
        return arguments

    async def _approve(self, call: ToolCall) -> None:
        conversation = self.ctx.conversation
        if self.specs[call.name].approval == "auto" or call.name in (
            *conversation.approved,
            *conversation.fixtures,
        ):
            return
        request = ev.ApprovalRequested(step=self.step, call=call)
        self.ctx.emit(request)
        approval = await self.ctx.supervisor.approve(request)
        if approval == "session":
            conversation.approved.add(call.name)
        elif approval != "once":
            raise _Stopped("refused", f"{call.name} needs approval, which was not given.")

    async def _invoke(self, call: ToolCall, arguments: dict[str, Any]) -> Any:
        ctx = self.ctx
        if call.name in ctx.conversation.fixtures:
            return ctx.conversation.fixtures[call.name]
        if call.name in SESSION_TOOLS and self.specs[call.name].source == "built-in":
            return run_session_tool(call.name, arguments, ctx, self.plan)
        try:
            async with asyncio.timeout(ctx.limits.tool_timeout) as deadline:
                return await ctx.tools.call(call.name, arguments, ctx.tool_context(self.step, call.id))
        except TimeoutError:
            if not deadline.expired():
                raise
            raise ToolError(
                f"no answer within tool_timeout ({ctx.limits.tool_timeout:g} s), effect unknown"
            ) from None

    def _finish(self, call: ToolCall, status: ev.ToolStatus, result: str, recorded: bool = False) -> None:
        limit, result = self.ctx.limits.tool_result_chars, self.ctx.keys.redact(result)
        if len(result) > limit:
            result = f"{result[:limit]}\n[cut at {limit:,} characters, the limit tool_result_chars]"
        result = well_formed(result)
        self.ctx.emit(
            ev.ToolFinished(step=self.step, call=call, status=status, result=result, recorded=recorded)
        )
