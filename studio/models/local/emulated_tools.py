"""Tool calling for an embedded model whose chat template has no place for tools.

A first completion, held to a JSON Schema, chooses one tool or none. The reply is a second, free one, so
it streams. Such models are small, and repeat a call when offered it again, so a step makes at most one.
"""

import json
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from studio.errors import ModelError
from studio.messages import Message, ToolCall, ToolSpec, Usage
from studio.models.completion import CompletionCall
from studio.models.local.few_shot import EchoFilter, exchange, with_results
from studio.models.protocol import Adjusted, Answer, Chunk, Delta, ModelRequest
from studio.models.providers import Endpoint
from studio.models.stream_accumulator import new_call_id
from studio.text import one_line

_NO_TOOL = "chat"
_RECALLED = 3
_RECALLED_CHARS = 400
_LONGEST_ANSWER = 1024


class EmulatedToolCalling:
    def __init__(
        self, endpoint: Endpoint, request: ModelRequest, timeout: float, redact: Callable[[str], str]
    ) -> None:
        self.endpoint, self.request, self.timeout, self.redact = endpoint, request, timeout, redact
        self.began = time.monotonic()
        messages = request.messages
        last = max(index for index, message in enumerate(messages) if message.role == "user")
        self.prompt = "".join(message.content for message in messages[:last] if message.role == "system")
        self.history = [message for message in messages[:last] if message.role != "system"]
        self.message, self.since = messages[last], messages[last + 1 :]
        # Only the user's side, and never beside tools: shown a reply it repeats it, old task number and all.
        said = [message.content for message in self.history if message.role == "user"]
        self.recalled = [] if request.tools else said[-_RECALLED:]

    async def stream(self) -> AsyncGenerator[Chunk, None]:
        yield Adjusted(trimmed=len(self.history) - len(self.recalled))
        spent = Usage()
        if self.request.tools and not self.since:
            choice = await self._choose()
            if choice.message.tool_calls:
                yield choice
                return
            spent = choice.usage or spent
        echoes, shown = EchoFilter("".join(message.content for message in self.request.messages)), ""
        async with aclosing(self._reply()) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, Delta) and (
                    text := chunk.text if chunk.thinking else echoes.feed(chunk.text)
                ):
                    shown += "" if chunk.thinking else text
                    yield replace(chunk, text=text)
                elif isinstance(chunk, Answer):
                    if rest := echoes.flush():
                        yield Delta(rest)
                    message = Message(role="assistant", content=shown + rest)
                    yield replace(chunk, message=message, usage=_sum(spent, chunk.usage or Usage()))

    async def _choose(self) -> Answer:
        tools = self.request.tools
        listing = "\n".join(
            f"- {tool.name}({', '.join(tool.parameters.get('properties', ()))}): {tool.description}"
            for tool in tools
        )
        prompt = (
            f"{self.prompt}\n\nActions:\n{listing}\n- {_NO_TOOL}(): Answer a greeting or thanks.\n\n"
            "Choose the action for the message, as JSON."
        )
        example = exchange("Hello, and thank you", json.dumps({"action": _NO_TOOL}))
        *_, answer = [
            chunk async for chunk in self._complete(prompt, [*example, self.message], _choices(tools))
        ]
        assert isinstance(answer, Answer)
        try:
            chosen = json.loads(answer.message.content, strict=False)
        except ValueError:
            raise ModelError(
                "the answer ended inside a tool call, so nothing ran; raise max_tokens"
            ) from None
        match chosen:
            case {"action": str(name), "arguments": arguments}:
                call = ToolCall(
                    id=new_call_id(), name=name, arguments=json.dumps(arguments, ensure_ascii=False)
                )
                return Answer(Message(role="assistant", tool_calls=(call,)), answer.usage)
        return answer

    def _reply(self) -> AsyncGenerator[Chunk, None]:
        prompt = self.prompt
        if recalled := "".join(f"- {one_line(text, _RECALLED_CHARS)}\n" for text in self.recalled):
            prompt = f"Earlier, the user said:\n{recalled}\n{prompt}"
        messages = with_results(prompt, self.message.content, self.since) if self.since else [self.message]
        schema = self.request.output
        return self._complete(prompt, messages[-1:] if schema else messages, schema)

    def _complete(
        self, prompt: str, messages: list[Message], schema: dict[str, Any] | None
    ) -> AsyncGenerator[Chunk, None]:
        system = [Message(role="system", content=prompt)] if prompt else []
        request = replace(
            self.request,
            messages=(*system, *messages),
            tools=(),
            output=schema,
            max_tokens=self.request.max_tokens or _LONGEST_ANSWER,
        )
        return CompletionCall(self.endpoint, request, self.timeout, self.redact, self.began).stream()


def _choices(tools: Sequence[ToolSpec]) -> dict[str, Any]:
    def only(**properties: object) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": properties,
            "required": [*properties],
            "additionalProperties": False,
        }

    calls = [
        only(action={"const": tool.name}, arguments={"type": "object"} | tool.parameters) for tool in tools
    ]
    definitions = {
        name: schema for tool in tools for name, schema in tool.parameters.get("$defs", {}).items()
    }
    return {"anyOf": [*calls, only(action={"const": _NO_TOOL})], "$defs": definitions}


def _sum(first: Usage, second: Usage) -> Usage:
    return Usage(
        input_tokens=first.input_tokens + second.input_tokens,
        output_tokens=first.output_tokens + second.output_tokens,
    )
