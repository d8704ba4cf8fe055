"""What a caller gives a turn, besides the message."""

from typing import Any, Literal

from pydantic import Field, field_validator

from studio.library.config import Mode
from studio.messages import Record


class StaffAction(Record):
    """What staff do in a turn that has no message of the user's."""

    kind: Literal["approve", "refuse", "reply", "hand-back"]
    id: str | None = None
    """The held call that is decided. By default it is the oldest."""
    text: str = ""


class Options(Record):
    """The caller's choices for a turn. Whatever is left out comes from studio.toml."""

    agent: str | None = None
    channel: str | None = None
    sender: str | None = None
    context: dict[str, Any] = Field(default_factory=dict)
    hint: str | None = None
    mode: Mode | None = None
    llm: str | None = None
    tools: tuple[str, ...] | None = None
    """Narrows the agent's tools to these. It never adds one."""
    skip_routing: bool = False
    """Answer with the persona alone: no skill, tool or context handler."""
    confirm: bool | None = None
    """The user's answer to a request to confirm, from a button. It stands whatever the message says."""
    staff: StaffAction | None = None
    """Makes it the staff's turn. Never take it from a user."""

    @field_validator("context")
    @classmethod
    def _without_numpy(cls, context: dict[str, Any]) -> dict[str, Any]:
        """numpy's False is not Python's, and would count as a value."""
        return {key: value.tolist() if hasattr(value, "tolist") else value for key, value in context.items()}
