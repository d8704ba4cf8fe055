"""Noticing that files have changed on disk."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from pathlib import Path

from watchfiles import awatch

_NAMES = ("skills", "themes")
_RECHECK_MS = 500


async def changed_folders(root: Path, stop: asyncio.Event) -> AsyncIterator[set[str]]:
    """The names of the workspace's folders, skills and themes, in which something has just changed.

    A watch is on the folder and not on its name, so it begins again when one comes, goes or is replaced."""
    polling = None
    while not stop.is_set():
        folders = _find(root)
        try:
            async for names in _changes(root, folders, stop, polling):
                yield names
        except (OSError, RuntimeError):
            polling = True if _find(root) == folders else polling  # The system may have run out of watches.
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _RECHECK_MS / 1000)
        if not stop.is_set():
            yield set(_NAMES)


def _find(root: Path) -> dict[str, tuple[Path, int]]:
    found = {}
    for name in _NAMES:
        with suppress(OSError, RuntimeError):
            found[name] = (root / name).resolve(), (root / name).stat().st_ino
    return found


async def _changes(
    root: Path, folders: dict[str, tuple[Path, int]], stop: asyncio.Event, polling: bool | None
) -> AsyncIterator[set[str]]:
    watched = {path: name for name, (path, _) in folders.items()}
    watch = awatch(
        *watched,
        stop_event=stop,
        step=25,
        rust_timeout=_RECHECK_MS,
        yield_on_timeout=True,
        force_polling=polling,
        ignore_permission_denied=True,
    )
    async with aclosing(watch):
        async for changes in watch:
            # A new folder can get the number of the one just deleted.
            if _find(root) != folders or any(
                change.name == "deleted" and Path(path) in watched for change, path in changes
            ):
                return
            if changes:
                yield {watched.get(Path(path).parent, "skills") for _, path in changes}
