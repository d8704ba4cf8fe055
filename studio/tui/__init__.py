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

_NEEDED_SOON = (
    "studio.authoring.language.completion",
    "studio.runtime.preview",
    "studio.runtime.prompt_start",
    "studio.runtime.turn",
    "studio.models.live",
    "studio.library.json_data.dialects",
)
"""Imported on a thread once the panes are drawn, so that neither they, the first key nor the first turn wait for it."""


def open_studio(root: Path, inbox: "tuple[Source, str | None] | None" = None) -> None:
    """With `inbox`, a source and an agent, it starts on the Inbox screen."""
    gc.disable()  # Until the panes are up: start-up makes many objects and little garbage.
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
        started = asyncio.create_task(app.started.wait())
        started.add_done_callback(lambda _: app.call_later(_finish_starting, root))
        await app.run_async(auto_pilot=start_inbox if inbox else None)

    runner = asyncio.Runner()
    with reserved_terminal(partial(app.stop_from_thread, runner.get_loop())), runner:
        runner.run(run())
    sys.exit(app.return_code)


def _finish_starting(root: Path) -> None:
    # What start-up made is here to stay, and a collection that went through it would hold up a keystroke.
    gc.freeze()
    gc.enable()
    asyncio.get_running_loop().run_in_executor(None, _prepare, root)


def _prepare(root: Path) -> None:
    """On one thread, since a keystroke waits in turn for each that is busy."""
    from studio.authoring.editor_schemas import refresh_schemas

    for module in _NEEDED_SOON:
        import_module(module)
    refresh_schemas(root)


def preload_libraries(platform: str) -> None:
    """On Windows, importing numpy can hang once a thread is reading standard input (numpy issue 24290)."""
    if platform == "win32":
        import_module("numpy")
