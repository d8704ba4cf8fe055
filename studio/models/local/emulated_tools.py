"""Tool calling for an embedded model whose chat template has no place for tools.

A first completion sees the tools, and chooses the calls. The reply is a second one, which sees only their results.
Such models repeat a call when they are offered it again, so a step has one round of calls.
Loading a skill does not count, since its result is in the prompt: a second round can use the skill's tools.
"""

import json
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from studio.errors import ModelError
from studio.messages import Message, ToolCall, Usage
from studio.models.local.tool_formats import (
    NO_TOOL,
    action_list,
    action_schema,
    exchange,
    function_list,
    with_results,
)
from studio.models.protocol import Adjusted, Answer, Chunk, ModelRequest
from studio.models.stream_accumulator import new_call_id
from studio.planning.compose import LOAD_SKILL
from studio.text import one_line

Complete = Callable[[ModelRequest], AsyncGenerator[Chunk, None]]

_RECALLED = 3
_RECALLED_CHARS = 400
_LONGEST_ANSWER = 1024


class EmulatedToolCalling:
    """Answers one request, which may offer tools, through completions that offer none."""

    def __init__(self, complete: Complete, request: ModelRequest, *, is_tiny: bool) -> None:
        """A tiny model makes one call a step, and is not shown its earlier replies, which it would repeat."""
        self.complete, self.request, self.is_tiny = complete, request, is_tiny
        messages = request.messages
        last = max(index for index, message in enumerate(messages) if message.role == "user")
        self.prompt = "".join(message.content for message in messages[:last] if message.role == "system")
        self.message, self.later = messages[last], messages[last + 1 :]
        if any(tool.name == LOAD_SKILL for tool in request.tools) and self.later:
            self.later = _without_loads(self.later)
            tools = tuple(tool for tool in request.tools if tool.name != LOAD_SKILL)
            self.request = replace(request, tools=tools)
        earlier = [message for message in messages[:last] if message.role != "system"]
        spoken = [Message(role=m.role, content=m.content) for m in earlier if m.role != "tool" and m.content]
        self.history = [] if is_tiny else spoken
        recalled = (
            [m for m in spoken if m.role == "user"][-_RECALLED:] if is_tiny and not request.tools else []
        )
        if said := "".join(f"- {one_line(message.content, _RECALLED_CHARS)}\n" for message in recalled):
            self.prompt = f"Earlier, the user said:\n{said}\n{self.prompt}"
        self.left_out = len(earlier) - len(self.history) - len(recalled)

    async def stream(self) -> AsyncGenerator[Chunk, None]:
        spent = first = None
        if self.request.tools and not self.later:
            async with aclosing(self._choose()) as chunks:
                async for chunk in chunks:
                    if isinstance(chunk, Adjusted):
                        first = chunk.messages
                        yield chunk
            assert isinstance(chunk, Answer)
            if calls := self._calls(chunk):
                yield Answer(Message(role="assistant", tool_calls=calls), chunk.usage)
                return
            spent = chunk.usage
        async with aclosing(self._reply()) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, Adjusted):
                    chunk = replace(chunk, first_messages=first)
                elif isinstance(chunk, Answer):
                    chunk = replace(chunk, usage=Usage.total([spent, chunk.usage]))
                yield chunk

    def _uses_schema(self) -> bool:
        """Whether a schema constrains the choice. Left free, a small model calls a skill as if it were a function."""
        return self.is_tiny or [tool.name for tool in self.request.tools] == [LOAD_SKILL]

    def _choose(self) -> AsyncGenerator[Chunk, None]:
        tools = self.request.tools
        if not self._uses_schema():
            return self._complete(
                f"{self.prompt}\n\n{function_list(tools)}", [*self.history, self.message], None
            )
        no_tool = NO_TOOL
        while any(tool.name == no_tool.name for tool in tools):
            no_tool = no_tool.changed(name=f"just_{no_tool.name}")
        example = exchange("Hello, and thank you", json.dumps({"action": no_tool.name, "arguments": {}}))
        prompt = f"{self.prompt}\n\n{action_list([*tools, no_tool])}"
        return self._complete(prompt, [*example, self.message], action_schema([*tools, no_tool]))

    def _calls(self, answer: Answer) -> tuple[ToolCall, ...]:
        """The calls that the first completion chose. One that is repeated is made once."""
        calls = [(call.name, call.arguments) for call in answer.message.tool_calls]
        if self._uses_schema() and not calls:
            try:
                chosen = json.loads(answer.message.content, strict=False)
                calls = [(chosen["action"], json.dumps(chosen["arguments"], ensure_ascii=False))]
            except (ValueError, LookupError, TypeError):
                raise ModelError(
                    "the answer ended inside a tool call, so nothing ran; raise max_tokens"
                ) from None
        return tuple(
            ToolCall(id=new_call_id(), name=name, arguments=arguments)
            for name, arguments in dict.fromkeys(calls)
            if any(tool.name == name for tool in self.request.tools)
        )

    def _reply(self) -> AsyncGenerator[Chunk, None]:
        *example, message = with_results(self.message.content, self.later) if self.later else [self.message]
        schema = self.request.output
        return self._complete(self.prompt, [*([] if schema else example), *self.history, message], schema)

    async def _complete(
        self, prompt: str, messages: Sequence[Message], schema: dict[str, Any] | None
    ) -> AsyncGenerator[Chunk, None]:
        system = [Message(role="system", content=prompt)] if prompt else []
        request = replace(
            self.request,
            messages=(*system, *messages),
            tools=(),
            output=schema,
            max_tokens=self.request.max_tokens or _LONGEST_ANSWER,
        )
        async with aclosing(self.complete(request)) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, Adjusted):
                    chunk = replace(chunk, trimmed=chunk.trimmed + self.left_out)
                yield chunk


def _without_loads(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Without the calls that loaded a skill, and their results."""
    loads = {call.id for message in messages for call in message.tool_calls if call.name == LOAD_SKILL}
    loads -= {message.tool_call_id for message in messages if message.is_error}
    return tuple(
        message
        for message in messages
        if message.tool_call_id not in loads
        and not (message.tool_calls and loads.issuperset(call.id for call in message.tool_calls))
    )
