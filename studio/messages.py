"""The values that models and tools exchange, in no provider's format."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field


class Record(BaseModel):
    """An immutable value that can be stored in a session."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def changed(self, **fields: Any) -> Self:
        """A copy with these fields replaced."""
        return self.model_copy(update=fields)


class ToolCall(Record):
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str = "{}"
    """JSON text exactly as the model wrote it, so possibly malformed."""


class ToolSpec(Record):
    """A tool as it is offered to a model."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = Field(default_factory=lambda: {"type": "object", "properties": {}})
    source: Literal["python", "fixed", "mcp", "built-in"] = "fixed"
    approval: Literal["auto", "ask"] = "auto"
    effects: bool = False
    """Whether calling it runs real code that may change something outside the session."""


class Message(Record):
    """One message of a conversation."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    is_error: bool = False
    """Whether a tool message says that the call failed or did not run."""
    provider: str | None = None
    native: dict[str, Any] = Field(default_factory=dict)  # A plain {} would be deep-copied each time.
    """Thinking blocks and signatures, which only `provider` may be sent again."""


class Usage(Record):
    """The tokens that one answer read and wrote."""

    input_tokens: int = 0
    output_tokens: int = 0

    @classmethod
    def total(cls, usages: Iterable["Usage | None"]) -> Self:
        known = list(filter(None, usages))
        return cls(**{name: sum(getattr(usage, name) for usage in known) for name in cls.model_fields})
