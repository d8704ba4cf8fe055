"""A conversation that is written to `sessions/<id>.jsonl` as it happens."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from studio import events as ev
from studio.conversation import Conversation
from studio.errors import InputError, describe
from studio.messages import Message
from studio.sessions.append_log import AppendLog
from studio.sessions.file_format import Header, Origin, read_event, read_header, type_of
from studio.sessions.listing import find_session
from studio.text import count
from studio.trace import TurnTrace

# The bulk of a file, which matters only to whoever looks into that turn.
_DETAIL = (b"step_started", b"context_resolved", b"attempt_started")


class Session(Conversation):
    def __init__(
        self,
        folder: Path,
        id: str | None = None,
        history: Iterable[Message | Mapping[str, Any]] = (),
        *,
        new_id: str | None = None,
    ) -> None:
        """A new session, which has no file until its first turn, or the stored one that `id` names."""
        super().__init__(history, new_id if id is None else find_session(folder, id))
        self.path = folder / f"{self.id}.jsonl"
        self.header = Header(id=self.id, history=self.history)
        self.damaged: list[int] = []
        """The numbers of the lines that could not be read."""
        self._journal = AppendLog(self.path)
        self._offsets: list[int | None] = []
        """Where each turn starts, or None if its file has gone."""
        self._lines = 0
        self._warned = False
        self._read_on()
        if self.damaged and not self.turns and type_of(self._journal.read(0, 80)) != b"session":
            raise InputError(
                f"{self.path}:1: this is not a session file; `studio sessions` lists those that are"
            )

    @property
    def damage(self) -> str | None:
        if not self.damaged:
            return None
        return f"{self.path}:{self.damaged[0]}: {count(len(self.damaged), 'damaged line')} left out; the rest is intact"

    def events(self, turn: int) -> list[ev.Event]:
        """The stored events of one turn, counted from 1."""
        lines = self._journal.read(self._start_of(turn), self._start_of(turn + 1)).splitlines()
        events = [event for line in lines if (event := read_event(line))]
        if not events or not isinstance(events[0], ev.TurnStarted):
            raise InputError(f"{self.path} was changed by something else; open the session again")
        return [event for event in events if event.turn == events[0].turn]

    def trace(self, turn: int) -> TurnTrace:
        """If the file has gone, the turn still shows its message and reply, and a notice says why no more."""
        if self.latest and turn == len(self.turns):
            return self.latest
        try:
            return TurnTrace.of(self.events(turn))
        except (InputError, OSError) as error:
            if not 1 <= turn <= len(self.turns):
                raise
            said = self.turns[turn - 1]
            return TurnTrace(
                ev.TurnStarted(turn=turn, message=said.message, options=ev.Options(), agent="", version=""),
                notices=[ev.Notice(text=describe(error))],
                finished=ev.TurnFinished(
                    status="ok" if said.status == "ok" else "failed", reply=said.reply, session=self.id
                ),
            )

    def fork(self, turn: int, step: str | None = None) -> "Session":
        """A new session that holds the turns before this one. It has no file until its own first turn."""
        end, fork = self._start_of(turn), Session(self.path.parent, history=self.header.history)
        earlier = self._journal.read(next(at for at in self._offsets if at is not None), end)
        fork.header = fork.header.model_copy(
            update={"forked_from": Origin(session=self.id, turn=turn, step=step)}
        )
        fork.fixtures = dict(self.fixtures)
        fork._begin_file()
        fork._take(_with_offsets(earlier, len(fork._journal)), then_add=earlier)
        return fork

    @contextmanager
    def turn(self) -> Iterator[None]:
        with super().turn(), self._journal.writing():
            if self._journal.is_lost:
                self._journal.restart()
                self._offsets = [None] * len(self.turns)
                self.header = self.header.model_copy(update={"history": self.history})
            self._read_on()
            if not len(self._journal):
                self._begin_file()
            self._journal.end_line()
            yield

    def record(self, event: ev.Event, line: str) -> str | None:
        if isinstance(event, ev.TurnStarted):
            self._offsets.append(len(self._journal))
        self.apply(event)
        if not line:
            return None
        self._journal.append(f"{line}\n".encode())
        warned, self._warned = self._warned, self._journal.fault is not None
        if warned or not self._warned:
            return None
        return (
            f"this session is not being stored ({self._journal.fault}); it is kept in memory until it can be"
        )

    def _start_of(self, turn: int) -> int:
        if turn == len(self.turns) + 1:
            return len(self._journal)
        if not 1 <= turn <= len(self.turns):
            raise InputError(f"session {self.id} has {count(len(self.turns), 'turn')}, so no turn {turn}")
        if (offset := self._offsets[turn - 1]) is None or self._journal.is_lost:
            raise InputError(f"the details of turn {turn} are gone, because {self.path} was deleted or cut")
        return offset

    def _begin_file(self) -> None:
        self._journal.append(f"{self.header.model_dump_json()}\n".encode())

    def _read_on(self) -> None:
        self._take(self._journal.new_lines())

    def _take(self, lines: Iterable[tuple[int, bytes]], then_add: bytes = b"") -> None:
        """Fold lines that were written elsewhere. Only the last turn is kept in full."""
        before = len(self._journal)
        for offset, line in lines:
            self._lines += 1
            if (kind := type_of(line)) not in _DETAIL and not self._fold(offset, kind, line) and line.strip():
                self.damaged.append(self._lines)
        self._journal.append(then_add)
        if len(self._journal) > before and self.turns and self._offsets[-1] is not None:
            self.latest = TurnTrace.of(self.events(len(self.turns)))

    def _fold(self, offset: int, kind: bytes, line: bytes) -> bool:
        if kind == b"session" and not self.turns and (header := read_header(line, self.path)):
            self.header, self._earlier = header, list(header.history)
        elif (event := read_event(line)) is None:
            return False
        elif isinstance(event, ev.TurnStarted):
            self._offsets.append(offset)
            self.apply(event)
        elif self.latest and event.turn == self.latest.started.turn:  # Else its turn's first line is damaged.
            self.apply(event)
        return True


def _with_offsets(data: bytes, offset: int) -> Iterator[tuple[int, bytes]]:
    for line in data.splitlines(keepends=True):
        yield offset, line
        offset += len(line)
