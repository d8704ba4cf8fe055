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
    if trace.started.turn == 1 and _could_have_called(trace):
        keys = key_of(state, "debug.next")
        yield f"dry-run calls no tool. To make a call, press {keys}, send a message, and press e at the pause."


def _could_have_called(trace: TurnTrace) -> bool:
    """Whether the turn made no call, and dry-run answered for a step that has tools."""
    steps = (step for step in trace.steps.values() if step.is_dry_run)
    return not trace.calls and any(step.started and step.started.plan.tools for step in steps)


def stale_remark(trace: TurnTrace) -> str:
    return f"{', '.join(trace.stale_steps)} did not get the edited output."
