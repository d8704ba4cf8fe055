"""The command palette's entries."""

from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider

from studio.tui.commands import COMMANDS, Command
from studio.tui.main_screen import MainScreen


class Commands(Provider):
    def _entries(self) -> list[tuple[Command, str, partial[None]]]:
        screen = self.screen
        if not isinstance(screen, MainScreen):
            return []
        keys = {id: screen.preferences.keys.get(id, one.key) for id, one in COMMANDS.items()}
        return [
            (one, " · ".join(filter(None, [keys[id], one.help])), partial(screen.action_command, id))
            for id, one in COMMANDS.items()
        ]

    async def discover(self) -> Hits:
        for command, help, run in self._entries():
            yield DiscoveryHit(command.title, run, help=help)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for command, help, run in self._entries():
            if score := matcher.match(command.title) or 0.01 * (query.casefold() in help.casefold()):
                yield Hit(score, matcher.highlight(command.title), run, help=help)
