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


class KeyBar(Widget):
    """The bottom line: as many of the active keys as fit whole. A click presses one."""

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        keys: dict[str | None, Content] = {}
        for binding in (
            active.binding for active in self.screen.active_bindings.values() if active.binding.show
        ):
            label = styled(
                (self.app.get_key_display(binding), "bold $text-accent"), f" {binding.description}  "
            )
            click = Style.from_meta({"@click": f"app.simulate_key({binding.key!r})"})
            keys.setdefault(binding.id or binding.action, label.stylize(click))
        for id in [*_DROPPED_FIRST.split(), *reversed(keys)]:
            if sum(label.cell_length for label in keys.values()) > self.size.width + 1:
                keys.pop(id, None)
        return styled(*keys.values())
