"""Keys shown on the screen, as they are bound now: in the footer, on borders and in messages."""

from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from studio.tui.commands import COMMANDS
from studio.tui.state import AppState
from studio.tui.widgets import Piece, styled

_DROPPED_FIRST = (
    "composer.send tools sessions.browse edit.new quit debug.breakpoints publish checks.show routing.why"
)


def key_of(state: AppState, command: str, default: str = "") -> str:
    """The key of a command, or of a widget's binding with that id and `default`."""
    key = state.preferences.keys.get(command, default or COMMANDS[command].key)
    return key.split(",")[0].replace("ctrl+", "^")


def link(action: str, *pieces: Piece) -> Content:
    """Text that runs an action when it is clicked."""
    return styled(*pieces).stylize(Style.from_meta({"@click": action}))


def command_link(command: str, *pieces: Piece) -> Content:
    return link(f"screen.command('{command}')", *pieces)


def key_hint(key: str, label: str) -> Content:
    return styled((key, "bold $text-accent"), f" {label}")


def border_hints(state: AppState, labels: dict[str, str], pane: Widget) -> Content:
    """As many of {command: label} as fit on the pane's border, from the first."""
    shown: list[Content] = []
    for command, label in labels.items():
        hint = command_link(command, (key_of(state, command), "$text-accent"), f" {label}")
        if sum(item.cell_length + 2 for item in shown) + hint.cell_length <= pane.size.width - 4:
            shown.append(hint)
    return Content("  ").join(shown)


class KeyBar(Widget):
    """The bottom line: as many of the active keys as fit whole. A click presses one."""

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        keys: dict[str | None, Content] = {}
        for active in self.screen.active_bindings.values():
            if (binding := active.binding).show:
                hint = key_hint(self.app.get_key_display(binding), f"{binding.description}  ")
                keys.setdefault(
                    binding.id or binding.action, link(f"app.simulate_key({binding.key!r})", hint)
                )
        for id in [*_DROPPED_FIRST.split(), *reversed(keys)]:
            if sum(label.cell_length for label in keys.values()) > self.size.width + 1:
                keys.pop(id, None)
        return styled(*keys.values())
