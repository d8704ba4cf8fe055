"""The base of the dialogs that only show something, and so let the footer's keys through."""

from textual.binding import Binding

from studio.tui.commands import COMMANDS, FOOTERS, MENU_KEYS
from studio.tui.dialogs import Dialog
from studio.tui.state import AppState
from studio.tui.views import close_views

_IN_FOOTERS = {id: COMMANDS[id] for footer in FOOTERS.values() for id in footer}


class PassingDialog(Dialog[None]):
    """The menu opens over it, and a command of the footer or of the paused bar closes it and runs."""

    state: AppState
    BINDINGS = [
        Binding(MENU_KEYS, "menu", show=False, priority=True, id="menu"),
        *(
            Binding(command.key or f"none:{id}", f"pass_on('{id}')", show=False, priority=True, id=id)
            for id, command in _IN_FOOTERS.items()
        ),
        *(
            Binding(command.paused, f"while_paused('{id}')", show=False)
            for id, command in COMMANDS.items()
            if command.paused
        ),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "while_paused":
            return self.state.main.check_action(action, parameters)
        return super().check_action(action, parameters)

    def action_menu(self) -> None:
        self.state.main.action_menu()

    def action_pass_on(self, id: str) -> None:
        close_views(self.app)
        self.state.main.action_command(id)

    action_while_paused = action_pass_on
