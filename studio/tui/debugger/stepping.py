"""The commands that move a paused turn on, or move through a finished one."""

from studio.errors import InputError
from studio.runtime.debugger import Pace
from studio.sessions.moments import Moments
from studio.tui.debugger.bar import bar_of
from studio.tui.desk import Desk


def _go(desk: Desk, pace: Pace) -> None:
    """With nothing paused, this says where the running turn, or the next one, will first stop."""
    desk.debugger.resume(pace)
    bar_of(desk)
    desk.view_changed.publish(None)


def go_on(desk: Desk) -> None:
    _go(desk, "continue")


def next_step(desk: Desk) -> None:
    _go(desk, "next")


def step_into(desk: Desk) -> None:
    _go(desk, "into")


def rewind(desk: Desk) -> None:
    desk.require_idle()
    bar = bar_of(desk)
    if desk.moment:
        bar.focus()
    elif desk.trace:
        bar.rewind(Moments(desk.session.events(desk.selected_turn)))
    else:
        raise InputError("There is no turn to step through yet. Send a message first.")
