"""The application: it starts the engine, hands the panes their AppState, and stops everything at the end."""

import asyncio
import contextlib
import contextvars
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from textual.app import App
from textual.filter import LineFilter

from studio.errors import InputError
from studio.text import unknown
from studio.tui.base_app import BaseApp
from studio.tui.escape_filter import EscapeFilter
from studio.tui.main_screen import MainScreen
from studio.tui.preferences import Preferences, preferences_path
from studio.tui.themes import read_themes

if TYPE_CHECKING:
    from studio.tui.state import AppState


def studio_of(state: "AppState") -> "StudioApp":
    return cast(StudioApp, state.app)


class StudioApp(BaseApp):
    TITLE = "Skill Studio"
    CSS_PATH = "studio.tcss"
    ENABLE_COMMAND_PALETTE = False  # Ours is a dialog like the others.

    state: "AppState"

    def __init__(self, root: Path) -> None:
        self._no_escapes = EscapeFilter()
        super().__init__()
        self.root = root
        self._event_loop: asyncio.AbstractEventLoop | None = None
        self._complaints: list[str] = []
        self._stopping = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None
        try:
            self.preferences = Preferences.load()
        except InputError as error:
            self.preferences = Preferences()
            self._complaints.append(str(error))
        self._load_themes()
        wanted = self.preferences.theme
        if wanted not in self.available_themes:
            remedy = f"this workspace has no themes/{wanted}.toml"
            self._complaints.append(
                f"{preferences_path()}: {unknown('theme', wanted, self.available_themes, remedy)}"
            )
        self.theme = wanted if wanted in self.available_themes else "dark"

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(self.preferences)
        return self.main

    def on_mount(self) -> None:
        self._event_loop, self._loop_context = asyncio.get_running_loop(), contextvars.copy_context()
        if self._stopping.is_set():
            self.exit()

    def stop_from_thread(self) -> None:
        """Keep the unsaved text, which needs no help from the event loop, and then ask that loop to exit."""
        if self.ready.is_set():
            with contextlib.suppress(OSError):
                self.state.buffers.journal.write(self.state.buffers.unsaved())
        if self._event_loop is None:
            self._stopping.set()
        else:
            with contextlib.suppress(RuntimeError):  # It has closed already.
                self._event_loop.call_soon_threadsafe(self.exit, context=self._loop_context)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self._no_escapes]

    async def on_ready(self) -> None:
        """Runs after the first frame."""
        from studio.tui.routing.impact import ImpactWatch
        from studio.tui.state import AppState
        from studio.workspace import Workspace

        self.state = AppState(self, Workspace(self.root))
        await self.main.mount_panes(self.state)
        ImpactWatch(self.state)
        self.apply_keys()
        self._complain()
        self._watcher = asyncio.create_task(self._watch_files())
        self.ready.set()

    async def action_quit(self) -> None:
        """Textual's own ctrl+q comes before the screen's, which first makes sure of the unsaved text."""
        if self.main.state:
            self.main.action_command("quit")
        else:
            self.exit()

    def apply_keys(self) -> None:
        from studio.tui.help import remappable_keys

        known = [entry.id for entry in remappable_keys(self)] if self.preferences.keys else []
        for id in (id for id in self.preferences.keys if id not in known):
            self._complaints.append(f"{preferences_path()}: {unknown('command', id, known, 'remove it')}")
        self.set_keymap({id: key for id, key in self.preferences.keys.items() if key})

    def _load_themes(self) -> None:
        self.theme_files, problems = read_themes(self.root)
        self._complaints += problems
        for theme in self.theme_files.values():
            self.register_theme(theme)

    def _complain(self) -> None:
        while self._complaints:
            self.state.notify(self._complaints.pop(0), "warning")

    async def _watch_files(self) -> None:
        from studio.tui.file_watcher import changed_folders

        async for folders in changed_folders(self.root, self._stopping):
            if "skills" in folders:
                self.state.reload()
                self.state.disk_changed.publish(None)
            if "themes" in folders:
                self._load_themes()
                self._complain()
                self.mutate_reactive(App.theme)

    async def on_unmount(self) -> None:
        self._stopping.set()
        if self._watcher:
            self.state.cancel()
            await self._watcher
            await self.state.workspace.aclose()
