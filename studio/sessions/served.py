"""Where a workspace's store is, for the commands and screens that read what a server has written."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from studio.sessions.sql.store import Store

STORE_VARIABLE = "STUDIO_STORE"
STORE_FILE = "store.db"
"""The default store, in `sessions/`."""


@contextmanager
def workspace_store(sessions: Path, location: str | None = None) -> Iterator["Store | None"]:
    """The store at `location`, else at STUDIO_STORE, else the default one. None if that was never written."""
    location = location or os.environ.get(STORE_VARIABLE)
    if not location and not (sessions / STORE_FILE).exists():
        yield None
        return
    from studio.sessions.sql.store import Store

    with closing(Store(location or sessions / STORE_FILE)) as store:
        yield store
