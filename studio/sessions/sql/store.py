"""A database of conversations, which servers, host programs and the studio can share."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from itertools import groupby
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, Select, case, select

from studio.conversation import Conversation, new_id
from studio.messages import Message
from studio.sessions.file_format import Header
from studio.sessions.listing import LAST
from studio.sessions.sql.database import Database, lease_cutoff
from studio.sessions.sql.tables import conversations, histories, requests, turns
from studio.sessions.sql.writer import SqlWriter
from studio.sessions.stored_turns import StoredTurn

REQUEST_SECONDS = 24 * 3600
"""How long a request is remembered for the sake of its retries."""
_BATCH = 500
_SUMMARY = [turns.c[field.name] for field in fields(StoredTurn) if field.name in turns.c]


class StoredConversation(Conversation):
    """A conversation whose turns are written to a Store. Its id cannot be guessed."""

    store: SqlWriter


class Store:
    """Conversations in a SQLite file or a PostgreSQL database. Its tables are made when the first is written."""

    def __init__(self, location: str | Path) -> None:
        """`location` is a path, `sqlite:///PATH` or `postgresql://USER@HOST/DATABASE`."""
        self.database = Database(location)

    def close(self) -> None:
        self.database.close()

    def new(self, history: Iterable[Message | Mapping[str, Any]] = ()) -> StoredConversation:
        """A new conversation, which is stored with its first turn."""
        conversation = StoredConversation(history, new_id(random_bytes=16))
        conversation.store = SqlWriter(self.database, conversation, is_new=True)
        return conversation

    async def load(self, id: str) -> StoredConversation:
        """The conversation with this id, with its history and state. Raises InputError if there is none."""
        conversation = StoredConversation(id=id)
        conversation.store = SqlWriter(self.database, conversation, is_new=False)
        await conversation.store.load()
        return conversation

    async def prune(self, days: float) -> None:
        """Delete the conversations that have had no turn for so many days."""
        cutoff, old = time.time() - days * 24 * 3600, conversations.c
        expired = (old.updated < cutoff) & (old.writer.is_(None) | (old.updated < lease_cutoff()))

        def delete_some(db: Connection) -> int:
            some = old.id.in_(select(old.id).where(expired).limit(_BATCH))
            ids = db.scalars(conversations.delete().where(some, expired).returning(old.id)).all()
            db.execute(turns.delete().where(turns.c.conversation.in_(ids)))
            return len(ids)

        while await self.database.run(delete_some):  # In batches, so that turns need not wait.
            pass
        for table, before in ((histories, cutoff), (requests, time.time() - REQUEST_SECONDS)):
            keys = select(table.c.key).where(table.c.updated < before).limit(_BATCH)
            while await self.database.execute(table.delete().where(table.c.key.in_(keys))):
                pass

    def turns(self, since: float = 0.0) -> Iterator[StoredTurn]:
        """Every turn that started after `since`, conversation by conversation. It blocks, and reads no events."""
        query = select(*_SUMMARY).where(turns.c.time >= since).order_by(*turns.primary_key)
        return (StoredTurn(*row) for row in self._rows(query))

    def newest_first(self) -> Iterator[tuple[Header, float, list[StoredTurn]]]:
        """Each conversation's header, time of last change and turns, the most recently continued first."""
        # It may be long, so it is read once.
        first_header = case((turns.c.number == 1, conversations.c.header))
        query = (
            select(first_header, conversations.c.updated, *_SUMMARY)
            .join(turns, turns.c.conversation == conversations.c.id)
            .order_by(conversations.c.updated.desc(), conversations.c.id, turns.c.number)
        )
        for (updated, id), group in groupby(self._rows(query), lambda row: row[1:3]):
            rows = list(group)
            header = Header.model_validate_json(rows[0][0]) if rows[0][0] else Header(id=id)
            yield header, updated, [StoredTurn(*row[2:]) for row in rows]

    def find(self, name: str) -> list[str]:
        """The conversation with this id or this request's id, or else some whose ids start or end so."""
        id = conversations.c.id
        if name == LAST:
            latest = select(id).order_by(conversations.c.updated.desc()).limit(1)
            return [row[0] for row in self._rows(latest)]
        for query in (
            select(id).where(id == name),
            select(turns.c.conversation).where(turns.c.request == name.removeprefix("chatcmpl-")),
            select(id).where(id.startswith(name, autoescape=True) | id.endswith(name, autoescape=True)),
        ):
            if found := [row[0] for row in self._rows(query.limit(_BATCH))]:
                return found
        return []

    def read(self, id: str) -> tuple[Header, bytes]:
        """A conversation's header, and its events as the lines of a session file."""
        [(header,)] = self._rows(select(conversations.c.header).where(conversations.c.id == id))
        rows = self._rows(select(turns.c.events).where(turns.c.conversation == id).order_by(turns.c.number))
        return Header.model_validate_json(header), "".join(f"{row[0]}\n" for row in rows).encode()

    def _rows(self, query: Select[*tuple[Any, ...]]) -> Iterator[Row[*tuple[Any, ...]]]:
        with self.database.transaction(create=False) as db:
            yield from db.execute(query, execution_options={"yield_per": _BATCH})
