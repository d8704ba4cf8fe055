"""The screen. Only this package imports Textual, and it holds no engine logic."""

import gc
import sys
from pathlib import Path


def open_studio(root: Path) -> None:
    # Painting makes many short-lived objects. At the default threshold, full collections took a third of a keystroke.
    gc.set_threshold(30_000, 20, 50)
    # Routing and lint run on threads, and the event loop waits this long for them after each read or write.
    sys.setswitchinterval(0.001)

    from studio.tui.app import StudioApp

    StudioApp(root).run()
