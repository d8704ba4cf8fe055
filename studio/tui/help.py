"""F1: how the studio works, and every key as it is bound now."""

from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.keys import format_key
from textual.widgets import Static

from studio.tui.app import StudioApp, studio_of
from studio.tui.commands import SECTIONS
from studio.tui.dialogs import Dialog
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, Pane, hang, styled

_INTRODUCTION = """\
Edit a skill, send a message, and the panels show what happened: the steps that ran, the models that were \
tried, the tools that were offered and the prompt that was sent. The next turn uses the editor's text, saved or \
not. Enter on any row opens its full text or its file. ctrl+p finds every command by name. \
^s is short for ctrl+s. On a Mac, alt is the option key, once the terminal is set to send it as Meta."""


class KeyEntry(NamedTuple):
    section: str
    id: str
    title: str
    help: str
    key: str


def remappable_keys(app: StudioApp) -> list[KeyEntry]:
    """The main screen's commands, then the keys of each pane's own widgets."""
    keys = app.preferences.keys
    entries = {
        command.id: KeyEntry(
            section, command.id, command.title, command.help, keys.get(command.id, command.key)
        )
        for section, commands in SECTIONS.items()
        for command in commands
    }
    for pane in app.screen_stack[0].query(Pane):
        section = f"In the {pane.id} pane"
        for widget in pane.walk_children(with_self=True):
            for item in (var for kind in type(widget).__mro__ for var in vars(kind).get("BINDINGS", ())):
                if isinstance(item, Binding) and item.id:
                    entry = KeyEntry(
                        section, item.id, item.description, item.tooltip, keys.get(item.id, item.key)
                    )
                    entries.setdefault(item.id, entry)
    return list(entries.values())


class Help(Dialog[None]):
    BINDINGS = [Binding("f1", "close", show=False)]

    def __init__(self, entries: list[KeyEntry]) -> None:
        super().__init__("Help", "↑↓ scroll · esc close", large=True)
        self.entries = [entry for entry in entries if entry.key]

    def compose_body(self) -> ComposeResult:
        lines, section = [], ""
        room = min(self.app.size.width * 96 // 100, 110) - 5
        for entry in self.entries:
            if entry.section != section:
                section = entry.section
                lines.append(styled((f"\n{section}", "bold $text-primary")))
            key = format_key(entry.key.split(",")[0])
            label = styled((f"  {key:<11}", "$text-accent"), f"{entry.title:<22} ")
            lines.append(hang(label, styled((entry.help, MUTED)), max(room - label.cell_length, 20)))
        yield VerticalScroll(Static(styled(_INTRODUCTION)), Static(Content("\n").join(lines)))


def show_help(state: AppState) -> None:
    state.app.push_screen(Help(remappable_keys(studio_of(state))))
