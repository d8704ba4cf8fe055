"""The rows of the queue: what waits on staff, and each held call's one run."""

import json
import time
from dataclasses import dataclass
from typing import Any, Literal, Self

from sqlalchemy import ColumnElement, Connection, Executable, Row, select

from studio.conversation import CallOutcome
from studio.conversation_state import ConversationState, HeldCall
from studio.messages import ToolCall
from studio.sessions.sql.database import dialect_insert, lease_cutoff
from studio.sessions.sql.tables import queue

Kind = Literal["approval", "hand-off", "confirmation"]

# A call goes from WAITING to DECIDING to RUNNING to RAN to DONE. Only the step to RUNNING lets it run.
WAITING, DECIDING, RUNNING, RAN, DONE = "waiting", "deciding", "running", "ran", "done"
UNFINISHED = CallOutcome(False, "Error: this call was started before, effect unknown.")
_CLOSED = CallOutcome(False, "Not run: staff have closed this call already.")


@dataclass(frozen=True)
class QueueItem:
    """A call that waits for approval, a conversation that staff have, or a call that did not finish."""

    id: str
    kind: Kind
    conversation: str
    tool: str
    arguments: dict[str, Any]
    status: Literal["waiting", "running", "unfinished", "lapsed", "done"]
    """`unfinished` means that its process died or its time ran out, so the call may or may not have had its effect."""
    since: float
    release: str | None

    @classmethod
    def of(cls, row: Row[*tuple[Any, ...]]) -> Self:
        is_alive = row.updated >= lease_cutoff()
        status: Any = row.status
        if row.status in (RUNNING, RAN):
            status = "running" if is_alive else "unfinished"
        elif row.status == DECIDING:
            status = "running" if is_alive else WAITING
        if status == WAITING and row.lapses is not None and row.lapses < time.time():
            status = "lapsed"
        arguments = ToolCall(id=row.id, name=row.tool, arguments=row.arguments).parsed_arguments
        return cls(row.id, row.kind, row.conversation, row.tool, arguments, status, row.created, row.release)


def open_items(db: Connection) -> list[QueueItem]:
    """Oldest first."""
    is_open = queue.c.status.in_([WAITING, DECIDING, RUNNING, RAN])
    items = map(QueueItem.of, db.execute(select(queue).where(is_open).order_by(queue.c.created)))
    hidden = (("approval", "lapsed"), ("confirmation", "running"))
    return [item for item in items if (item.kind, item.status) not in hidden]


def find_item(db: Connection, id: str) -> QueueItem | None:
    row = db.execute(select(queue).where(queue.c.id == id)).first()
    return QueueItem.of(row) if row else None


def enqueue(db: Connection, state: ConversationState, conversation: str, release: str | None) -> None:
    """Add what the state leaves to staff. An item that is there already moves to this, the latest, branch."""
    insert = dialect_insert(queue, db.dialect.name == "sqlite")
    for held in state.held:
        if held.waits_for == "staff":
            row = _row(held.id, "approval", held.call, conversation, release) | {"lapses": held.lapses}
            move = {"conversation": conversation, "lapses": held.lapses}
            db.execute(
                insert.on_conflict_do_update(index_elements=["id"], set_=move, where=is_undecided()), row
            )
    if state.handed_off:
        # A branch from before a hand-back is still with staff, so it opens the item again.
        reopen = {"conversation": conversation, "status": WAITING}
        row = _row(state.handed_off.id, "hand-off", state.handed_off.call, conversation, release)
        db.execute(insert.on_conflict_do_update(index_elements=["id"], set_=reopen), row)


def is_undecided() -> ColumnElement[bool]:
    """Also true if whoever began to decide it died before the call could start."""
    was_given_up = (queue.c.status == DECIDING) & (queue.c.updated < lease_cutoff())
    return (queue.c.status == WAITING) | was_given_up


def change(id: str, *conditions: ColumnElement[bool], **values: object) -> Executable:
    return queue.update().where(queue.c.id == id, *conditions).values(updated=time.time(), **values)


def start_call(db: Connection, held: HeldCall, conversation: str) -> bool:
    """Whether this process is the one that may run the call."""
    if held.waits_for == "staff":
        return bool(db.execute(change(held.id, queue.c.status == DECIDING, status=RUNNING)).rowcount)
    insert = dialect_insert(queue, db.dialect.name == "sqlite").on_conflict_do_nothing().returning(queue.c.id)
    row = _row(held.id, "confirmation", held.call, conversation, None) | {"status": RUNNING}
    return db.scalar(insert, row) is not None


def end_call(held: HeldCall, outcome: CallOutcome) -> Executable:
    """An approval stays open until its answer has been added to the conversation."""
    return change(held.id, status=RAN if held.waits_for == "staff" else DONE, outcome=json.dumps(outcome))


def outcome_of(db: Connection, id: str) -> tuple[CallOutcome | None, bool]:
    """What came of a call that another turn started, and whether that turn may still be running it."""
    row = db.execute(select(queue).where(queue.c.id == id)).first()
    if row and row.outcome:
        return CallOutcome(*json.loads(row.outcome)), False
    return None, bool(row and QueueItem.of(row).status == "running")


def decision_on(db: Connection, id: str) -> CallOutcome | None:
    """None while the call can still be decided."""
    row = db.execute(select(queue).where(queue.c.id == id, queue.c.status.in_([RUNNING, RAN, DONE]))).first()
    if row is None:
        return None
    if row.outcome:
        return CallOutcome(*json.loads(row.outcome))
    return _CLOSED if row.status == DONE else UNFINISHED


def decided_elsewhere(db: Connection, state: ConversationState) -> dict[str, str]:
    """The agent's answers to those of the state's calls that staff have decided on another branch, by id."""
    ids = [held.id for held in state.held if held.waits_for == "staff"]
    rows = db.execute(select(queue.c.id, queue.c.reply).where(queue.c.id.in_(ids), queue.c.status == DONE))
    return {id: reply or "" for id, reply in rows}


def _row(id: str, kind: Kind, call: ToolCall, conversation: str, release: str | None) -> dict[str, object]:
    now = time.time()
    about = {"id": id, "kind": kind, "conversation": conversation, "release": release}
    return about | {
        "tool": call.name,
        "arguments": call.arguments,
        "status": WAITING,
        "created": now,
        "updated": now,
    }
