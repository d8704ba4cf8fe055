"""The commands that move around the main screen and arrange it."""

from studio.tui.app import studio_of
from studio.tui.desk import Desk
from studio.tui.dialogs import Choice, pick
from studio.tui.main_screen import MainScreen


def _screen(desk: Desk) -> MainScreen:
    return studio_of(desk).main


def go_to_skills(desk: Desk) -> None:
    _screen(desk).action_go_to("skills")


def go_to_editor(desk: Desk) -> None:
    _screen(desk).action_go_to("editor")


def go_to_chat(desk: Desk) -> None:
    _screen(desk).action_go_to("chat")


def go_to_panels(desk: Desk) -> None:
    _screen(desk).action_go_to("panels")


def maximise(desk: Desk) -> None:
    screen = _screen(desk)
    if screen.maximized:
        screen.minimize()
    elif pane := screen.focused_pane:
        screen.maximize(pane, container=False)


async def change_layout(desk: Desk) -> None:
    preferences = studio_of(desk).preferences
    choices: list[Choice[str | int]] = [
        Choice(f"{'Show' if name in preferences.hidden else 'Hide'} the {name}", name)
        for name in ("skills", "editor", "panels")
    ]
    choices += [Choice("Wide editor", 65), Choice("Even split", 50), Choice("Wide chat", 35)]
    if choice := await pick(desk.app, "Layout", choices, preferences.editor_share):
        if isinstance(choice.value, int):
            preferences.editor_share = choice.value
        else:
            preferences.hidden = sorted({*preferences.hidden} ^ {choice.value})
        _screen(desk).arrange_panes()
        go_to_chat(desk)
        preferences.save()
