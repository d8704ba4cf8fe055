"""The base of the app, which runs background work."""

import asyncio
import weakref
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any

from textual.dom import DOMNode

from studio.errors import StudioError, describe
from studio.tui.input_order import OrderedInputApp

Work = Coroutine[Any, Any, Any]


class BaseApp(OrderedInputApp):
    """What panes and dialogs need of the app: ordered input, contained faults and background work."""

    def __init__(self) -> None:
        super().__init__()
        self.started = asyncio.Event()
        """Set a moment after the panes are drawn. Work that nobody is waiting for waits for it."""

    async def offer_download(self, model: str, size: int | None) -> bool:
        """Whether the author agrees to download a model."""
        raise NotImplementedError

    def spawn(self, work: Work, owner: DOMNode | None = None, *, holds_input: bool = False) -> None:
        """Run work that may await dialogs, until its owner closes. An error becomes a notification.

        With `holds_input`, the next key waits until the work ends, opens a dialog or calls `release_input`."""

        async def guarded() -> None:
            if holds_input:
                self.hold_input()
            try:
                await work
            except (StudioError, OSError) as error:
                self.tell(describe(error), "error")
            except Exception:
                if self.is_running:  # At exit the panes may go before the work is cancelled.
                    raise

        job = guarded()
        worker = (owner or self).run_worker(job)
        for coroutine in (job, work):  # Quitting may drop them unstarted, which Python would warn of.
            weakref.finalize(worker, coroutine.close)


def spawned(method: Callable[..., Work]) -> Callable[..., None]:
    """For a widget's async action, which could not otherwise await a dialog. It holds input, as in `spawn`."""

    @wraps(method)
    def start(widget: Any, *arguments: Any) -> None:
        widget.app.spawn(method(widget, *arguments), widget, holds_input=True)

    return start
