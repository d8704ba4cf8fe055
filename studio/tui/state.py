"""The state that the panes share."""

import asyncio
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from textual.signal import Signal

from studio import events as ev
from studio.authoring.editing.buffers import Buffers
from studio.debug.breakpoints import Breakpoints
from studio.errors import InputError
from studio.library.library import Library
from studio.messages import Attachment
from studio.sessions.session import Session
from studio.trace import StepTrace, TurnTrace
from studio.tui.answering_models import AnsweringModels
from studio.tui.approval_prompts import ScreenSupervisor
from studio.tui.base_app import BaseApp
from studio.tui.coalescing_worker import CoalescingWorker
from studio.tui.preferences import Preferences
from studio.tui.trust_prompt import ask_for_trust
from studio.tui.views import close_views
from studio.workspace import Workspace

if TYPE_CHECKING:
    from studio import Debugger, Preview, Turn
    from studio.tui.main_screen import MainScreen

ONE_TURN_OPTIONS = dict.fromkeys(("hint", "confirm", "staff"))
"""Cleared when the chat takes over a turn's options, or each later message would repeat a yes or an approval."""


class FileLocation(NamedTuple):
    """A place to open in the editor. The path starts at the workspace's root."""

    path: str
    line: int = 1
    column: int = 1
    focus: bool = True


