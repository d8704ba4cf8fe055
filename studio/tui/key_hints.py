"""Telling the author of a command: its key as it is bound now, and text that runs it when clicked."""

from textual.content import Content
from textual.style import Style

from studio.tui.app import studio_of
from studio.tui.commands import COMMANDS
from studio.tui.state import AppState
from studio.tui.widgets import Piece, styled


def key_of(state: AppState, command: str, default: str = "") -> str:
    """The key of a command, or of a widget's binding with that id and `default`."""
    key = studio_of(state).preferences.keys.get(command, default or COMMANDS[command].key)
    return key.split(",")[0].replace("ctrl+", "^")


def link(command: str, *pieces: Piece) -> Content:
    return styled(*pieces).stylize(Style.from_meta({"@click": f"screen.command('{command}')"}))


def hints(state: AppState, labels: dict[str, str], width: int) -> Content:
    """As many of {command: label} as fit, from the first. A click runs the command."""
    shown: list[Content] = []
    for command, label in labels.items():
        hint = link(command, (key_of(state, command), "$text-accent"), f" {label}")
        if sum(item.cell_length + 2 for item in shown) + hint.cell_length <= width:
            shown.append(hint)
    return Content("  ").join(shown)
