"""Choosing where turns pause."""

from collections.abc import Callable
from functools import partial

from studio.routing.preconditions import failed_precondition
from studio.routing.route import Query
from studio.text import one_line
from studio.tui.debugger.bar import bar_of
from studio.tui.desk import Desk
from studio.tui.dialogs import Choice, pick


def toggle_skill(desk: Desk, name: str) -> None:
    desk.debugger.breakpoints.skills ^= {name}
    _show(desk)


async def change(desk: Desk) -> None:
    if choice := await pick(desk.app, "Breakpoints: set or clear one", _choices(desk)):
        choice.value()
        _show(desk)


def _show(desk: Desk) -> None:
    bar_of(desk)
    desk.view_changed.publish(None)


def _choices(desk: Desk) -> list[Choice[Callable[[], None]]]:
    """Those that are set come first, then what the chat's agent can reach."""
    points, library = desk.debugger.breakpoints, desk.chat_library()
    agent = library.config.agent_name(desk.options.agent)
    query = Query("", agent, sender=desk.options.sender, context=library.config.context)
    skills = sorted(
        library.skills.values(), key=lambda one: bool(failed_precondition(one, query, library.config))
    )
    about = dict.fromkeys(points.skills, "") | {
        one.name: one_line(one.spec.description, 60) for one in skills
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
        [Choice("Clear all", desk.debugger.clear), *choices]
        if points or desk.debugger.pace != "continue"
        else choices
    )
