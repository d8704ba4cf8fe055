"""Messages and tools as one provider will accept them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from studio.messages import Message, ToolCall, ToolSpec
from studio.models.attachments import content_parts
from studio.models.claude import PREFIX
from studio.text import json_object

_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_NAME = 64
_LONGEST_ID = 40  # OpenAI's limit.


class OpenAIFormat:
    """Writes one request's messages and tools, with names and ids that every provider allows."""

    def __init__(self, provider: str, tools: Sequence[ToolSpec]) -> None:
        self.provider, self.specs = provider, tools
        self._names = {
            tool.name: tool.name for tool in tools if _safe(tool.name, _LONGEST_NAME, set()) == tool.name
        }
        self._ids: dict[str, str] = {}
        self._used_ids: set[str] = set()

    def offered(self) -> dict[str, ToolSpec]:
        """The tools by the names that the model is given."""
        return {self._name(spec.name): spec for spec in self.specs}

    def tools(self) -> list[dict[str, Any]]:
        return [
            {
                "type": "function",
                "function": {
                    "name": name,
                    "description": spec.description,
                    "parameters": {"type": "object", "properties": {}} | spec.parameters,
                },
            }
            for name, spec in self.offered().items()
        ]

    def messages(self, messages: Iterable[Message]) -> list[dict[str, Any]]:
        return [self._message(message) for message in messages]

    def _message(self, message: Message) -> dict[str, Any]:
        fields: dict[str, Any] = {"role": message.role, "content": message.content}
        native = dict(message.native) if message.provider == self.provider else {}
        signatures = native.pop("calls", {})
        native.pop(PREFIX, None)
        if message.attachments:
            fields["content"] = content_parts(message)
        if message.tool_call_id is not None:
            fields["tool_call_id"] = self._ids.get(message.tool_call_id, message.tool_call_id)
        if message.tool_calls:
            fields["content"] = message.content if message.content.strip() else None
            fields["tool_calls"] = [
                self._call(call) | signatures.get(call.id, {}) for call in message.tool_calls
            ]
        return fields | native

    def _call(self, call: ToolCall) -> dict[str, Any]:
        """Some servers number their calls from zero in every answer, and others refuse an id twice."""
        id = self._ids[call.id] = _safe(call.id, _LONGEST_ID, self._used_ids)
        self._used_ids.add(id)
        function = {"name": self._name(call.name), "arguments": well_formed_arguments(call)}
        return {"id": id, "type": "function", "function": function}

    def _name(self, name: str) -> str:
        if name not in self._names:
            self._names[name] = _safe(name, _LONGEST_NAME, set(self._names.values()))
        return self._names[name]


def _safe(text: str, longest: int, taken: set[str]) -> str:
    name = stem = _UNSAFE.sub("_", text)[:longest] or "unnamed"
    number = len(taken)
    while name in taken:
        number += 1
        name = f"{stem[: longest - 8]}_{number}"
    return name


def well_formed_arguments(call: ToolCall) -> str:
    """A provider refuses a history with malformed arguments. The call's result says what was wrong."""
    return "{}" if json_object(call.arguments) is None else call.arguments


def calls_as_text(messages: Iterable[Message]) -> Iterator[Message]:
    """The conversation for a model that cannot be sent tool calls."""
    for message in messages:
        if message.tool_calls:
            calls = [
                f"(Called {call.name} with {well_formed_arguments(call)})" for call in message.tool_calls
            ]
            yield Message(role="assistant", content="\n".join([message.content, *calls]).strip())
        elif message.role == "tool":
            yield Message(role="user", content=f"(The tool answered: {message.content})")
        else:
            yield message


def with_alternating_roles(messages: Iterable[Message]) -> Iterator[Message]:
    """A turn that failed or was cancelled has no reply, and some models refuse a history without one."""
    last_role = "system"
    for message in messages:
        if message.role == "user" and last_role in ("user", "tool"):
            yield Message(role="assistant", content="(No reply was given.)")
        last_role = message.role
        yield message
