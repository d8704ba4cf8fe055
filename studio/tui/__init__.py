"""The screen. Only this package imports Textual, and it holds no engine logic."""

import asyncio
import gc
import sys
from pathlib import Path


def open_studio(root: Path) -> None:
    from studio.tui.app import StudioApp
    from studio.tui.terminal import reserved_terminal

    app = StudioApp(root)

    async def run() -> None:
        ready = asyncio.create_task(app.ready.wait())
        # What start-up made is here to stay, and a collection that went through it would hold up a keystroke.
        ready.add_done_callback(lambda _: gc.freeze())
        await app.run_async()

    with reserved_terminal():
        asyncio.run(run())
    sys.exit(app.return_code)
