"""Tool calling for an embedded model whose chat template has no place for tools.

A first completion, held to a JSON Schema, chooses one tool or none. The reply is a second, free one, so
it streams. Such models are small, and follow an example far better than an instruction: hence the
made-up exchanges below. They also repeat a call when offered it again, so a step makes at most one.
"""

import json
import re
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
from studio.text import one_line

_NO_TOOL = "chat"
_RECALLED = 3
_RECALLED_CHARS = 400
_LONGEST_ANSWER = 1024

_TWO_PARTS = re.compile(r"[.!?]\s+\w|,\s+and\s")
_ORDERED = "[order_taxi returned: order number: A-57; pickup: in ten minutes]"
_CONFIRMED = "I have ordered a taxi. Your order number is A-57, and pickup is in ten minutes."
_CHOICE_EXAMPLE = ("Hello, and thank you", json.dumps({"action": _NO_TOOL}))
_REQUEST_EXAMPLE = (f"I need a taxi\n\n{_ORDERED}", _CONFIRMED)
_TWO_PART_EXAMPLE = (
    f"I need a taxi, and what day comes after Monday?\n\n{_ORDERED}",
    f"{_CONFIRMED}\n\nThe day after Monday is Tuesday.",
)
_QUESTION_EXAMPLE = ("What colour is the door?\n\n[look returned: door: red; roof: grey]", "The door is red.")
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
        self.message, self.since = request.messages[last].content, request.messages[last + 1 :]
        self.prompt = "".join(one.content for one in request.messages[:last] if one.role == "system")
        self.history = [one for one in request.messages[:last] if one.role != "system"]

    async def stream(self) -> AsyncGenerator[Chunk, None]:
        yield Adjusted(trimmed=len(self.history) - len(self._recalled()))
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
        schema = self.request.output
        example = _example_for(self.message, results) if results and not schema else None
        prompt = self.prompt
        if recalled := "".join(f"- {one_line(text, _RECALLED_CHARS)}\n" for text in self._recalled()):
            prompt = f"Earlier, the user said:\n{recalled}\n{prompt}"
        return self._complete(prompt, example, "\n\n".join([self.message, *notes]), schema)

    def _recalled(self) -> list[str]:
        """Only the user's side: shown its own replies, a small model repeats them, old task numbers and all."""
        return (
            []
            if self.request.tools
            else [one.content for one in self.history if one.role == "user"][-_RECALLED:]
        )

    def _complete(
        self, prompt: str, example: tuple[str, str] | None, message: str, schema: dict[str, Any] | None
    ) -> AsyncGenerator[Chunk, None]:
        messages = [Message(role="system", content=prompt)] if prompt else []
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


def _example_for(message: str, results: Sequence[Message]) -> tuple[str, str]:
    """The example that is shaped like the reply that is due."""
    if any(one.content.startswith(("Not run:", "Error:")) for one in results):
        return _FAILURE_EXAMPLE
    if "?" not in message:
        return _REQUEST_EXAMPLE
    return _TWO_PART_EXAMPLE if _TWO_PARTS.search(message) else _QUESTION_EXAMPLE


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
