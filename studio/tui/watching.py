"""Noticing that files have changed on disk."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from watchfiles import awatch


async def changed_folders(root: Path, stop: asyncio.Event) -> AsyncIterator[set[str]]:
    """The names of the workspace's folders, skills and themes, in which something has just changed."""
    folders = {name: (root / name).resolve() for name in ("skills", "themes") if (root / name).is_dir()}
    for polling in (None, True):  # The system may have run out of watches.
        try:
            async for changes in awatch(
                *folders.values(),
                stop_event=stop,
                step=25,
                force_polling=polling,
                ignore_permission_denied=True,
            ):
                paths = [Path(path) for _, path in changes]
                themed = [path for path in paths if path.parent == folders.get("themes")]
                yield {
                    name
                    for name, found in (("themes", themed), ("skills", len(paths) > len(themed)))
                    if found
                }
        except (OSError, RuntimeError):
            continue
        return
