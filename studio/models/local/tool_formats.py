"""How tools and their results are written for a model whose chat template has no place for them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from studio.messages import Message, ToolSpec

NO_TOOL = ToolSpec(
    name="chat", description="Answer a greeting, thanks, or a question that needs no other tool."
)
"""Offered to a tiny model beside the real tools, so that it has a way to call nothing."""


def function_list(tools: Sequence[ToolSpec]) -> str:
    """The format that SmolLM2-1.7B was trained on: schemas inside <tools>, answered by a list of calls."""
    listing = [
        {"type": "function", "function": tool.model_dump(include={"name", "description", "parameters"})}
        for tool in tools
    ]
    return (
        "You are an expert in composing functions. Choose the function calls that the user's message needs. "
        "If none of the functions can be used, give an empty list.\n\n"
        f"You have access to the following tools:\n<tools>{json.dumps(listing, ensure_ascii=False)}</tools>\n\n"
        "The output MUST have this format, and no other text:\n"
        '<tool_call>[{"name": "func_name", "arguments": {"argument": "value"}}]</tool_call>'
    )


def action_list(tools: Sequence[ToolSpec]) -> str:
    """For a model too small to read schemas: a line for each tool, answered by one that meets `action_schema`."""
    lines = (
        f"- {tool.name}({', '.join(tool.parameters.get('properties', ()))}): {tool.description}\n"
        for tool in tools
    )
    return f"Actions:\n{''.join(lines)}\nChoose the action for the message, as JSON."


def action_schema(tools: Sequence[ToolSpec]) -> dict[str, Any]:
    calls = [
        {
            "type": "object",
            "properties": {"action": {"const": tool.name}, "arguments": {"type": "object"} | tool.parameters},
            "required": ["action", "arguments"],
            "additionalProperties": False,
        }
        for tool in tools
    ]
    definitions = {
        name: schema for tool in tools for name, schema in tool.parameters.get("$defs", {}).items()
    }
    return {"anyOf": calls, "$defs": definitions}


def exchange(user: str, assistant: str) -> list[Message]:
    return [Message(role="user", content=user), Message(role="assistant", content=assistant)]


def with_results(message: str, later: Sequence[Message]) -> list[Message]:
    """An example, then the user's message followed by the results of the `later` calls.

    A small model follows an example where it ignores an instruction. The example claims no action, so a model
    that copies it cannot tell the user that something was done.
    """
    names = {call.id: call.name for item in later for call in item.tool_calls}
    results = [item for item in later if item.role == "tool"]
    notes = "\n".join(
        f"[{names.get(item.tool_call_id or '')} {'failed' if item.is_error else 'returned'}: {_readable(item.content)}]"
        for item in results
    )
    note, reply = (
        ("failed: it is locked", "Sorry, I could not do that, because it is locked.")
        if any(item.is_error for item in results)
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
