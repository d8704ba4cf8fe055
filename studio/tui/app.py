"""The application: it starts the engine, hands the panes their AppState, and stops everything at the end."""

import asyncio
import contextlib
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import App
from textual.dom import DOMNode
from textual.filter import LineFilter

from studio.errors import InputError
from studio.system.progress import conversions
from studio.text import unknown
from studio.tui.base_app import BaseApp
from studio.tui.main_screen import MainScreen
from studio.tui.preferences import Preferences, preferences_path
from studio.tui.themes import read_themes
from studio.tui.widgets import EscapeFilter

if TYPE_CHECKING:
    from studio.tui.last_visit import LastVisit
    from studio.tui.state import AppState

_SETTLING_SECONDS = 0.15
"""From the first full frame until background work starts, so that keys typed during start-up go first."""


class StudioApp(BaseApp):
    """The studio: it owns the engine, the preferences and the watch on the workspace's files."""

    TITLE = "Skill Studio"
    CSS_PATH = "studio.tcss"
    ENABLE_COMMAND_PALETTE = False  # Ours is a dialog like the others.

    state: "AppState"
    last_visit: "LastVisit"

    def __init__(self, root: Path) -> None:
        self._escape_filter = EscapeFilter()
        super().__init__()
        self.root = root
        self._warnings: list[str] = []
        self._stopping = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None
        try:
            self.preferences = Preferences.load()
        except InputError as error:
            self.preferences = Preferences()
            self._warnings.append(str(error))
        self._load_themes()
        if (theme := self.preferences.theme) not in self.available_themes:
            problem = unknown("theme", theme, self.available_themes, f"there is no themes/{theme}.toml")
            self._warnings.append(f"{preferences_path()}: {problem}")
        self.theme = theme if theme in self.available_themes else "dark"
        self._styled_with = self.get_css_variables()
        self.stylesheet.set_variables(self._styled_with)

    def refresh_css(self, animate: bool = True) -> None:
        """Only if the colours have changed. Choosing the first theme would parse every rule a second time."""
        if (variables := self.get_css_variables()) != self._styled_with:
            self._styled_with = variables
            super().refresh_css(animate)

    def update_styles(self, node: DOMNode, animate: bool = True) -> None:
        """A widget that is still being built gets its styles when it is mounted."""
        if node.is_attached:
            super().update_styles(node, animate)

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(self.preferences)
        return self.main

    def stop_from_thread(self, loop: asyncio.AbstractEventLoop) -> None:
        """Keep the unsaved text, which needs no help from the event loop, and then ask that loop to exit."""
        if self.ready.is_set():
            with contextlib.suppress(OSError):
                self.state.buffers.autosave.write(self.state.buffers.unsaved())
            self.last_visit.save()
        with contextlib.suppress(RuntimeError):  # It has closed already.
            loop.call_soon_threadsafe(self.exit)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self._escape_filter]

    async def offer_download(self, model: str, size: int | None) -> bool:
        from studio.tui.get_model import offer_download

        return await offer_download(self.state, model, size)

    async def on_ready(self) -> None:
        """Runs after the first frame."""
        from studio.tui.last_visit import LastVisit
        from studio.tui.routing.impact import ImpactWatch
        from studio.tui.state import AppState
        from studio.workspace import Workspace

        workspace, top_line = Workspace(self.root), self.main.opening_line
        with conversions.watch(lambda line: top_line.call_later(top_line.update, f" Skill Studio   {line}")):
            await asyncio.to_thread(workspace.draft.load)
        self.state = AppState(self, workspace, self.preferences)
        await self.main.mount_panes(self.state)
        ImpactWatch(self.state)
        self.last_visit = LastVisit(self.state)
        await self.last_visit.restore()
        if self.preferences.keys:
            self._check_remapped_keys()
        self.set_keymap(self.preferences.keymap)
        self._show_warnings()
        self._watcher = asyncio.create_task(self._watch_files())
        self.ready.set()
        self.call_after_refresh(self.set_timer, _SETTLING_SECONDS, self.started.set)

    def _check_remapped_keys(self) -> None:
        from studio.tui.help import remappable_keys  # The help's Markdown would slow every start.

        known = [entry.id for entry in remappable_keys(self.state)]
        for id in self.preferences.keys:
            if id not in known:
                self._warnings.append(f"{preferences_path()}: {unknown('command', id, known, 'remove it')}")

    async def action_quit(self) -> None:
        """Textual's own ctrl+q works in every view. Route it to the command, which keeps unsaved text first."""
        self.main.action_command("quit")

    def _load_themes(self) -> None:
        themes, problems = read_themes(self.root)
        self._warnings += problems
        for theme in themes.values():
            self.register_theme(theme)

    def _show_warnings(self) -> None:
        while self._warnings:
            self.state.notify(self._warnings.pop(0), "warning")

    async def _watch_files(self) -> None:
        await self.started.wait()
        watcher = await asyncio.to_thread(import_module, "studio.tui.file_watcher")  # It is slow to import.
        if self._stopping.is_set():
            return
        self._follow_files()  # In case they changed meanwhile.
        async for folders in watcher.changed_folders(self.root, self._stopping):
            if "skills" in folders:
                self._follow_files()
            if "themes" in folders:
                self._load_themes()
                self._show_warnings()
                self.mutate_reactive(App.theme)

    def _follow_files(self) -> None:
        self.state.reload()
        self.state.disk_changed.publish(None)

    async def on_unmount(self) -> None:
        self._stopping.set()
        self.started.set()
        if self._watcher:
            self.last_visit.save()
            self.state.cancel()
            await self._watcher
            await self.state.workspace.aclose()
