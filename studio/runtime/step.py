"""One step: stream the model, run its tool calls, and repeat until it answers."""

from collections.abc import Callable
from contextlib import suppress

from studio import events as ev
from studio.debug.edits import PlanEdits, check_llm, edited_output, structured
from studio.debug.pause import EditableField
from studio.errors import InputError, StudioError, describe
from studio.library.schema import split_chain
from studio.messages import Message
from studio.models.protocol import ModelRequest
from studio.planning.plan import Plan
from studio.runtime.attempts import ModelCaller
from studio.runtime.executor import ToolExecutor
from studio.runtime.turn_context import TurnContext


class Step:
    def __init__(self, ctx: TurnContext, name: str, compose: Callable[[], tuple[Plan, str]]) -> None:
        """`compose` gives the plan and the user message. It raises StudioError if there can be none."""
        self.ctx, self.name, self._compose = ctx, name, compose
        self._edits = PlanEdits()
        self.recompose()
        self.executor = ToolExecutor(ctx, name, self.plan)
        self.caller = ModelCaller(ctx)
        self.exchange: list[Message] = []
        self.answers = 0
        self.tool_rounds = 0

    def recompose(self) -> None:
        """Take in an edit of an earlier step's output. Only for a step that has not started."""
        plan, self.input = self._compose()
        self.plan = self._edits.applied(plan, self.ctx.library.config)

    async def look_ahead(self) -> None:
        """Describe the tools now, so that `request` is whole. A fault is met again when the step runs."""
        with suppress(StudioError):
            await self.executor.prepare()

    async def run(self, depth: int) -> None:
        """Ends with a StepFinished, whatever happens."""
        finished = ev.StepFinished(step=self.name, status="cancelled")
        try:
            try:
                finished = ev.StepFinished(step=self.name, status="ok", output=await self._output(depth))
            except Exception as error:
                finished = await self._failed(describe(error))
        finally:
            self.ctx.emit(finished)

    def opening(self, depth: int) -> ev.StepStarted:
        tools = tuple(self.executor.specs.values())
        return ev.StepStarted(step=self.name, plan=self.plan, input=self.input, depth=depth, tools=tools)

    async def _output(self, depth: int) -> str:
        try:
            await self.executor.prepare()
        finally:
            self.ctx.emit(self.opening(depth))
        if (schema := self.plan.output) is None:
            # What the model says beside its tool calls is part of its answer.
            return "\n\n".join(filter(None, await self._converse()))
        answer = (await self._converse())[-1]
        try:
            return structured(answer, schema)
        except ValueError as problem:
            self.ctx.emit(ev.Notice(step=self.name, text=f"asking for one repair of the output: {problem}"))
            content = f"That answer does not meet the schema: {problem}. Answer again, with JSON only."
            self.exchange.append(Message(role="user", content=content))
        answer = (await self._converse())[-1]
        try:
            return structured(answer, schema)
        except ValueError as problem:
            raise StudioError(
                f"the output does not meet its schema, even after one repair: {problem}"
            ) from None

    async def _failed(self, error: str) -> ev.StepFinished:
        """An output supplied while paused here stands in for the one that the step could not give."""
        supplied: list[str] = []

        def supply(text: str) -> str:
            supplied.append(edited_output(text, self.plan))
            return supplied[-1]

        spot = ev.PausePoint(point="failure", step=self.name, index=self.answers, failure=error)
        output = EditableField("output", self.name, lambda: supplied[-1] if supplied else "", supply)
        await self.ctx.offer(self.ctx.pause(spot, [output], self.request))
        if supplied:
            return ev.StepFinished(step=self.name, status="ok", output=supplied[-1])
        return ev.StepFinished(step=self.name, status="failed", error=error)

    async def _converse(self) -> list[str]:
        texts = []
        while True:
            if self.ctx.watchers:
                spot = ev.PausePoint(point="model", step=self.name, index=self.answers)
                await self.ctx.offer(self.ctx.pause(spot, self.values(), self.request))
            message = await self.caller.ask(self.request())
            self.answers += 1
            texts.append(message.content.strip())
            if texts[-1] or message.tool_calls:
                self.exchange.append(message)
            if not message.tool_calls:
                return texts
            await self._run_calls(message)

    async def _run_calls(self, message: Message) -> None:
        limit = self.ctx.limits.tool_rounds
        self.tool_rounds += 1
        refusal = f"the step has used its {limit} rounds of tool calls." if self.tool_rounds > limit else None
        for call in message.tool_calls:
            self.exchange.append(await self.executor.run(call, refusal))
        if refusal:
            raise StudioError(
                f"the model still called tools after {limit} rounds; raise tool_rounds if it needs more"
            )

    def request(self) -> ModelRequest:
        prompt = self.ctx.keys.redact(self.plan.prompt)
        system = [Message(role="system", content=prompt)] if prompt else []
        return ModelRequest(
            llm=self.plan.llm,
            messages=(*system, *self.ctx.history, Message(role="user", content=self.input), *self.exchange),
            tools=tuple(self.executor.specs.values()),
            temperature=self.plan.temperature,
            max_tokens=self.plan.max_tokens,
            output=self.plan.output,
            step=self.name,
            round=self.answers,
        )

    def values(self) -> list[EditableField]:
        """What may be edited before a model call."""
        return [
            EditableField("prompt", self.name, lambda: self.plan.prompt, self._set_prompt),
            EditableField("model", self.name, lambda: self.plan.llm, self._set_llm),
            EditableField("fail", self.name, str, lambda _: self.ctx.injected_failures.update([self.name])),
        ]

    def _set_prompt(self, text: str) -> Plan | None:
        self._edits.prompt = text
        return self._replan()

    def _set_llm(self, text: str) -> Plan | None:
        if not split_chain(text):
            raise InputError("name a model or an alias")
        check_llm(text, self.ctx.library.config)
        self._edits.llm = text.strip()
        return self._replan()

    def _replan(self) -> Plan | None:
        self.plan = self._edits.applied(self.plan, self.ctx.library.config)
        return self.plan if self.ctx.trace.steps[self.name].started else None
