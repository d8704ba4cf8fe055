"""Tool calling for an embedded model whose chat template has no place for tools.

A first completion, held to a JSON Schema, chooses one tool or none. The reply is a second, free one, so
it streams. Such models are small, and follow an example far better than an instruction: hence the
made-up exchanges below. They also repeat a call when offered it again, so a step makes at most one.
"""

import json
import time
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from studio.errors import ModelError
from studio.messages import Message, ToolCall, ToolSpec, Usage
from studio.models.assembly import new_call_id
from studio.models.base import Adjusted, Answer, Chunk, ModelRequest
from studio.models.completion import Completion
from studio.models.providers import Endpoint
from studio.models.trimming import tokens_in, trim

_NO_TOOL = "chat"
_HISTORY_TOKENS = 600
"""More than this distracts a small model, and on a CPU is read again whenever the skill changes."""
_LONGEST_ANSWER = 1024

_CHOICE_EXAMPLE = ("Hello", json.dumps({"action": _NO_TOOL}))
_RESULT_EXAMPLE = (
    "I need a taxi, and what day comes after Monday?\n\n"
    "[order_taxi returned: taxi number: 57; pickup: in ten minutes]",
    "I have ordered a taxi. Your taxi number is 57, and pickup is in ten minutes.\n\n"
    "The day after Monday is Tuesday.",
)
_FAILURE_EXAMPLE = (
    "Please order a taxi\n\n[order_taxi returned: Not run: the line is busy.]",
    "Sorry, I could not order a taxi, because the line is busy.",
)


class Constrained:
    def __init__(
        self, endpoint: Endpoint, request: ModelRequest, timeout: float, redact: Callable[[str], str]
    ) -> None:
        self.endpoint, self.request, self.timeout, self.redact = endpoint, request, timeout, redact
        self.began = time.monotonic()
        last = max(index for index, one in enumerate(request.messages) if one.role == "user")
        self.prompt = "".join(one.content for one in request.messages[:1] if one.role == "system")
        self.message, self.since = request.messages[last].content, request.messages[last + 1 :]
        current = tokens_in(request.messages[last:]) + tokens_in(request.messages[: bool(self.prompt)])
        kept = trim(request.messages, current + _HISTORY_TOKENS)
        self.trimmed = len(request.messages) - len(kept)
        earlier = kept[: len(kept) - len(self.since) - 1]
        self.history = [
            Message(role=one.role, content=one.content)
            for one in earlier
            if one.role in ("user", "assistant") and one.content
        ]

    async def stream(self) -> AsyncGenerator[Chunk, None]:
        yield Adjusted(trimmed=self.trimmed)
        spent = Usage()
        if self.request.tools and not self.since:
            choice = await self._choose()
            if choice.message.tool_calls:
                yield choice
                return
            spent = choice.usage or spent
        async with aclosing(self._reply()) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, Answer):
                    yield replace(chunk, usage=_sum(spent, chunk.usage or Usage()))
                elif not isinstance(chunk, Adjusted):
                    yield chunk

    async def _choose(self) -> Answer:
        tools = self.request.tools
        listing = "\n".join(
            f"- {one.name}({', '.join(one.parameters.get('properties', ()))}): {one.description}"
            for one in tools
        )
        prompt = (
            f"{self.prompt}\n\nActions:\n{listing}\n- {_NO_TOOL}(): Answer a greeting or thanks.\n\n"
            "Choose the action for the message, as JSON."
        )
        chunks = self._complete(prompt, _CHOICE_EXAMPLE, self.message, _choices(tools))
        answer = [chunk async for chunk in chunks][-1]
        assert isinstance(answer, Answer)
        try:
            chosen = json.loads(answer.message.content)
        except ValueError:
            raise ModelError(
                "the answer reached its token limit inside a tool call, so nothing ran"
            ) from None
        if "arguments" not in chosen:
            return answer
        call = ToolCall(
            id=new_call_id(),
            name=chosen["action"],
            arguments=json.dumps(chosen["arguments"], ensure_ascii=False),
        )
        return Answer(Message(role="assistant", tool_calls=(call,)), answer.usage)

    def _reply(self) -> AsyncGenerator[Chunk, None]:
        names = {call.id: call.name for one in self.since for call in one.tool_calls}
        results = [one for one in self.since if one.role == "tool"]
        notes = [f"[{names[one.tool_call_id or '']} returned: {_readable(one.content)}]" for one in results]
        has_failed = any(one.content.startswith(("Not run:", "Error:")) for one in results)
        example = (_FAILURE_EXAMPLE if has_failed else _RESULT_EXAMPLE) if results else None
        schema = self.request.output
        return self._complete(
            self.prompt, None if schema else example, "\n\n".join([self.message, *notes]), schema
        )

    def _complete(
        self, prompt: str, example: tuple[str, str] | None, message: str, schema: dict[str, Any] | None
    ) -> AsyncGenerator[Chunk, None]:
        messages = [Message(role="system", content=prompt)] if prompt else []
        messages += self.history
        if example:
            messages += [
                Message(role="user", content=example[0]),
                Message(role="assistant", content=example[1]),
            ]
        request = replace(
            self.request,
            messages=(*messages, Message(role="user", content=message)),
            tools=(),
            output=schema,
            max_tokens=self.request.max_tokens or _LONGEST_ANSWER,
        )
        return Completion(self.endpoint, request, self.timeout, self.redact, self.began).stream()


def _choices(tools: Sequence[ToolSpec]) -> dict[str, Any]:
    def only(**properties: object) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": properties,
            "required": [*properties],
            "additionalProperties": False,
        }

    calls = [only(action={"const": one.name}, arguments={"type": "object"} | one.parameters) for one in tools]
    definitions = {name: schema for one in tools for name, schema in one.parameters.get("$defs", {}).items()}
    return {"anyOf": [*calls, only(action={"const": _NO_TOOL})], "$defs": definitions}


def _readable(result: str) -> str:
    """JSON as words, which a small model restates where it would copy the braces."""
    try:
        return "".join(_words(json.loads(result)))
    except (ValueError, RecursionError):
        return result


def _words(value: Any) -> Iterator[str]:
    if not isinstance(value, dict | list) or not value:
        yield value if isinstance(value, str) else json.dumps(value)
        return
    for index, (name, item) in enumerate(
        value.items() if isinstance(value, dict) else (("", one) for one in value)
    ):
        is_nested = isinstance(item, dict | list)
        yield "\n" if is_nested else "; " if index else ""
        yield f"{name.replace('_', ' ')}: " if name else ""
        yield from _words(item)


def _sum(first: Usage, second: Usage) -> Usage:
    return Usage(
        input_tokens=first.input_tokens + second.input_tokens,
        output_tokens=first.output_tokens + second.output_tokens,
    )
