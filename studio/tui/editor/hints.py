"""What the borders say: titles, and keys as they are bound now."""

from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from studio.tui.app import studio_of
from studio.tui.commands import COMMANDS
from studio.tui.desk import Desk
from studio.tui.widgets import styled


def retitle(widget: Widget, title: Content) -> None:
    """Setting a title repaints the whole widget, even if it is the same one."""
    if widget.border_title != title.markup:
        widget.border_title = title


def key_of(desk: Desk, command: str, default: str = "") -> str:
    """The key of a command, or of a widget's binding with that id and `default`."""
    key = studio_of(desk).preferences.keys.get(command, default or COMMANDS[command].key)
    return key.split(",")[0].replace("ctrl+", "^")


def hints(desk: Desk, labels: dict[str, str], width: int) -> Content:
    """As many of {command: label} as fit, from the first. A click runs the command."""
    shown: list[Content] = []
    for command, label in labels.items():
        hint = styled((key_of(desk, command), "$text-accent"), f" {label}")
        if sum(one.cell_length + 2 for one in shown) + hint.cell_length <= width:
            shown.append(hint.stylize(Style.from_meta({"@click": f"screen.command('{command}')"})))
    return Content("  ").join(shown)
