"""Finds the conversation that a client's history continues, and never guesses between two.

A stock client sends only the text that it has seen. A hash of that text, the agent and the sender is a *key*."""

import hashlib
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from pydantic_core import to_json
from sqlalchemy import Connection, Executable, bindparam, case, select

from studio.conversation import Conversation
from studio.messages import Message
from studio.sessions.sql.database import Database, dialect_insert
from studio.sessions.sql.tables import conversations, histories

_KEY = bindparam("key", type_=histories.c.key.type)
_ENDING_WITH = (
    select(conversations.c.id, histories.c.conversation, histories.c.state)
    .join(histories, histories.c.key == _KEY)
    .where((conversations.c.end_key == _KEY) | (conversations.c.other_end_key == _KEY))
    .limit(2)
)


def _hash(value: object) -> bytes:
    return hashlib.sha256(to_json(value)).digest()


def history_key(agent: str | None, sender: str | None, messages: Iterable[Message]) -> bytes:
    said = [(message.role, text) for message in messages if (text := message.content.strip())]
    return _hash([agent, sender, said])


def state_hash(conversation: Conversation) -> bytes:
    """Covers all that one turn leaves to the next, except the ids that a provider gave to tool calls."""
    history = [
        (
            message.role,
            message.content,
            message.native,
            [(call.name, call.arguments) for call in message.tool_calls],
        )
        for message in conversation.history
    ]
    state = conversation.state.model_dump(exclude={"values": {"__all__": {"call"}}})
    return _hash([history, state, conversation.previous_route, conversation.memory, conversation.llm])


@dataclass(frozen=True)
class Ending:
    """The keys with which a client may continue after a turn."""

    key: bytes
    """Of the history with the turn's message and reply."""
    retry_key: bytes | None = None
    """After a turn with no reply, of the history before it, since the client may send the message again."""


@dataclass(frozen=True)
class Match:
    """The only conversation that ends with a key. Others may have had that key earlier, and gone on."""

    id: str
    is_shared: bool
    shared_state: bytes | None

    def is_safe(self, conversation: Conversation) -> bool:
        """A client of one of the others sends this key if it edits a message. It must find nothing but what it had."""
        return not self.is_shared or self.shared_state == state_hash(conversation)


def find_match(connection: Connection, key: bytes) -> Match | None:
    rows = connection.execute(_ENDING_WITH, {"key": key}).all()
    return Match(rows[0].id, rows[0].conversation != rows[0].id, rows[0].state) if len(rows) == 1 else None


def remember_key(database: Database, connection: Connection, key: bytes, id: str, state: bytes) -> None:
    row = {"key": key, "conversation": id, "state": state, "updated": time.time()}
    connection.execute(_remember(database.is_sqlite), row)


@cache
def _remember(is_sqlite: bool) -> Executable:
    insert, old = dialect_insert(histories, is_sqlite), histories.c
    is_own, new = old.conversation == insert.excluded.conversation, insert.excluded
    changes = {
        "conversation": case((is_own, old.conversation)),
        "state": case((is_own | (old.state == new.state), new.state)),
        "updated": new.updated,
    }
    return insert.on_conflict_do_update(index_elements=["key"], set_=changes)
