"""Choosing where turns pause."""

from collections.abc import Callable
from functools import partial

from studio.routing.preconditions import failed_precondition
from studio.routing.route import Query
from studio.text import one_line
from studio.tui.debugger.bar import bar_of
from studio.tui.dialogs import Choice, pick
from studio.tui.state import AppState


def toggle_skill(state: AppState, name: str) -> None:
    state.debugger.breakpoints.skills ^= {name}
    _show(state)


async def change(state: AppState) -> None:
    if choice := await pick(state.app, "Breakpoints: set or clear one", _choices(state)):
        choice.value()
        _show(state)


def _show(state: AppState) -> None:
    bar_of(state)
    state.view_changed.publish(None)


def _choices(state: AppState) -> list[Choice[Callable[[], None]]]:
    """Those that are set come first, then what the chat's agent can reach."""
    points, library = state.debugger.breakpoints, state.chat_library()
    agent = library.config.agent_name(state.options.agent)
    query = Query("", agent, sender=state.options.sender, context=library.config.context)
    skills = sorted(
        library.skills.values(), key=lambda item: bool(failed_precondition(item, query, library.config))
    )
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
    return (
        [Choice("Clear all", state.debugger.clear), *choices]
        if points or state.debugger.pace != "continue"
        else choices
    )
