"""What the author can do about a turn, as the footer and the chat offer it."""

from collections.abc import Iterator

from studio.trace import TurnTrace
from studio.tui.key_hints import key_of
from studio.tui.state import AppState


def turn_offers(state: AppState) -> dict[str, str]:
    """The commands that the selected turn calls for, with their labels in the footer."""
    return {"debug.rerun": "Rerun stale"} if state.trace and state.trace.stale_steps else {}


def advice_on(state: AppState, trace: TurnTrace) -> Iterator[str]:
    """The remarks that close a finished turn in the chat."""
    if trace.finished is None:
        return
    if trace.stale_steps:
        yield f"{stale_remark(trace)} {key_of(state, 'debug.rerun')} runs from the edit on."


def stale_remark(trace: TurnTrace) -> str:
    return f"{', '.join(trace.stale_steps)} did not get the edited output."
