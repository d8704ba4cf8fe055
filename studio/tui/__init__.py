"""The screen. Only this package imports Textual, and it holds no engine logic."""

import asyncio
import gc
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from studio.traffic.source import Source


def open_studio(root: Path, inbox: "tuple[Source, str | None] | None" = None) -> None:
    """With `inbox`, a source and an agent, it starts on the Inbox screen."""
    from studio.tui.app import StudioApp
    from studio.tui.terminal import reserved_terminal
    from studio.tui.textual_compat import install_input_decoder

    preload_libraries(sys.platform)
    install_input_decoder()
    app = StudioApp(root)

    async def start_inbox(pilot: object) -> None:
        await app.ready.wait()
        if inbox:
            from studio.tui.inbox.screen import open_inbox

            app.spawn(open_inbox(app.state, *inbox))

    async def run() -> None:
        ready = asyncio.create_task(app.ready.wait())
        # What start-up made is here to stay, and a collection that went through it would hold up a keystroke.
        ready.add_done_callback(lambda _: gc.freeze())
        await app.run_async(auto_pilot=start_inbox if inbox else None)

    runner = asyncio.Runner()
    with reserved_terminal(partial(app.stop_from_thread, runner.get_loop())), runner:
        runner.run(run())
    sys.exit(app.return_code)


def preload_libraries(platform: str) -> None:
    """On Windows, importing numpy can hang once a thread is reading standard input (numpy issue 24290)."""
    if platform == "win32":
        import_module("numpy")
