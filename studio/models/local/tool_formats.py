"""How tools and their results are written for a model whose chat template has no place for them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from studio.messages import Message, ToolSpec

NO_TOOL = ToolSpec(
    name="chat", description="Answer a greeting, thanks, or a question that needs no other tool."
)
"""Offered beside the real tools, because a small model almost never chooses to call nothing."""

_MOST_CALLS = 4


class ToolFormat(Protocol):
    """The wording with which a model is asked to choose tools, and the shape of its answer."""

    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        """What is added to the system prompt."""

    def schema(self, tools: Sequence[ToolSpec]) -> dict[str, Any]:
        """The JSON Schema that the answer is held to."""

    def no_call(self) -> str:
        """The answer that chooses no tool."""


class FunctionList:
    """The format that SmolLM2-1.7B was trained on: schemas inside <tools>, answered by a list of calls."""

    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        listing = [tool.model_dump(include={"name", "description", "parameters"}) for tool in tools]
        return (
            f"You have access to the following tools:\n<tools>{json.dumps(listing, ensure_ascii=False)}</tools>\n\n"
            "Make one call for each thing that the message asks for, and no other call. Use this format:\n"
            '<tool_call>[{"name": "tool_name", "arguments": {"argument": "value"}}]</tool_call>'
        )

    def schema(self, tools: Sequence[ToolSpec]) -> dict[str, Any]:
        return {"type": "array", "items": _one_call(tools), "minItems": 1, "maxItems": _MOST_CALLS}

    def no_call(self) -> str:
        return json.dumps([{"name": NO_TOOL.name, "arguments": {}}])


class SingleChoice:
    """For a model too small to read schemas: a line for each tool, answered by one call."""

    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        lines = (
            f"- {tool.name}({', '.join(tool.parameters.get('properties', ()))}): {tool.description}\n"
            for tool in tools
        )
        return f"Actions:\n{''.join(lines)}\nChoose the action for the message, as JSON."

    def schema(self, tools: Sequence[ToolSpec]) -> dict[str, Any]:
        return _one_call(tools)

    def no_call(self) -> str:
        return json.dumps({"name": NO_TOOL.name, "arguments": {}})


def _one_call(tools: Sequence[ToolSpec]) -> dict[str, Any]:
    return {
        "anyOf": [
            {
                "type": "object",
                "properties": {
                    "name": {"const": tool.name},
                    "arguments": {"type": "object"} | tool.parameters,
                },
                "required": ["name", "arguments"],
                "additionalProperties": False,
            }
            for tool in tools
        ]
    }


def exchange(user: str, assistant: str) -> list[Message]:
    return [Message(role="user", content=user), Message(role="assistant", content=assistant)]


def with_results(message: str, later: Sequence[Message]) -> list[Message]:
    """An example, then the user's message followed by the results of the `later` calls.

    A small model follows an example where it ignores an instruction. The example claims no action, so a model
    that copies it cannot tell the user that something was done.
    """
    names = {call.id: call.name for item in later for call in item.tool_calls}
    results = [item for item in later if item.role == "tool"]
    failed = [item.content.startswith(("Not run:", "Error:")) for item in results]
    notes = "\n".join(
        f"[{names.get(item.tool_call_id or '')} {'failed' if is_error else 'returned'}: {_readable(item.content)}]"
        for item, is_error in zip(results, failed, strict=True)
    )
    note, reply = (
        ("failed: it is locked", "Sorry, I could not do that, because it is locked.")
        if any(failed)
        else ("returned: colour: red; weight: 4 kg", "The colour is red, and the weight is 4 kg.")
    )
    example = exchange(f"Can you check the box for me?\n\n[check_box {note}]", reply)
    return [*example, Message(role="user", content=f"{message}\n\n{notes}")]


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
    items = value.items() if isinstance(value, dict) else (("", child) for child in value)
    for index, (name, item) in enumerate(items):
        yield "\n" if isinstance(item, dict | list) else "; " if index else ""
        yield f"{name.replace('_', ' ')}: " if name else ""
        yield from _words(item)
