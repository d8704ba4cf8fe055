"""The commands that set breakpoints, move a paused turn on, or step through a finished one."""

from collections.abc import Callable
from functools import partial

from studio.debug.debugger import Pace, eligible_first
from studio.debug.timeline import Timeline
from studio.errors import InputError
from studio.text import one_line
from studio.tui.debugger.bar import bar_of
from studio.tui.dialogs import Choice, pick
from studio.tui.state import AppState


def toggle_skill(state: AppState, name: str) -> None:
    state.breakpoints.skills ^= {name}
    show_bar(state)


async def change_breakpoints(state: AppState) -> None:
    if choice := await pick(state.app, "Breakpoints: set or clear one", _choices(state)):
        choice.value()
        show_bar(state)


def show_bar(state: AppState) -> None:
    bar_of(state)
    state.view_changed.publish(None)


def _choices(state: AppState) -> list[Choice[Callable[[], None]]]:
    """Those that are set come first, then what the chat's agent can reach."""
    points, library = state.breakpoints, state.chat_library()
    agent = library.config.agent_name(state.options.agent)
    skills = eligible_first(library, agent, state.options.sender)
    about = dict.fromkeys(points.skills, "") | {
        skill.name: one_line(skill.spec.description, 60) for skill in skills
    }
    tools = dict.fromkeys([*library.config.agents[agent].tools, *points.tools])

    def flag(name: str, label: str, help: str) -> tuple[bool, str, Callable[[], None], str]:
        return getattr(points, name), label, partial(setattr, points, name, not getattr(points, name)), help

    def member(names: set[str], name: str, help: str) -> tuple[bool, str, Callable[[], None], str]:
        return name in names, name, partial(names.symmetric_difference_update, {name}), help

    entries = [
        flag("route", "After routing", "before any step; the route can be changed"),
        flag("failure", "On any failure", "of a model, a tool or a step"),
        *(member(points.skills, name, f"skill · {help}") for name, help in about.items()),
        *(member(points.tools, name, "tool · before each call") for name in tools),
    ]
    entries.sort(key=lambda entry: not entry[0])
    choices = [Choice(f"{label} ◆" if on else label, act, help) for on, label, act, help in entries]
    is_armed = points or state.debugger.pace != "continue"
    return [Choice("Clear all", state.debugger.clear), *choices] if is_armed else choices


def _resume_at(state: AppState, pace: Pace) -> None:
    """With nothing paused, this says where the running turn, or the next one, will first stop."""
    state.debugger.resume(pace)
    show_bar(state)


resume, next_step, step_into = (partial(_resume_at, pace=pace) for pace in ("continue", "next", "into"))


def stop(state: AppState) -> None:
    state.cancel()


def rewind(state: AppState) -> None:
    state.require_idle()
    bar = bar_of(state)
    if state.rewound:
        bar.focus()
    elif state.trace:
        bar.rewind(Timeline(state.session.events(state.selected_turn)))
    else:
        raise InputError("There is no turn to step through yet. Send a message first.")
