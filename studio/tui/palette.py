"""The command palette: every command, found by its name or by what it does."""

from studio.tui.app import studio_of
from studio.tui.commands import COMMANDS
from studio.tui.dialogs import Choice, pick
from studio.tui.state import AppState


async def show_palette(state: AppState) -> None:
    app = studio_of(state)
    keys = {id: app.preferences.keys.get(id, command.key).split(",")[0] for id, command in COMMANDS.items()}
    choices = [
        Choice(command.title, id, f"{keys[id]:<11}{command.help}")
        for id, command in COMMANDS.items()
        if id != "palette"
    ]
    if choice := await pick(app, "Commands", choices):
        app.main.action_command(choice.value)
