"""The commands that move a paused turn on, or move through a finished one."""

from studio.debug.debugger import Pace
from studio.debug.timeline import Timeline
from studio.errors import InputError
from studio.tui.debugger.bar import bar_of
from studio.tui.state import AppState


def _go(state: AppState, pace: Pace) -> None:
    """With nothing paused, this says where the running turn, or the next one, will first stop."""
    state.debugger.resume(pace)
    bar_of(state)
    state.view_changed.publish(None)


def go_on(state: AppState) -> None:
    _go(state, "continue")


def next_step(state: AppState) -> None:
    _go(state, "next")


def step_into(state: AppState) -> None:
    _go(state, "into")


def rewind(state: AppState) -> None:
    state.require_idle()
    bar = bar_of(state)
    if state.moment:
        bar.focus()
    elif state.trace:
        bar.rewind(Timeline(state.session.events(state.selected_turn)))
    else:
        raise InputError("There is no turn to step through yet. Send a message first.")