class AppState:
    """The draft, the conversation and the selection. Panes subscribe to its signals and never call each other."""

    def __init__(self, app: BaseApp, workspace: Workspace, preferences: Preferences) -> None:
        self.app, self.workspace, self.preferences = app, workspace, preferences
        self.main = cast("MainScreen", app.screen_stack[0])
        self.notify, self.spawn = app.tell, app.spawn
        self.buffers = Buffers(workspace.draft)
        library, runnable = workspace.draft.load_both(rescan=False)
        self.library = library
        """The draft with the editor's unsaved text, errors and all."""
        self.runnable = runnable
        """The same, with the last good version of each broken file."""
        self.published = False
        """Whether the chat runs the published release instead."""
        self.options = ev.Options()
        self.session: Session = workspace.session()
        self.supervisor = ScreenSupervisor(app)
        self.turn: Turn | None = None
        """The turn that is running."""
        self._turn_ended = asyncio.Event()
        self.trace: TurnTrace | None = None
        """The turn that the panels show."""
        self.rewound: TurnTrace | None = None
        """Set while `trace` is a finished turn as it stood at an earlier moment."""
        self.breakpoints = Breakpoints()
        self.typed = ""
        """The text in the chat input."""
        self.attached: tuple[Attachment, ...] = ()
        """The files that will go with the chat's next message."""
        self.preview: Preview | None = None
        """The route of that text."""
        self.editing = ""
        """The path of the file that the editor shows."""
        self.area = "chat"
        """The area that has the focus: skills, editor, chat or panels."""
        self.is_writing = False
        """Whether the author last turned to the files, and not to the chat or a turn."""
        self._step: str | None = None
        self.chosen_llm: str | None = None
        """The model that the author chose for the chat. A fork's may stand in for it in `options`."""
        self._asking_for_trust = asyncio.Lock()
        self._rescan = self._skipped_reload = False
        self._reloads = CoalescingWorker(self._reload, self.spawn)

        self.library_changed: Signal[Library] = Signal(app, "library_changed")
        self.settings_changed: Signal[None] = Signal(app, "settings_changed")
        self.session_changed: Signal[None] = Signal(app, "session_changed")
        self.event_arrived: Signal[ev.Event] = Signal(app, "event_arrived")
        self.view_changed: Signal[None] = Signal(app, "view_changed")
        """`trace` or `step` is another one, or has moved on by more than streamed text."""
        self.preview_changed: Signal[None] = Signal(app, "preview_changed")
        self.file_requested: Signal[FileLocation] = Signal(app, "file_requested")
        self.editor_changed: Signal[None] = Signal(app, "editor_changed")
        """The editor shows another file, or text was typed or saved."""
        self.layout_changed: Signal[None] = Signal(app, "layout_changed")
        self.disk_changed: Signal[None] = Signal(app, "disk_changed")
        """Something under skills/ was written, whether or not the draft differs for it."""
        self.answering = AnsweringModels(self)

    @cached_property
    def debugger(self) -> "Debugger":
        """Made on first use, since it imports the whole engine."""
        from studio.debug.debugger import Debugger

        return Debugger(self.breakpoints)

    def enter_area(self, area: str) -> None:
        """Going to the panels is no change of activity: they go on showing what they did."""
        self.area = area
        if area != "panels":
            self.is_writing = area != "chat"
        self.layout_changed.publish(None)

    def set_writing(self, is_writing: bool) -> None:
        if is_writing != self.is_writing:
            self.is_writing = is_writing
            self.layout_changed.publish(None)

    def open_file(self, path: str, line: int = 1, column: int = 1) -> None:
        """Show a file in the editor, closing the views that would hide it."""
        close_views(self.app)
        self.file_requested.publish(FileLocation(path, line, column))

    async def caught_up(self) -> None:
        """Wait until `library` holds every keystroke so far."""
        self.reload()
        await self._reloads.finished()

    def reload(self, *, rescan: bool = True) -> None:
        """Read the draft again off the event loop. Calls made meanwhile trigger one more reading."""
        self._rescan |= rescan
        self._reloads.request()

    async def _reload(self) -> None:
        rescan, self._rescan = self._rescan, False
        library, runnable = await asyncio.to_thread(self.workspace.draft.load_both, rescan=rescan)
        is_overtaken = self._reloads.outdated.is_set() and not self._skipped_reload
        # Never twice in a row, or steady typing could hide every result.
        self._skipped_reload = is_overtaken
        if library is not self.library and not is_overtaken:
            self.library, self.runnable = library, runnable
            self.drop_stale_options()
            self.library_changed.publish(library)

    def drop_stale_options(self) -> None:
        config, options = self.runnable.config, self.options
        if self.published or self.runnable.config_errors:
            return
        if options.agent and options.agent not in config.agents:
            self.choose(agent=None)
        if options.channel and options.channel not in config.channels:
            self.choose(channel=None)

    def chat_library(self) -> Library:
        """The version that the chat runs, as last loaded."""
        return self.workspace.release() if self.published else self.runnable

    async def fresh_library(self) -> Library:
        """The version that the chat runs, including a keystroke of a moment ago."""
        return await asyncio.to_thread(
            self.workspace.release if self.published else self.workspace.draft.load_runnable
        )

    async def trusted(self, library: Library) -> Library:
        """Pass a version through this before any of its code, commands or addresses are used. It may ask."""
        async with self._asking_for_trust:
            self.buffers.trust_unsaved()
            await ask_for_trust(self.app, self.buffers.trust, library, self.workspace)
        return library

    def choose(self, **options: Any) -> None:
        self.chosen_llm = options.get("llm", self.chosen_llm)
        self.options = self.options.changed(**options)
        self.settings_changed.publish(None)

    def switch_session(self, session: Session) -> None:
        """Go on in another conversation, with the options of its last turn and the chat's fixtures.

        A model that the author did not choose for the chat ends with its conversation, or its forked turn."""
        self.require_idle()
        session.fixtures = self.session.fixtures | session.fixtures
        self.session, origin = session, session.header.forked_from
        options = dict(session.latest.started.options) | ONE_TURN_OPTIONS if session.latest else {}
        if not options or (origin and origin.turn >= len(session.turns)):
            options["llm"] = self.chosen_llm
        self.options = self.options.changed(**options)
        self.settings_changed.publish(None)
        self.show(session.latest)
        self.session_changed.publish(None)

    def require_idle(self) -> None:
        if self.turn:
            state = "paused. Continue it" if self.debugger.pause else "running. Wait for it"
            raise InputError(f"A turn is {state}, or press ctrl+c to cancel it.")

    async def start(self, message: str) -> "Turn":
        """A turn on the chat's version, options and session, ready to `run`."""
        library = await self.trusted(await self.fresh_library())
        self.require_idle()
        turn = self.workspace.turn(
            message,
            self.options,
            self.session,
            attachments=self.attached,
            supervisor=self.supervisor,
            library=library,
        )
        if self.attached:
            self.set_attached(())
        return turn

    def set_attached(self, attachments: tuple[Attachment, ...]) -> None:
        self.attached = attachments
        self.settings_changed.publish(None)

    async def run(self, turn: "Turn") -> None:
        """Run a turn of `session` in the chat and the panels."""
        self.require_idle()
        self.turn, self._turn_ended = turn, asyncio.Event()
        self.app.release_input()
        turn.watch(self.debugger)
        try:
            async for event in turn:
                if isinstance(event, ev.TurnStarted):
                    self.set_writing(False)
                    self.show(turn.trace)
                elif self.trace is turn.trace and not isinstance(event, ev.TextDelta):
                    self.view_changed.publish(None)
                self.event_arrived.publish(event)
        finally:
            self.turn, self.debugger.pace = None, "continue"
            self._turn_ended.set()
            self.view_changed.publish(None)
            self.app.refresh_bindings()

    def cancel(self) -> None:
        if self.turn:
            self.turn.cancel()

    async def stop_turn(self) -> None:
        """Cancel the running turn, if there is one, and wait for it to end."""
        self.cancel()
        await self.until_idle()

    async def until_idle(self) -> None:
        if self.turn:
            await self._turn_ended.wait()

    def show(self, trace: TurnTrace | None, step: str | None = None) -> None:
        """Point the panels at a turn, and at one of its steps."""
        self.trace, self._step = trace, step
        self.rewound = self.rewound if trace is self.rewound else None
        self.view_changed.publish(None)

    @property
    def running_trace(self) -> TurnTrace | None:
        """The trace of the running turn, once that has started."""
        return self.turn.trace if self.turn and self.turn.has_started else None

    @property
    def selected_turn(self) -> int:
        """The number of the turn that the panels show, else of the session's last."""
        last = len(self.session.turns)
        return min(self.trace.started.turn, last) if self.trace else last

    @property
    def step(self) -> StepTrace | None:
        """The step that the panels show: the selected one, else the latest to start."""
        if self.trace is None:
            return None
        pause = self.debugger.pause if self.trace is self.running_trace else None
        step = self.trace.steps.get(pause.spot.step) if pause else None
        if pause and step and self._step in (None, step.name):
            return replace(step, started=pause.upcoming()) if pause.upcoming else step
        if self._step in self.trace.steps:
            return self.trace.steps[self._step]
        started = {step.started.at: step for step in self.trace.steps.values() if step.started}
        return started[max(started)] if started else self.trace.first_step
