"""Loads one conversation from a database, and writes its turns there under a lease."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import Any

from sqlalchemy import Connection, Executable, bindparam, select

from studio import events as ev
from studio.conversation import Conversation, ConversationStore
from studio.errors import InputError, StoreError
from studio.sessions.file_format import Header, read_event
from studio.sessions.sql.database import Database, dialect_insert, lease_cutoff, upsert
from studio.sessions.sql.matching import Ending, remember_key, state_hash
from studio.sessions.sql.tables import conversations, turns

WAIT_SECONDS = 30.0
_POLL_SECONDS = 0.05

_THIS = conversations.c.id == bindparam("conversation")
_HEADER = select(conversations.c.header).where(_THIS)
_TAKE_LEASE = (
    conversations.update()
    .where(_THIS, conversations.c.writer.is_(None) | (conversations.c.updated < bindparam("cutoff")))
    .returning(conversations.c.end_key, conversations.c.other_end_key)
)
_WITH_LEASE = conversations.update().where(_THIS, conversations.c.writer == bindparam("lease"))
_TURNS_AFTER = (
    select(turns.c.events)
    .where(turns.c.conversation == bindparam("conversation"), turns.c.number > bindparam("known"))
    .order_by(turns.c.number)
)


class ConversationBusyError(InputError):
    """Another process is running a turn of this conversation, and it did not end in time."""


class UnknownConversationError(InputError):
    """The store has no conversation with this id."""


class SqlWriter(ConversationStore):
    """One conversation's rows. A turn's events are kept in memory, and written before each tool and at its end."""

    def __init__(self, database: Database, conversation: Conversation, *, is_new: bool) -> None:
        self.database, self.conversation = database, conversation
        self.request_id: str | None = None
        """Stored with the next turn, so that the turn can be found from a server's log."""
        self.ending: Callable[[], Ending] | None = None
        """Asked when a turn has finished."""
        self.end_keys: tuple[bytes | None, ...] = ()
        """As they were when the lease was taken."""
        self.failure: StoreError | None = None
        """Why a write failed. From then on the conversation in memory is ahead of the store, and cannot go on."""
        self._new_header = Header(id=conversation.id, history=conversation.history) if is_new else None
        self._lease: str | None = None
        self._lines: list[str] = []
        self._committing = asyncio.Lock()

    async def load(self) -> None:
        params = {"conversation": self.conversation.id, "known": 0}
        header, stored = await self.database.run(
            lambda db: (db.scalar(_HEADER, params), db.scalars(_TURNS_AFTER, params).all())
        )
        if header is None:
            raise self._unknown()
        self.conversation.start_from(Header.model_validate_json(header).history)
        for events in stored:
            self._apply(events)

    @asynccontextmanager
    async def writing(self, conversation: Conversation) -> AsyncIterator[None]:
        """A caller that must see the latest turns before it starts one may hold this around the turn's own."""
        if self.failure:
            raise StoreError(f"a turn of conversation {conversation.id} was not stored; load it again")
        if self._lease:
            yield
            return
        self._lease = lease = os.urandom(8).hex()
        mine = (conversations.c.id == conversation.id) & (conversations.c.writer == lease)
        try:
            if not self._new_header:
                await self._take_lease()
            async with self.database.renewing(
                lambda: conversations.update().where(mine).values(updated=time.time())
            ):
                yield
        finally:
            is_held, self._lease = self._lease and not self._new_header, None
            if is_held:
                with suppress(StoreError):  # Then the lease runs out.
                    await self.database.execute(conversations.update().where(mine).values(writer=None))

    def append(self, event: ev.Event, line: str) -> None:
        if isinstance(event, ev.TurnStarted):
            self._lines = []
        self._lines.append(line)

    async def commit(self) -> None:
        """The commit of a finished turn also gives up the lease."""
        async with self._committing:
            conversation, turn = self.conversation, self._turn_row()
            changes: dict[str, Any] = {"updated": time.time(), "writer": self._lease}
            ending = None
            if is_finished := bool(conversation.latest and conversation.latest.finished):
                ending = self.ending() if self.ending else None
                changes["writer"], changes["end_key"] = None, ending and ending.key
                changes["other_end_key"] = ending and ending.retry_key
            state = state_hash(conversation) if ending else b""

            def write(db: Connection) -> None:
                self._write_conversation(db, changes)
                db.execute(upsert(turns, self.database.is_sqlite), turn)
                if ending:
                    remember_key(self.database, db, ending.key, conversation.id, state)

            try:
                await self.database.run(write)
            except StoreError as error:
                self.failure = error
                raise
            self._new_header, self._lease = None, None if is_finished else self._lease

    def _write_conversation(self, db: Connection, changes: dict[str, Any]) -> None:
        id = self.conversation.id
        if header := self._new_header:  # A cancelled commit may have inserted it all the same.
            row = {"id": id, "header": header.model_dump_json(), **changes}
            if db.scalar(_insert_conversation(self.database.is_sqlite), row):
                return
        if not db.execute(_WITH_LEASE, {"conversation": id, "lease": self._lease, **changes}).rowcount:
            raise StoreError(f"conversation {id} was removed or continued elsewhere during this turn")

    def _turn_row(self) -> dict[str, Any]:
        trace, summary = self.conversation.latest, self.conversation.turns[-1]
        assert trace
        return {
            "conversation": self.conversation.id,
            "number": summary.number,
            "request": self.request_id,
            "time": trace.started.time,
            "agent": trace.started.agent,
            "release": trace.started.version,
            "skills": summary.skills,
            "status": summary.status,
            "cost": trace.cost,
            "latency": trace.elapsed,
            "message": summary.message,
            "reply": summary.reply,
            "events": "\n".join(self._lines),
        }

    async def _take_lease(self) -> None:
        """Wait for any other writer, and then apply the turns that others have added."""
        this, deadline = {"conversation": self.conversation.id}, time.monotonic() + WAIT_SECONDS

        def take(db: Connection) -> list[str] | None:
            lease = {"cutoff": lease_cutoff(), "writer": self._lease, "updated": time.time()}
            if keys := db.execute(_TAKE_LEASE, this | lease).first():
                self.end_keys = tuple(keys)
                return list(db.scalars(_TURNS_AFTER, this | {"known": len(self.conversation.turns)}))
            if db.scalar(_HEADER, this) is None:
                raise self._unknown()
            return None

        while (added := await self.database.run(take)) is None:
            if time.monotonic() > deadline:
                raise ConversationBusyError(f"conversation {self.conversation.id} is in the middle of a turn")
            await asyncio.sleep(_POLL_SECONDS)
        for events in added:
            self._apply(events)

    def _apply(self, stored: str) -> None:
        conversation, number = self.conversation, len(self.conversation.turns) + 1
        events = [event for line in stored.split("\n") if (event := read_event(line.encode()))]
        if len(events) != stored.count("\n") + 1 or events[0].turn != number:
            raise StoreError(
                f"turn {number} of conversation {conversation.id} in {self.database.name} is damaged"
            )
        for event in events:
            conversation.apply(event)

    def _unknown(self) -> UnknownConversationError:
        return UnknownConversationError(
            f"the store {self.database.name} has no conversation {self.conversation.id}"
        )


@cache
def _insert_conversation(is_sqlite: bool) -> Executable:
    return dialect_insert(conversations, is_sqlite).on_conflict_do_nothing().returning(conversations.c.id)
