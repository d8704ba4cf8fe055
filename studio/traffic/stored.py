"""Messages that were answered: those of session files, and those of a server's store."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from studio import events as ev
from studio.messages import Message
from studio.sessions.file_format import read_event, read_header, type_of
from studio.traffic.messages import HISTORY_MESSAGES, AnsweredTurn, UserMessage

if TYPE_CHECKING:
    from studio.sessions.sql.store import Store

_READ = (b"turn_started", b"routed", b"turn_finished")
_REPLY_CHARS = 600


def from_store(store: "Store", since: float = 0.0) -> Iterator[UserMessage]:
    for _, turns in groupby(store.turns(since), lambda turn: turn.conversation):
        yield from _with_history(
            (
                AnsweredTurn(
                    turn.conversation,
                    turn.number,
                    turn.time,
                    turn.release,
                    tuple(turn.skills),
                    turn.status,
                    turn.reply[:_REPLY_CHARS],
                    turn.cost,
                    turn.latency if turn.status == "ok" else None,
                ),
                turn.message,
                turn.agent,
                None,
            )
            for turn in turns
        )


def from_session(file: Path) -> Iterator[UserMessage]:
    """The turns that a fork copied are left out, since its original has them."""
    turns: list[list[ev.Event]] = []
    with file.open("rb") as lines:
        header = read_header(next(lines, b""), file)
        for line in lines:
            if type_of(line) in _READ and (event := read_event(line)):
                turns += [[]] * isinstance(event, ev.TurnStarted)
                for events in turns[-1:]:
                    events.append(event)
    copied = header.forked_from.turn - 1 if header and header.forked_from else 0
    yield from list(_with_history(_summary(file, events) for events in turns))[copied:]


_Answered = tuple[AnsweredTurn, str, str, str | None]
"""A turn, and its message, agent and sender."""


def _summary(file: Path, events: list[ev.Event]) -> _Answered:
    start, end = events[0], events[-1] if isinstance(events[-1], ev.TurnFinished) else None
    assert isinstance(start, ev.TurnStarted)
    routes = [event.route.skills for event in events if isinstance(event, ev.Routed)]
    turn = AnsweredTurn(
        file.stem,
        start.turn,
        start.time,
        start.version if start.published else "draft",
        routes[-1] if routes else (),
        end.status if end else "interrupted",
        end.reply[:_REPLY_CHARS] if end else "",
        end.cost if end else None,
        end.at if end and end.status == "ok" else None,
        file,
    )
    return turn, start.message, start.agent, start.options.sender


def _with_history(conversation: Iterable[_Answered]) -> Iterator[UserMessage]:
    history: tuple[Message, ...] = ()
    for turn, text, agent, sender in conversation:
        yield UserMessage(text, None, turn.number, history, agent, sender, turn)
        if turn.status == "ok":
            said = Message(role="user", content=text), Message(role="assistant", content=turn.reply)
            history = (*history, *said)[-HISTORY_MESSAGES:]
