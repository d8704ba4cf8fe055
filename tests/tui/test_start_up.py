"""What the screen leaves until after its first frame."""

import subprocess
import sys

from benchmarks.program import copy_example

OPEN = """
import asyncio, sys
from pathlib import Path
from studio.tui.app import StudioApp

async def main():
    app = StudioApp(Path(sys.argv[1]))
    loaded = []
    app.ready.set = lambda: (loaded.extend(sys.modules), asyncio.Event.set(app.ready))
    async with app.run_test(size=(180, 48)):
        await app.ready.wait()
    print(*loaded, file=sys.__stdout__)

asyncio.run(main())
"""
LATER = {
    "aiohttp",
    "numpy",
    "studio.grounding",
    "studio.routing.router",
    "studio.runtime.turn_context",
    "studio.tools.live",
}


def test_the_panes_are_mounted_before_the_engine_is_imported(tmp_path):
    copy_example(tmp_path)
    loaded = set(subprocess.check_output([sys.executable, "-c", OPEN, tmp_path], text=True).split())
    assert "studio.tui.chat.pane" in loaded
    assert not loaded & LATER
