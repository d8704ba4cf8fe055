"""What the last turns of a history needed, for a conversation that came with no state."""

from collections.abc import Sequence
from typing import NamedTuple

from studio.messages import Message, ToolCall
from studio.planning.catalog import LOAD_SKILL
from studio.routing.history import RECENT_TURNS
from studio.routing.route import EarlierRoute, Query, Route


class RecalledTurn(NamedTuple):
    """A turn's route as the router finds it again, and what its successful calls loaded and used."""

    route: EarlierRoute
    loaded: list[str]
    tools: list[str]


def recalled_turns(query: Query, route: Route) -> list[RecalledTurn]:
    """Oldest first. Anyone can write a history, so what it names must still pass every check."""
    if query.previous is not None:
        return []
    made = _calls_by_turn(query.history)
    routes = route.recalled or [EarlierRoute()] * len(made)
    turns = []
    for earlier, calls in zip(routes, made, strict=True):
        loaded = [str(call.parsed_arguments.get("skill")) for call in calls if call.name == LOAD_SKILL]
        turns.append(RecalledTurn(earlier, loaded, [call.name for call in calls]))
    return turns


def _calls_by_turn(history: Sequence[Message]) -> list[list[ToolCall]]:
    turns: list[list[ToolCall]] = []
    calls: list[ToolCall] = []
    failed = set()
    for message in reversed(history):
        if message.is_error:
            failed.add(message.tool_call_id)
        calls = [call for call in message.tool_calls if call.id not in failed] + calls
        if message.role == "user":
            turns.append(calls)
            calls, failed = [], set()
            if len(turns) == RECENT_TURNS:
                break
    return turns[::-1]
