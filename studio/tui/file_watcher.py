"""Noticing that files have changed on disk."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from pathlib import Path

from watchfiles import Change, awatch

from studio.library.folder import SkillsFolder
from studio.system.folder_walk import NEVER_ENTERED, is_skill_md

_RECHECK_MS = 500
_DECIDE_THE_LAYOUT = (".gitignore", "studio.toml")


async def changed_folders(root: Path, stop: asyncio.Event) -> AsyncIterator[set[str]]:
    """Which of `skills` and `themes` have just changed.

    Only the folders that the loader lists are watched, and the watch begins again when one comes or goes."""
    unseen: set[str] = set()
    polling, folders = None, await asyncio.to_thread(_folders, root)
    while not stop.is_set():
        failed = False
        try:
            async for names in _changes(folders, unseen, stop, polling):
                yield names
        except (OSError, RuntimeError):
            failed = True
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _RECHECK_MS / 1000)
        if not stop.is_set():
            yield (unseen := {"skills", "themes"})
            before, folders = folders, await asyncio.to_thread(_folders, root)
            polling = True if failed and folders == before else polling  # The system has run out of watches.


def _folders(root: Path) -> dict[str, str]:
    """Each folder to watch, and what its files are: skills, themes, or nothing where only a skill's arrival counts."""
    listed = SkillsFolder(root / "skills").scan().folders
    holding = {folder for folder, keeps_files in listed.items() if keeps_files}
    above = {str(root)}
    for folder in holding:
        while (folder := os.path.dirname(folder)) in listed and folder not in above:
            above.add(folder)
    around = {
        folder for folder in listed if os.path.dirname(folder) in above or "skills" in folder.split(os.sep)
    }
    themes = {os.path.realpath(root / "themes"): "themes"} if (root / "themes").is_dir() else {}
    return dict.fromkeys(above | around, "") | dict.fromkeys(holding, "skills") | themes


async def _changes(
    folders: dict[str, str], unseen: set[str], stop: asyncio.Event, polling: bool | None
) -> AsyncIterator[set[str]]:
    """`unseen` may have changed before this watch began, and is reported once it has."""
    # Elsewhere than on Linux, the system watches a whole tree at no cost, and each further path is dear.
    is_recursive = sys.platform != "linux" and not polling
    watch = awatch(
        *(folder for folder in folders if not is_recursive or os.path.dirname(folder) not in folders),
        watch_filter=lambda _, path: os.path.basename(path) not in NEVER_ENTERED,
        stop_event=stop,
        step=25,
        rust_timeout=_RECHECK_MS,
        yield_on_timeout=True,
        force_polling=polling,
        recursive=is_recursive,
        ignore_permission_denied=True,
    )
    async with aclosing(watch):
        async for changes in watch:
            seen = [(change, path) for change, path in changes if os.path.dirname(path) in folders]
            if any(_changes_layout(change, path, folders) for change, path in seen):
                return
            if names := unseen | {folders[os.path.dirname(path)] for _, path in seen} - {""}:
                unseen = set()
                yield names


def _changes_layout(change: Change, path: str, folders: dict[str, str]) -> bool:
    name, kind = os.path.basename(path), folders[os.path.dirname(path)]
    if name in _DECIDE_THE_LAYOUT or (is_skill_md(name) and kind != "skills"):
        return True
    return change != Change.modified and (
        path in folders or name in ("skills", "themes") or os.path.isdir(path)
    )
