"""The commands that move around the main screen and arrange it."""

from studio.tui.app import studio_of
from studio.tui.dialogs import Choice, pick
from studio.tui.main_screen import MainScreen
from studio.tui.state import AppState


def _screen(state: AppState) -> MainScreen:
    return studio_of(state).main


def go_to_skills(state: AppState) -> None:
    _screen(state).action_go_to("skills")


def go_to_editor(state: AppState) -> None:
    _screen(state).action_go_to("editor")


def go_to_chat(state: AppState) -> None:
    _screen(state).action_go_to("chat")


def go_to_panels(state: AppState) -> None:
    _screen(state).action_go_to("panels")


def maximise(state: AppState) -> None:
    screen = _screen(state)
    if screen.maximized:
        screen.minimize()
    elif pane := screen.focused_pane:
        screen.maximize(pane, container=False)


async def change_layout(state: AppState) -> None:
    preferences = studio_of(state).preferences
    choices: list[Choice[str | int]] = [
        Choice(f"{'Show' if name in preferences.hidden else 'Hide'} the {name}", name)
        for name in ("skills", "editor", "panels")
    ]
    choices += [Choice("Wide editor", 65), Choice("Even split", 50), Choice("Wide chat", 35)]
    if choice := await pick(state.app, "Layout", choices, preferences.editor_share):
        if isinstance(choice.value, int):
            preferences.editor_share = choice.value
        else:
            preferences.hidden = sorted({*preferences.hidden} ^ {choice.value})
        _screen(state).arrange_panes()
        go_to_chat(state)
        preferences.save()
