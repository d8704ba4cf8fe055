"""The screen. Only this package imports Textual, and it holds no engine logic."""

from pathlib import Path


def open_studio(root: Path) -> None:
    from studio.tui.app import StudioApp

    StudioApp(root).run()
