"""What the steps of one turn share. Nothing here is a setting that a step could change for another."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from studio import events as ev
from studio.conversation import Conversation
from studio.debug.pause import EditableField, Pause, PauseHook
from studio.library.config import Limits
from studio.library.library import Library
from studio.library.secrets import HIDDEN, Secrets
from studio.messages import Message
from studio.models.protocol import ModelRequest, Models
from studio.runtime.supervisor import Supervisor
from studio.text import well_formed
from studio.tools.protocol import ToolContext, Tools
from studio.trace import TurnTrace


@dataclass
class TurnContext:
    library: Library
    keys: Secrets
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
    paused_since: float | None = None
    watchers: list[PauseHook] = field(default_factory=list)
    injected_failures: Counter[str] = field(default_factory=Counter)
    """How many of each step's next attempts the debugger makes fail."""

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

    @cached_property
    def _one_pause(self) -> asyncio.Lock:
        return asyncio.Lock()

    def tool_context(self, step: str = "", call_id: str = "") -> ToolContext:
        return ToolContext(
            self.options.sender, dict(self.context), call_id, self.conversation.id, self.agent, step
        )

    def emit(self, event: ev.Event) -> None:
        """Stamp an event, hide any key in it, store it and pass it on."""
        at = round((self.paused_since or time.monotonic()) - self.began, 4)
        event, line = _fit_to_keep(event.model_copy(update={"turn": self.number, "at": at}), self.keys)
        warning = self.conversation.record(event, "" if isinstance(event, ev.TRANSIENT) else line)
        is_last = isinstance(event, ev.TurnFinished)
        if not is_last:
            self.listener(event)
        if warning:
            self.conversation.apply(notice := ev.Notice(text=warning, turn=self.number, at=at))
            self.listener(notice)
        if is_last:
            self.listener(event)

    def begin_aside(self) -> None:
        """Start a trace for work that is no turn of a conversation: routing, judging or a call by hand."""
        self.emit(ev.TurnStarted(message="", options=self.options, agent=self.agent, version=""))

    def pause(
        self,
        spot: ev.PausePoint,
        values: Iterable[EditableField] = (),
        request: Callable[[], ModelRequest] | None = None,
    ) -> Pause:
        return Pause(spot, self.emit, list(values), request)

    def stops_at(self, spot: ev.PausePoint, skills: tuple[str, ...], will_run: bool) -> bool:
        return any(watcher.wants(spot, skills, will_run) for watcher in self.watchers)

    async def offer(self, pause: Pause, skills: tuple[str, ...] = (), will_run: bool = True) -> None:
        """Stand still here if a watcher wants to, and in any case while another branch is paused."""
        async with self._one_pause:
            for watcher in self.watchers:
                if watcher.wants(pause.spot, skills, will_run):
                    since = self.paused_since = time.monotonic()
                    try:
                        await watcher.hold(pause)
                    finally:
                        self.began, self.paused_since = self.began + time.monotonic() - since, None
        pause.open = False


def _fit_to_keep(event: ev.Event, keys: Secrets) -> tuple[ev.Event, str]:
    """The event and its JSON, with no key and no lone surrogate in either."""
    try:
        line = event.model_dump_json(fallback=str)
    except PydanticSerializationError:
        line = well_formed(json.dumps(event.model_dump(), ensure_ascii=False, default=str))
        event = ev.parse_event(line)
    for written in keys.in_json:
        if written in line:
            # A "key" that breaks the event when hidden is one of its own words, such as "assistant".
            with suppress(ValidationError):
                clean = line.replace(written, HIDDEN)
                event, line = ev.parse_event(clean), clean
    return event, line
