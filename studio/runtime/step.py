"""One step: stream the model, run its tool calls, and repeat until it answers."""

import asyncio
import json

from studio import events as ev
from studio.errors import StudioError, describe
from studio.library.json_schemas import read_json, violation
from studio.messages import Message
from studio.models.base import ModelRequest
from studio.planning.plan import Plan
from studio.runtime.attempts import ModelCaller
from studio.runtime.executor import Executor
from studio.runtime.scope import Scope


class Step:
    def __init__(self, scope: Scope, name: str, plan: Plan, input: str, depth: int) -> None:
        self.scope, self.name, self.plan, self.input, self.depth = scope, name, plan, input, depth
        self.executor = Executor(scope, name, plan)
        self.caller = ModelCaller(scope)
        system = [Message(role="system", content=scope.keys.redact(plan.prompt))] if plan.prompt else []
        self.messages = [*system, *scope.history, Message(role="user", content=input)]
        self.answers = 0
        self.tool_rounds = 0

    async def run(self) -> None:
        """Ends with a StepFinished, whatever happens."""
        try:
            try:
                await self.executor.prepare()
            finally:
                tools = tuple(self.executor.specs.values())
                self.scope.emit(
                    ev.StepStarted(
                        step=self.name, plan=self.plan, input=self.input, depth=self.depth, tools=tools
                    )
                )
            output = await (self._free_output() if self.plan.output is None else self._structured_output())
        except asyncio.CancelledError:
            self.scope.emit(ev.StepFinished(step=self.name, status="cancelled"))
            raise
        except Exception as error:
            self.scope.emit(ev.StepFinished(step=self.name, status="failed", error=describe(error)))
        else:
            self.scope.emit(ev.StepFinished(step=self.name, status="ok", output=output))

    async def _free_output(self) -> str:
        """What the model says beside its tool calls is part of its answer."""
        return "\n\n".join(filter(None, await self._converse()))

    async def _structured_output(self) -> str:
        for is_repair in (False, True):
            try:
                value = read_json((await self._converse())[-1])
                problem = violation(value, self.plan.output or {})
            except ValueError as error:
                problem = f"it is not JSON ({error})"
            if problem is None:
                return json.dumps(value, ensure_ascii=False)
            if not is_repair:
                self.scope.emit(
                    ev.Notice(step=self.name, text=f"asking for one repair of the output: {problem}")
                )
                content = f"That answer does not meet the schema: {problem}. Answer again, with JSON only."
                self.messages.append(Message(role="user", content=content))
        raise StudioError(f"the output does not meet its schema, even after one repair: {problem}")

    async def _converse(self) -> list[str]:
        texts = []
        while True:
            message = await self.caller.ask(self._request())
            self.answers += 1
            texts.append(message.content.strip())
            if texts[-1] or message.tool_calls:
                self.messages.append(message)
            if not message.tool_calls:
                return texts
            await self._run_calls(message)

    async def _run_calls(self, message: Message) -> None:
        limit = self.scope.limits.tool_rounds
        self.tool_rounds += 1
        refusal = f"the step has used its {limit} rounds of tool calls." if self.tool_rounds > limit else None
        for call in message.tool_calls:
            self.messages.append(await self.executor.run(call, refusal))
        if refusal:
            raise StudioError(
                f"the model still called tools after {limit} rounds; raise tool_rounds if it needs more"
            )

    def _request(self) -> ModelRequest:
        return ModelRequest(
            llm=self.plan.llm,
            messages=tuple(self.messages),
            tools=tuple(self.executor.specs.values()),
            temperature=self.plan.temperature,
            max_tokens=self.plan.max_tokens,
            output=self.plan.output,
            step=self.name,
            round=self.answers,
        )
