"""The base of the app: it handles input in order, and an exception closes only the view that raised it."""

import asyncio
import contextlib
import time
import traceback
import weakref
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any

from rich.text import Text
from textual import events
from textual.dom import DOMNode
from textual.errors import NoWidget
from textual.notifications import SeverityLevel
from textual.widget import Widget
from textual.worker import WorkerFailed

from studio.errors import StudioError, describe
from studio.system.storage import state_folder, write_atomically
from studio.text import printable
from studio.tui.key_sequences import LATIN_KEYS
from studio.tui.textual_compat import FaultTolerantApp, raised_in_drawing
from studio.tui.views import View, close_views

Work = Coroutine[Any, Any, Any]

_PATIENCE = 1.0
"""The longest that input waits for the input before it, or for a command, in seconds."""
_HIDDEN_SECONDS = 10
_FAULTS_A_SECOND = 20
"""More than this, and the main screen cannot be drawn."""


class BaseApp(FaultTolerantApp):
    """Gives a burst of input the same effect as slow typing, runs background work and contains faults."""

    def __init__(self) -> None:
        super().__init__()
        self.ready = asyncio.Event()
        """Set once the panes are mounted. Input waits for it."""
        self.last_key = 0.0
        """When a key was last pressed, on the monotonic clock. Background work gives way to typing."""
        self.faults: list[tuple[float, str]] = []
        """The time and traceback of the latest faults."""
        self.pending_input: asyncio.Queue[events.Event] = asyncio.Queue()
        self._input_holds: weakref.WeakKeyDictionary[Any, float] = weakref.WeakKeyDictionary()

    def tell(self, text: str, severity: SeverityLevel = "information") -> None:
        timeout = 4 if severity == "information" else 10
        self.notify(printable(text[:2000]), severity=severity, timeout=timeout, markup=False)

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

    def hold_input(self) -> None:
        """Make input wait for the current task, which is about to open a view or move the focus."""
        self._input_holds[asyncio.current_task()] = time.monotonic() + _PATIENCE

    def release_input(self) -> bool:
        """End the current task's hold on input, and return whether it had one."""
        return self._input_holds.pop(asyncio.current_task(), None) is not None

    async def typing_pause(self, seconds: float) -> None:
        """Await this before a question that no key asked for, or a letter of the next message could answer it."""
        while not self.pending_input.empty() or time.monotonic() < self.last_key + seconds:
            await asyncio.sleep(0.02)

    def on_mount(self) -> None:
        self._input_task = asyncio.create_task(self._deliver_input())

    async def on_unmount(self) -> None:
        self._input_task.cancel()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste) and not event.is_forwarded:
            self.pending_input.put_nowait(event)
        else:
            await super().on_event(event)

    async def _deliver_input(self) -> None:
        """Textual would send every key of a burst to the widget that had the focus when the burst began."""
        await self.ready.wait()
        typing, closing = False, None
        while True:
            event = await self.pending_input.get()
            self.last_key = time.monotonic() if isinstance(event, events.Key) else self.last_key
            try:
                was_typing, typing = typing, self._is_text(event)
                if was_typing and not typing:
                    await self._settle()
                if not (closing and self._repeats(event, *closing)):
                    closing = await self._deliver(event, typing)
            except Exception as error:
                self.report_fault(error)
            finally:
                self.pending_input.task_done()

    async def _deliver(self, event: events.Event, is_text: bool) -> tuple[events.Event, float] | None:
        """If the event closed a view, returns it with the time when that was done."""
        if not self.is_running:
            return None
        if not is_text and isinstance(event, events.Key):
            event = events.Key(latin, latin) if (latin := LATIN_KEYS.get(event.key)) else event
        if isinstance(event, events.MouseEvent):
            with contextlib.suppress(NoWidget):
                if not self.get_widget_at(*event.screen_offset)[0].is_attached:
                    return None  # Still drawn, such as a notification that has just expired.
        screen, depth = self.screen, len(self.screen_stack)
        is_deletion = isinstance(event, events.Key) and event.key in ("backspace", "delete")
        is_in_text_field = self._is_text(events.Key("a", "a"))  # It would take a letter.
        if is_deletion and is_in_text_field:
            with self.batch_update():  # A frame drawn while it settles would hold up the keys behind it.
                await super().on_event(event)
                await self._settle()
            screen.check_idle()
        else:
            await super().on_event(event)
            if not is_text and not isinstance(event, events.MouseMove):
                await self._settle()
        if screen not in self.screen_stack and (
            len(self.screen_stack) < depth or isinstance(event, events.MouseUp)
        ):
            return event, events.Event().time
        return None

    def _is_text(self, event: events.Event) -> bool:
        key = event if isinstance(event, events.Key) else None
        return bool(
            key
            and self.is_running
            and self.focused
            and self.focused.check_consume_key(key.key, key.character)
        )

    def _repeats(self, event: events.Event, closing: events.Event, closed_at: float) -> bool:
        """Whether this is the second half of a double Enter or double click whose first half closed a view."""
        if isinstance(event, events.Key) and isinstance(closing, events.Key):
            return event.key == closing.key == "enter" and event.time < closed_at
        if isinstance(event, events.MouseDown | events.MouseUp) and isinstance(closing, events.MouseUp):
            is_soon = event.time - closing.time <= self.CLICK_CHAIN_TIME_THRESHOLD
            return is_soon and event.screen_offset == closing.screen_offset
        return False

    async def _settle(self) -> None:
        """Wait for the effects of the input so far: its binding, the message that posts, and any command."""
        screen = self.screen
        await self._flush_messages()
        await self._flush_messages()
        held = False
        while any(not task.done() and time.monotonic() < end for task, end in self._input_holds.items()):
            held = True
            await asyncio.sleep(0.002)
        if held or screen not in self.screen_stack[-1:]:
            await self._flush_messages()

    async def _flush_messages(self) -> None:
        """Follow the way that messages bubble, from the focused widget up to the app."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                for node in (self.focused or self.screen).ancestors_with_self if self.is_running else ():
                    reached = asyncio.Event()
                    if node.call_later(reached.set):
                        await reached.wait()

    def report_fault(self, error: Exception) -> None:
        cause = error.error if isinstance(error, WorkerFailed) else error
        now, report = time.monotonic(), state_folder() / "last-fault.txt"
        self.faults = [*self.faults[-_FAULTS_A_SECOND:], (now, "".join(traceback.format_exception(cause)))]
        with contextlib.suppress(OSError):
            write_atomically(report, self.faults[-1][1])
        summary = f"{printable(describe(cause))}\nUnsaved text is kept. Details: {report}"
        widgets = _widgets_in(cause)
        views = [node for widget in widgets for node in widget.ancestors_with_self if isinstance(node, View)]
        if not self.ready.is_set() or (len(self.faults) > _FAULTS_A_SECOND and now - self.faults[0][0] < 1):
            self.exit(return_code=1, message=Text(f"Skill Studio stopped on a fault: {summary}"))
        elif view := next((view for view in views if view in self.screen_stack), None):
            close_views(self, self.screen_stack.index(view))
            self.uninstall_screen(view)
            self.tell(f"That view closed on a fault: {summary}", "error")
        else:
            if widgets and widgets[-1] not in self.screen_stack and raised_in_drawing(cause):
                self._hide_for_a_while(widgets[-1])
            self.tell(f"A fault in Skill Studio: {summary}", "error")

    def _hide_for_a_while(self, widget: Widget) -> None:
        """A widget that raises while it is laid out or drawn would otherwise stop every frame."""
        widget.display = False
        self.set_timer(_HIDDEN_SECONDS, lambda: setattr(widget, "display", True))


def spawned(method: Callable[..., Work]) -> Callable[..., None]:
    """For a widget's async action, which could not otherwise await a dialog. It holds input, as in `spawn`."""

    @wraps(method)
    def start(widget: Any, *arguments: Any) -> None:
        widget.app.spawn(method(widget, *arguments), widget, holds_input=True)

    return start


def _widgets_in(error: BaseException) -> list[Widget]:
    """The widgets whose methods are in the traceback, outermost first."""
    owners = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
    return [owner for owner in owners if isinstance(owner, Widget)]
