"""What one turn leaves to the next, as the fold of a session's events."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from studio import events as ev
from studio.errors import InputError
from studio.messages import Message
from studio.trace import TurnTrace


@dataclass(slots=True)
class TurnSummary:
    """Little enough to keep for every turn of a long session."""

    number: int
    message: str
    skills: tuple[str, ...] = ()
    reply: str = ""
    status: str = "interrupted"
    """Until its TurnFinished arrives, which after a crash it never does."""
    cost: float | None = 0.0


def new_id(random_bytes: int = 3) -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(random_bytes).hex()}"


class Conversation:
    """A conversation kept in memory only. A Session is one that is also written to a file."""

    def __init__(self, history: Iterable[Message | Mapping[str, Any]] = (), id: str | None = None) -> None:
        self.id = id or new_id()
        self.turns: list[TurnSummary] = []
        self.latest: TurnTrace | None = None
        self.memory: dict[str, str] = {}
        self.llm: str | None = None
        """Chosen by `model_set`."""
        self.approved: set[str] = set()
        """Tools allowed for the session. Never stored: a file must not be able to grant approval."""
        self.fixtures: dict[str, Any] = {}
        """Tools switched to a fixed answer for the session."""
        self._earlier = [Message.model_validate(message) for message in history]
        self._busy = False

    @property
    def history(self) -> tuple[Message, ...]:
        """What the next request says was said."""
        return (*self._earlier, *(_history_of(self.latest) if self.latest else ()))

    @property
    def previous_route(self) -> tuple[str, ...] | None:
        return self.turns[-1].skills if self.turns else None

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Held for the length of a turn."""
        if self._busy:
            raise InputError(f"session {self.id} is in the middle of a turn; wait for it or cancel it")
        self._busy = True
        try:
            yield
        finally:
            self._busy = False

    def record(self, event: ev.Event, line: str) -> str | None:
        """Take an event of the running turn, and return a warning if there is one for the author.

        `line` is its JSON, or empty if it is not worth storing."""
        self.apply(event)
        return None

    def apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.TurnStarted):
            self._earlier += _history_of(self.latest) if self.latest else ()
            self.latest = TurnTrace(event)
            self.turns.append(TurnSummary(len(self.turns) + 1, event.message))
        if self.latest is None:
            return
        self.latest.apply(event)
        summary = self.turns[-1]
        match event:
            case ev.Routed():
                summary.skills = event.route.skills
            case ev.Remembered():
                self.memory[event.key] = event.value
            case ev.ModelSet():
                self.llm = event.llm
            case ev.TurnFinished():
                summary.reply, summary.status, summary.cost = event.reply, event.status, event.cost


def _history_of(trace: TurnTrace) -> Iterator[Message]:
    """The message, step one's tool calls with their results, and the reply. Internal outputs stay out."""
    yield Message(role="user", content=trace.started.message)
    first, finished = trace.first_step, trace.finished
    if first and (finished is None or finished.replied_by in ((), (first.name,))):
        for message in first.exchange():
            if message.tool_calls:
                yield Message(role="assistant", tool_calls=message.tool_calls)
            elif message.role == "tool":
                yield message
    if finished and finished.reply.strip():
        yield Message(role="assistant", content=finished.reply)
