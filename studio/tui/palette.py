"""The command palette: every command, found by its name or by what it does."""

from studio.tui.app import studio_of
from studio.tui.commands import COMMANDS
from studio.tui.desk import Desk
from studio.tui.dialogs import Choice, pick


async def show_palette(desk: Desk) -> None:
    app = studio_of(desk)
    keys = {id: app.preferences.keys.get(id, one.key).split(",")[0] for id, one in COMMANDS.items()}
    choices = [
        Choice(one.title, id, f"{keys[id]:<11}{one.help}") for id, one in COMMANDS.items() if id != "palette"
    ]
    if choice := await pick(app, "Commands", choices):
        app.main.action_command(choice.value)
