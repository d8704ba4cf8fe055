"""The base of everything that opens over the main screen, with the one rule for closing it."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from textual.app import App, ComposeResult
from textual.await_complete import AwaitComplete
from textual.screen import Screen

Value = TypeVar("Value")


class View(Screen[Value | None]):
    """A dialog or a page. It closes once, however often it is dismissed, and its workers end when it does."""

    KEPT = False
    """Whether it lives on, and its workers with it, while it is closed."""

    def __init__(self, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.result: Value | None = None
        self.dismissed = asyncio.Event()

    def compose_body(self) -> ComposeResult:
        """What goes inside the frame that a dialog or a page draws."""
        yield from ()

    def dismiss(self, result: Value | None = None) -> AwaitComplete:
        """A view that another covers has its result at once, and leaves the screen along with that other."""
        app = self.app
        if app.is_running and self in app.screen_stack and not self.dismissed.is_set():
            self.result = result
            self.dismissed.set()
            if not self.KEPT:
                self.workers.cancel_node(self)
            while isinstance(top := app.screen, View) and top.dismissed.is_set():
                app.pop_screen()
        return AwaitComplete()

    def action_close(self) -> None:
        self.dismiss()

    def call_after_refresh(self, callback: Callable[..., Any], *args: Any, **kwargs: Any) -> bool:
        """The next refresh may be that of another screen, after this one's widgets have gone."""
        return super().call_after_refresh(
            lambda: callback(*args, **kwargs) if self in self.app.screen_stack else None
        )


def close_views(app: App[Any], lowest: int = 1) -> None:
    """Close the view at this place in the screen stack and all above it. By default, go to the main screen."""
    for view in reversed(app.screen_stack[lowest:]):
        view.dismiss()
