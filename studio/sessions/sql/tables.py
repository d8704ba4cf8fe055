"""The tables of a store. Their names are prefixed, so that they can share a database with an application's."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Dialect,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

SCHEMA_VERSION = 1


class _UserText(TypeDecorator[str]):
    """Text that may hold NUL, which PostgreSQL refuses. The stored events keep the exact text."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd")


metadata = MetaData()

schema = Table("studio_schema", metadata, Column("version", Integer, nullable=False))

conversations = Table(
    "studio_conversations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("header", Text, nullable=False),  # The first line of a session file.
    Column("updated", Double, nullable=False, index=True),
    Column("writer", Text),  # Who is running a turn. It renews `updated` as its lease.
    # Hashes of the histories with which a client continues it. See `matching`.
    Column("end_key", LargeBinary, index=True),
    Column("other_end_key", LargeBinary, index=True),
)

turns = Table(
    "studio_turns",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("request", Text, index=True),
    Column("time", Double, nullable=False),
    Column("agent", Text, nullable=False),
    Column("release", Text, nullable=False),
    Column("skills", JSON, nullable=False),
    Column("status", Text, nullable=False),
    Column("cost", Double),
    Column("latency", Double, nullable=False),
    Column("message", _UserText, nullable=False),
    Column("reply", _UserText, nullable=False),
    # JSON Lines, as in a session file. The columns above summarise it.
    Column("events", Text, nullable=False),
)

histories = Table(
    "studio_histories",
    metadata,
    Column("key", LargeBinary, primary_key=True),  # Every end key that a conversation has had.
    Column("conversation", Text),  # NULL once a second conversation has had it.
    # A hash of what the client could not see. NULL if the conversations differed.
    Column("state", LargeBinary),
    Column("updated", Double, nullable=False, index=True),
)

requests = Table(
    "studio_requests",
    metadata,
    Column("key", LargeBinary, primary_key=True),  # A hash of the Idempotency-Key, or else of the body.
    Column("fingerprint", LargeBinary, nullable=False),  # A hash of the body.
    Column("owner", Text, nullable=False),  # The id of the request that is running, or that ran.
    Column("is_retry", Boolean, nullable=False),
    Column("tool_started", Boolean, nullable=False),
    Column("answer", LargeBinary),
    Column("updated", Double, nullable=False, index=True),
)
