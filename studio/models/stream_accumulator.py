"""Joining the pieces of a streamed answer into one message."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from studio.errors import ModelError
from studio.messages import Message, ToolCall
from studio.models.protocol import Delta
from studio.text import well_formed

MAX_PIECES = 150_000
MAX_CALLS = 200
MAX_ARGUMENT_CHARS = 2_000_000


def new_call_id() -> str:
    return f"call_{os.urandom(8).hex()}"


@dataclass
class _Call:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    signature: dict[str, Any] = field(default_factory=dict)


class StreamAccumulator:
    def __init__(self) -> None:
        self.calls: list[_Call] = []
        self._latest: dict[int, _Call] = {}
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._blocks: list[dict[str, Any]] = []
        self._items: list[Any] = []
        self._pieces = self._argument_chars = 0

    def add(self, delta: dict[str, Any]) -> Iterator[Delta]:
        self._pieces += 1
        self._items += delta.get("reasoning_items", ())
        for block in delta.get("thinking_blocks", ()):
            self._add_block(block)
        for piece in delta.get("tool_calls", ()):
            self._add_call_piece(piece)
        if (
            self._pieces > MAX_PIECES
            or len(self.calls) > MAX_CALLS
            or self._argument_chars > MAX_ARGUMENT_CHARS
        ):
            raise ModelError(
                f"the answer passed a limit ({MAX_PIECES:,} pieces, {MAX_CALLS} tool calls or "
                f"{MAX_ARGUMENT_CHARS:,} characters of arguments); set max_tokens"
            )
        if thought := delta.get("reasoning_content"):
            self._reasoning.append(thought)
            yield Delta(well_formed(thought), thinking=True)
        if text := delta.get("content") or delta.get("refusal"):
            self._text.append(text)
            yield Delta(well_formed(text))

    def _add_call_piece(self, piece: dict[str, Any]) -> None:
        """A new id starts a new call, whatever its index. A piece with no id joins by index."""
        index, id, function = piece.get("index", 0), piece.get("id"), piece.get("function", {})
        call = self._latest.get(index)
        if call and id and id != call.id:
            call = next((call for call in self.calls if call.id == id), None)
        if call is None:
            self.calls.append(call := _Call(id or new_call_id()))
        self._latest[index] = call
        call.name = call.name or function.get("name", "")
        call.arguments.append(function.get("arguments", ""))
        self._argument_chars += len(call.arguments[-1])
        if signature := piece.get("provider_specific_fields"):
            call.signature = {"provider_specific_fields": signature}

    def _add_block(self, piece: dict[str, Any]) -> None:
        """A block of thinking ends with its signature. A redacted one comes whole."""
        if piece.get("type") != "thinking":
            self._blocks.append({name: value for name, value in piece.items() if name != "index"})
            return
        if not self._blocks or self._blocks[-1].get("signature") != "":
            self._blocks.append({"type": "thinking", "thinking": "", "signature": ""})
        self._blocks[-1]["thinking"] += piece.get("thinking") or ""
        self._blocks[-1]["signature"] = piece.get("signature") or ""

    def message(self, provider: str, real_name: Callable[[str], str], used_ids: set[str]) -> Message:
        """`used_ids` are those of earlier calls: the trace tells calls apart by id."""
        for call in self.calls:
            call.id = new_call_id() if call.id in used_ids else call.id
            used_ids.add(call.id)
        native = {
            "reasoning_content": "" if self._blocks else _joined(self._reasoning),
            "thinking_blocks": self._blocks,
            "reasoning_items": self._items,
            "calls": {call.id: call.signature for call in self.calls if call.signature},
        }
        calls = (
            ToolCall(id=call.id, name=real_name(call.name), arguments=_joined(call.arguments).strip() or "{}")
            for call in self.calls
        )
        return Message(
            role="assistant",
            content=_joined(self._text),
            tool_calls=tuple(calls),
            provider=provider,
            native={name: value for name, value in native.items() if value},
        )


def _joined(pieces: list[str]) -> str:
    """A server may split an emoji's surrogate pair between two pieces."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
