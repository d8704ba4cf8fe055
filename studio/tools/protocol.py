"""The tool seam. Tests, replay and scenarios substitute here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from studio.messages import ToolSpec


@dataclass(frozen=True)
class ToolContext:
    """What a handler receives as `ctx`. The model neither sees nor sets it."""

    sender: str | None = None
    context: Mapping[str, Any] = field(default_factory=dict)
    call_id: str = ""
    session: str = ""
    agent: str = ""
    step: str = ""


class Tools(Protocol):
    async def describe(self, name: str) -> ToolSpec:
        """The tool's schema and policy. Raises ToolError if it cannot be used."""

    async def call(self, name: str, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        """Run a call that the executor has checked and approved."""

    def provides(self, key: str) -> bool:
        """Whether a handler finds this context key's value."""

    async def provide(self, key: str, ctx: ToolContext) -> Any:
        """Run that handler."""
