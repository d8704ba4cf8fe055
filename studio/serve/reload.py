"""The release that a worker has loaded, kept the same as the other workers'."""

import asyncio
import logging
import os
from pathlib import Path

from studio.errors import StudioError, describe
from studio.library.library import Library
from studio.library.skill import digest
from studio.models.live import LiveModels
from studio.serve.preflight import chains, require_servable, warnings
from studio.serve.settings import Settings
from studio.system.storage import state_folder, write_atomically
from studio.text import printable
from studio.workspace import Workspace

log = logging.getLogger("studio.serve")


def announce(marker: Path, release: str) -> str:
    """The random part makes a reload of the same release count too, since .env may have changed."""
    write_atomically(marker, line := f"{release} {os.urandom(8).hex()}")
    return line


class LoadedRelease:
    """A reload reaches one worker, which writes the marker. Each reads it before each request, so none lags."""

    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self.workspace, self.settings = workspace, settings
        self.marker = settings.marker or state_folder() / "serve" / digest(str(workspace.root))
        self._seen = ""
        self._library: Library | None = None
        self._lock = asyncio.Lock()

    async def library(self) -> Library:
        if self._library is None or self._announced() != self._seen:
            async with self._lock:
                await self._follow()
        assert self._library
        return self._library

    async def reload(self) -> Library:
        """Load the published release. If it is unfit this raises, and every worker stays as it was."""
        async with self._lock:
            library = await self._load(None)
            self._seen = await asyncio.to_thread(announce, self.marker, library.version)
            self._library = library
        for warning in warnings(self.workspace, library, self.settings):
            log.warning("%s", printable(warning))
        return library

    async def _follow(self) -> None:
        line = self._announced()
        release = line.partition(" ")[0] or None
        if self._library is None:
            # The shared marker may be left from long ago, so only a server's own says where to start.
            self._library = await self._load(release if self.settings.marker else None)
        elif line != self._seen and release:
            try:
                self._library = await self._load(release)
            except (StudioError, OSError) as error:
                log.error("still on release %s: %s", self._library.version, printable(describe(error)))
        self._seen = line

    async def _load(self, release: str | None) -> Library:
        def checked() -> Library:
            library = self.workspace.release(release) if release else self.workspace.read()
            require_servable(self.workspace, library, self.settings)
            return library

        library = await self.workspace.pin(await asyncio.to_thread(checked))
        if isinstance(models := self.workspace.live_models(library), LiveModels):
            for _, llm in chains(library, self.settings):
                await models.ready(llm)
        return library

    def _announced(self) -> str:
        try:
            return self.marker.read_text()
        except OSError:
            return ""
