"""What the parts of one running turn share, and the one place where its events are stamped, redacted and stored."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from studio import events as ev
from studio.conversation import Conversation
from studio.errors import StudioError
from studio.library.config import Limits
from studio.library.library import Library
from studio.library.secrets import Secrets
from studio.messages import Attachment, Message
from studio.models.client import ModelClient
from studio.models.protocol import Models
from studio.runtime.active_skills import ActiveSkills
from studio.runtime.guard_patterns import screened
from studio.runtime.held_calls import Decision, decision_in
from studio.runtime.state_tracker import StateTracker
from studio.runtime.supervisor import ApprovalHandler, Supervisor
from studio.text import well_formed
from studio.tools.protocol import FirstOf, ToolContext


class TurnClock:
    """Seconds since the turn started, not counting pauses."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._paused_since: float | None = None

    def now(self) -> float:
        return round((self._paused_since or time.monotonic()) - self._began, 4)

    @contextmanager
    def paused(self) -> Iterator[None]:
        since = self._paused_since = time.monotonic()
        try:
            yield
        finally:
            self._began, self._paused_since = self._began + time.monotonic() - since, None


@dataclass
class TurnContext:
    """The dependencies of one turn. Nothing here is a setting that one step could change for another."""

    library: Library
    secrets: Secrets
    models: Models
    supervisor: Supervisor
    approve: ApprovalHandler
    conversation: Conversation
    options: ev.Options
    message: str
    attachments: tuple[Attachment, ...] = ()
    tools: FirstOf = field(default_factory=FirstOf)
    active: ActiveSkills | None = None
    """Set once the turn has been routed, unless it skips routing."""
    decision: Decision | None = None
    """What the message, or staff, say of the calls that wait."""
    place: str | None = None
    """The same for a turn and for its regenerated twin, if the caller can tell that they are one user's."""
    publish: Callable[[ev.Event], None] = lambda event: None

    def __post_init__(self) -> None:
        self.agent = self.library.config.agent_name(self.options.agent)
        self.limits: Limits = self.library.config.limits
        self.tracker = StateTracker(self.library, self.conversation, self.emit)
        self._in_flight = asyncio.Semaphore(self.limits.concurrency)
        self.ruled_call = asyncio.Lock()
        """Held by a call that has rules, so that no parallel step can change what they were checked against."""
        self._guards_reply = bool(self.library.config.guards_of(self.agent, "reply"))
        self.clock, self.number = TurnClock(), len(self.conversation.turns) + 1
        self.history: tuple[Message, ...] = ()

    def start(self) -> None:
        """Start the clock, and note where the conversation stands now that this turn holds it."""
        self.clock, self.number = TurnClock(), len(self.conversation.turns) + 1
        conversation, config = self.conversation, self.library.config
        if config.guards:
            conversation.unanswered = screened(config, self.agent, conversation.unanswered)
            if not conversation.turns:
                conversation.start_from(screened(config, self.agent, conversation.before_first_turn))
        self.decision = decision_in(self.message, self.options, conversation)
        self.history = conversation.history

    def close(self) -> None:
        """Drop what refers back to this object, so that a turn is freed without the garbage collector."""
        self.publish, self.tools = lambda event: None, FirstOf()
        self.tracker = StateTracker(self.library, self.conversation, self.publish)

    def model_client(self) -> ModelClient:
        consent, may_retry = self.supervisor.allow_download, self.supervisor.may_retry
        return ModelClient(
            self.models, self.secrets, self.limits.retries, consent, self.emit, self._within_limits, may_retry
        )

    def tool_context(self, context: Mapping[str, Any], **fields: Any) -> ToolContext:
        """What a handler is told. `fields` are those that only a tool call has, or that differ for it."""
        sender, session = self.options.sender, self.conversation.session or self.conversation.id
        fields = {"agent": self.agent, "message": self.message} | fields
        return ToolContext(sender, dict(context), session=session, **fields)

    def refuse_unmatched(self) -> None:
        """Raise StudioError if the agent may not answer with no skill."""
        if self.library.config.agents[self.agent].no_match == "fail":
            raise StudioError(f'no skill matched, and agent {self.agent} has no_match = "fail"')

    def emit(self, event: ev.Event) -> None:
        if self._guards_reply and isinstance(event, ev.TextDelta):
            return  # Whoever shows the pieces would show a reply that no guard has seen.
        for stored in self.record(event):
            self.publish(stored)

    def record(self, event: ev.Event) -> list[ev.Event]:
        """Stamp, redact and store the event. Returns it, after a notice if the store has a warning."""
        stamp: dict[str, Any] = {"turn": self.number, "at": self.clock.now()}
        if isinstance(event, ev.TextDelta):  # Nearly every event is one. None is stored, so it needs no JSON.
            event = event.changed(text=self.secrets.redact(well_formed(event.text)), **stamp)
            self.conversation.apply(event)
            return [event]
        event, line = _redacted(event.changed(**stamp), self.secrets)
        if isinstance(event, ev.TurnStarted) and event.attachments:
            # Redaction keeps only what is in the JSON.
            event = event.changed(attachments=self.attachments)
        warning = self.conversation.record(event, line)
        if warning:
            notice = ev.Notice(text=warning, **stamp)
            self.conversation.apply(notice)
            return [notice, event]
        return [event]

    @asynccontextmanager
    async def _within_limits(self) -> AsyncIterator[None]:
        async with self._in_flight:
            limit, trace = self.limits.turn_cost, self.conversation.latest
            spent = trace.known_cost if trace and limit is not None else 0.0
            if limit is not None and spent > 0 and spent >= limit:
                raise StudioError(f"the turn has cost ${spent:.4f}, which reaches turn_cost (${limit:g})")
            yield


def _redacted(event: ev.Event, secrets: Secrets) -> tuple[ev.Event, str]:
    """The event and its JSON, with no secret and no lone surrogate in either."""
    try:
        line = event.model_dump_json(fallback=str)
    except PydanticSerializationError:
        line = well_formed(json.dumps(event.model_dump(), ensure_ascii=False, default=str))
        event = ev.parse_event(line)
    clean = secrets.redact(line)
    if clean != line:
        # A "secret" that breaks the event when hidden is one of its own words, such as "assistant".
        with suppress(ValidationError):
            event, line = ev.parse_event(clean), clean
    return event, line
