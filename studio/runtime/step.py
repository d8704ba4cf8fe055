"""One step of a chain: call the model, run its tool calls, and repeat until it answers."""

import json
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any

from studio import events as ev
from studio.conversation_state import HeldCall
from studio.errors import StudioError, describe
from studio.library.json_data.fields import typed
from studio.messages import Message, ToolCall, ToolSpec
from studio.models.client import parse_output, repair_request
from studio.models.protocol import ModelRequest
from studio.planning.compose import offered_tools
from studio.planning.plan import Plan
from studio.runtime.executor import ToolExecutor, ToolHooks
from studio.runtime.held_calls import WAITS_FOR_STAFF
from studio.runtime.turn_context import TurnContext
from studio.text import well_formed


class StepHooks(ToolHooks):
    """The part of `Hooks` that sees a running step."""

    async def before_model(self, step: "Step") -> None:
        pass

    async def on_failure(self, step: "Step", error: str) -> str | None:
        """An output for a step that has failed, or None to let it fail."""
        return None


class Step:
    """A plan and its user message, run to an output. Hooks may replace `plan`, and `output` once there is one."""

    def __init__(
        self,
        ctx: TurnContext,
        name: str,
        plan: Plan,
        input: str,
        context: Mapping[str, Any],
        depth: int,
        hooks: Sequence[StepHooks],
    ) -> None:
        self.ctx, self.name, self.plan, self.input, self.depth = ctx, name, plan, input, depth
        self._hooks = hooks
        self.executor = ToolExecutor(ctx, name, context, hooks)
        self.gives_reply = True
        self.after_call: Callable[[str | None], Awaitable[Plan | None]] | None = None
        """Is told the tool of each call that succeeds, and gives a new plan if the call has changed the step's."""
        self.opening: tuple[Message, ...] = ()
        """Its answers and results from the turn in which it had to wait."""
        self.written = ""
        """The part of the output that the model wrote."""
        self.composed = plan
        """The plan before any hook changed it."""
        self.answers = 0
        self.output: str | None = None
        """None unless it has finished well."""
        self._client = ctx.model_client()
        self._messages: list[Message] = []
        """The model's answers and the tools' results so far."""
        self._repair: Message | None = None
        self._tool_rounds = 0

    async def run(self) -> None:
        """Ends with a StepFinished, whatever happens."""
        finished = ev.StepFinished(step=self.name, status="cancelled")
        try:
            output: str | None = None
            try:
                output = await self._output()
            except Exception as error:
                for hooks in self._hooks:
                    output = await hooks.on_failure(self, describe(error)) if output is None else output
                finished = ev.StepFinished(step=self.name, status="failed", error=describe(error))
            if output is not None:
                self.output = well_formed(self.ctx.secrets.redact(output))
                finished = ev.StepFinished(step=self.name, status="ok", output=self.output)
        finally:
            self.after_call = None
            self.ctx.emit(finished)

    async def describe_tools(self) -> None:
        self.executor.specs, self.executor.skills = {}, self.plan.skills
        await self.executor.prepare(offered_tools(self.plan))

    @property
    def tools(self) -> tuple[ToolSpec, ...]:
        return tuple(self.executor.specs.values())

    def started_event(self) -> ev.StepStarted:
        return ev.StepStarted(
            step=self.name,
            plan=self.plan,
            input=self.input,
            opening=self.opening,
            depth=self.depth,
            tools=self.tools,
        )

    @property
    def is_waiting(self) -> bool:
        """Whether it has a call that waits for a person. Its output is then only for the user."""
        return bool(self.executor.gate.held)

    @property
    def messages(self) -> tuple[Message, ...]:
        return tuple(self._messages)

    def sources(self) -> Iterator[str]:
        """The text that its model was sent, without what that model wrote in this step."""
        request = self.request()
        sent = request.messages[: len(request.messages) - len(self._messages)]
        yield from (message.content for message in sent)
        yield from (message.content for message in self._messages if message.role == "tool")
        yield from (tool.model_dump_json() for tool in request.tools)

    @property
    def value(self) -> Any:
        """The output as a condition sees it: parsed if the step has an `output` schema, and otherwise text."""
        schema = self.plan.output
        return self.output if schema is None else typed(json.loads(str(self.output)), schema)

    def request(self) -> ModelRequest:
        """What the next model call sends."""
        prompt = self.ctx.secrets.redact(self.plan.prompt)
        system = [Message(role="system", content=prompt)] if prompt else []
        has_spoken = any(
            message.role == "assistant" and message.content.strip() for message in self._messages
        )
        asked = Message(role="user", content=self.input, attachments=self.ctx.attachments)
        messages = (*system, *self.ctx.history, asked, *self._messages)
        has_acted = self._tool_rounds > 0 and not self.gives_reply
        return ModelRequest.of(
            self.plan,
            messages,
            self.tools,
            output=self.plan.output,
            step=self.name,
            round=self.answers,
            may_be_empty=has_spoken or has_acted,
        )

    async def _output(self) -> str:
        self._messages += self.opening
        try:
            await self.describe_tools()
        finally:
            self.ctx.emit(self.started_event())
        while True:
            texts = await self._converse()
            own_words = self._own_words()
            if own_words is not None:
                return "\n\n".join(filter(None, [own_words, "" if self.is_waiting else self.plan.closing]))
            if self.plan.offers_skills and not self.plan.skills:
                self.ctx.refuse_unmatched()
            if self.plan.output is None:
                # What the model says beside its tool calls is part of its answer.
                self.written = "\n\n".join(filter(None, texts))
                return "\n\n".join(filter(None, [self.written, self.plan.closing]))
            try:
                self.written = json.dumps(parse_output(texts[-1], self.plan.output), ensure_ascii=False)
                return self.written
            except ValueError as problem:
                self._ask_for_repair(problem)

    def _ask_for_repair(self, problem: ValueError) -> None:
        if self._repair:
            raise StudioError(
                f"the output does not meet its schema, even after one repair: {problem}"
            ) from None
        self.ctx.emit(ev.Notice(step=self.name, text=f"asking for one repair of the output: {problem}"))
        self._repair = repair_request(problem)
        self._messages.append(self._repair)

    def _own_words(self) -> str | None:
        """The output, if the engine and not the model now gives it."""
        held, decision = self.executor.gate.held, self.ctx.decision
        questions = dict.fromkeys(call.question for call in held if call.waits_for == "user")
        if questions:
            return "\n\n".join(questions)
        if held and not (self.gives_reply and self.plan.output is None):
            return WAITS_FOR_STAFF
        if decision and decision.ends(self.name):
            return ""
        return self.plan.say

    async def _converse(self) -> list[str]:
        texts: list[str] = []
        while True:
            await self._run_decided()
            if self._own_words() is not None:
                return texts
            for hooks in self._hooks:
                await hooks.before_model(self)
            request = self.request()
            planned = [message for message in request.messages if message is not self._repair]
            message = await self._client.complete(request, planned)
            self.answers += 1
            texts.append(message.content.strip())
            if texts[-1] or message.tool_calls:
                self._messages.append(message)
            if not message.tool_calls:
                return texts
            await self._run_calls(message)

    async def _run_decided(self) -> None:
        """Make the held calls that a person has decided, with the arguments that were stored."""
        decision = self.ctx.decision
        taken = decision.take(self.name) if decision else []
        if not (decision and taken):
            return
        calls = tuple(held.call for held in taken)
        self.ctx.emit(ev.CallsDecided(step=self.name, calls=calls))
        self._messages.append(Message(role="assistant", tool_calls=calls))
        self._tool_rounds += 1
        for held in taken:
            await self._run_call(held.call, decision.refusal, held)

    async def _run_call(self, call: ToolCall, refusal: str | None, decided: HeldCall | None = None) -> None:
        self._messages.append(await self.executor.run(call, refusal, decided))
        plan = await self.after_call(self.executor.last_success) if self.after_call else None
        if plan:
            await self._adopt(plan)

    async def _adopt(self, plan: Plan) -> None:
        """Go on with a new plan, keeping what hooks changed in the old one."""
        old, self.composed = self.composed, plan
        edits = {key: value for key, value in self.plan if value != getattr(old, key)}
        if "fragments" in edits:
            edits["fragments"] += tuple(part for part in plan.fragments if part not in old.fragments)
        self.plan = plan.changed(**edits)
        try:
            await self.describe_tools()
        finally:
            self.ctx.emit(ev.StepReplanned(step=self.name, plan=self.plan, tools=self.tools))

    async def _run_calls(self, message: Message) -> None:
        limit = self.ctx.limits.tool_rounds
        self._tool_rounds += 1
        refusal = (
            f"the step has used its {limit} rounds of tool calls." if self._tool_rounds > limit else None
        )
        for call in message.tool_calls:
            await self._run_call(call, refusal)
        if refusal:
            raise StudioError(
                f"the model still called tools after {limit} rounds; raise tool_rounds if it needs more"
            )
