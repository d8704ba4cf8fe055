"""What the steps of one turn share. Nothing here is a setting that a step could change for another."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from studio import events as ev
from studio.conversation import Conversation
from studio.library.config import Limits
from studio.library.keys import Keys
from studio.library.library import Library
from studio.messages import Message
from studio.models.base import Models
from studio.runtime.supervisor import Supervisor
from studio.tools.base import ToolContext, Tools
from studio.trace import TurnTrace


@dataclass
class Scope:
    library: Library
    keys: Keys
    models: Models
    tools: Tools
    supervisor: Supervisor
    conversation: Conversation
    options: ev.Options
    agent: str
    listener: Callable[[ev.Event], None] = lambda event: None
    history: tuple[Message, ...] = ()
    context: dict[str, Any] = field(default_factory=dict)
    number: int = 0
    began: float = field(default_factory=time.monotonic)

    @property
    def limits(self) -> Limits:
        return self.library.config.limits

    @property
    def trace(self) -> TurnTrace:
        assert self.conversation.latest
        return self.conversation.latest

    @cached_property
    def in_flight(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(self.limits.concurrency)

    def tool_context(self, step: str = "", call_id: str = "") -> ToolContext:
        return ToolContext(
            self.options.sender, dict(self.context), call_id, self.conversation.id, self.agent, step
        )

    def emit(self, event: ev.Event) -> None:
        """Stamp an event, hide any key in it, store it and pass it on."""
        event = event.model_copy(update={"turn": self.number, "at": round(time.monotonic() - self.began, 4)})
        line = event.model_dump_json()
        if (clean := self.keys.redact(line)) != line:
            event = ev.parse_event(clean)
        self.conversation.record(event, "" if isinstance(event, ev.TRANSIENT) else clean)
        self.listener(event)
