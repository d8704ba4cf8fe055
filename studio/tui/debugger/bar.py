"""The bar above the footer: where the turn is paused, or which moment of a finished one the panels show."""

from textual.binding import Binding
from textual.content import Content
from textual.widgets import Input, Static, TextArea

from studio import events as ev
from studio.debug.pause import Pause
from studio.debug.timeline import Timeline
from studio.formatting import format_pause_point, seconds
from studio.text import one_line
from studio.tui.base_app import spawned
from studio.tui.chat.advice import stale_remark
from studio.tui.chat.composer import Composer
from studio.tui.commands import COMMANDS
from studio.tui.key_hints import key_hint, key_of, link, menu_key
from studio.tui.state import AppState
from studio.tui.widgets import Pane, join_lines, muted, spread, styled

_PAUSED_KEYS = {
    "debug.continue": "continue",
    "debug.next": "next step",
    "debug.into": "into",
    "debug.edit": "edit",
    "debug.request": "request",
    "debug.stop": "stop",
}


def bar_of(state: AppState) -> "DebugBar":
    """Mounted by the first debugger command, since nothing can pause before one."""
    if found := state.main.query(DebugBar):
        return found.first()
    state.main.mount(bar := DebugBar(state))
    return bar


class DebugBar(Static):
    """Shows the breakpoints, the pause or the position in a timeline, with the keys that apply."""

    DEFAULT_CSS = """
    DebugBar { dock: bottom; margin-bottom: 1; height: auto; padding: 0 1; background: $surface; }
    DebugBar.-paused { background: $warning 18%; }
    DebugBar.-rewound { background: $primary 18%; }
    """
    BINDINGS = [
        Binding("left", "move(-1)", "back", False, "←"),
        Binding("right", "move(1)", "forward", False, "→"),
        Binding("home", "move(-1000000)", "first", False),
        Binding("end", "move(1000000)", "last", False),
        Binding("f", "fork", "fork here", False),
        Binding("escape", "leave", "leave", False, "esc"),
    ]

    def __init__(self, state: AppState) -> None:
        super().__init__(id="debug")
        self.state = state
        self.timeline: Timeline | None = None
        self.auto_links = False
        self._took_focus = False

    def on_mount(self) -> None:
        for signal in (self.state.view_changed, self.state.layout_changed):
            signal.subscribe(self, lambda _: self.redraw())
        self.state.event_arrived.subscribe(self, self._on_event)
        self.redraw()

    def _on_event(self, event: ev.Event) -> None:
        if isinstance(event, ev.Paused) and self.state.running_trace:
            self.state.set_writing(False)
            self.state.show(self.state.running_trace)
            self._take_focus_from_chat()
        elif isinstance(event, ev.Resumed | ev.TurnFinished):
            self.redraw()
        if isinstance(event, ev.TurnFinished) and self._took_focus:
            self._took_focus = False
            if self.state.area == "panels":
                self.state.main.action_go_to("chat")
        if isinstance(event, ev.Paused | ev.Resumed):
            self.screen.refresh_bindings()

    def _take_focus_from_chat(self) -> None:
        """So that plain letters step. Someone who has begun the next message is left to type it."""
        focused = self.screen.focused
        if isinstance(focused, Composer) and not focused.text:
            self._took_focus = True
            self.state.main.action_go_to("panels")

    def redraw(self) -> None:
        pause, timeline = self.state.debugger.pause, self.timeline if self.state.rewound else None
        lines = self._paused(pause) if pause else self._rewound(timeline) if timeline else self._armed()
        if self.has_focus and not timeline:
            self.screen.query_one("#chat", Pane).take_focus()
        self.display, self.can_focus = bool(lines), bool(timeline)
        self.update_classes({"-paused": bool(pause), "-rewound": bool(timeline)})
        self.update(join_lines(line.truncate(self._width, ellipsis=True) for line in lines))

    @property
    def _width(self) -> int:
        return self.app.size.width - 2

    def _paused(self, pause: Pause) -> list[Content]:
        forecast = pause.forecast()
        remark = pause.spot.failure or (forecast and f"will not run: {forecast}") or ""
        if arguments := pause.value("arguments"):
            remark = arguments.read()
        elif pause.spot.point in ("route", "result") and not remark:
            remark = pause.values[0].read()
        trace = self.state.running_trace
        edits = trace.edits if trace else []
        marks = dict.fromkeys(f"{edit.step} {edit.what}".strip() for edit in edits if edit.spot == pause.spot)
        labels = _PAUSED_KEYS
        if trace and trace.stale_steps:
            remark = f"{stale_remark(trace)} {remark}"
            labels = {"debug.rerun": "rerun stale"} | labels
        where = styled(
            (f"‖ Paused {one_line(format_pause_point(pause.spot))}", "bold $text-warning"),
            (f"  ✎ {', '.join(marks)}" if marks else "", "$text-warning"),
            f"  {one_line(remark)}",
        )
        keys = [_key(COMMANDS[id].paused, label, f"screen.command('{id}')") for id, label in labels.items()]
        is_typing = isinstance(self.screen.focused, TextArea | Input)
        lead = muted(f"{menu_key(self.state)} d, then  ") if is_typing else ""
        return [where, styled(lead, *keys)]

    def _rewound(self, timeline: Timeline) -> list[Content]:
        place = f"Turn {timeline.event.turn}, moment {timeline.index + 1} of {len(timeline)}"
        where = styled((f"◀▶ {place}", "bold $text-primary"), f"  {one_line(timeline.words)}")
        own = Binding.make_bindings(self.BINDINGS)
        keys = [_key(key.key_display or key.key, key.description, key.action) for key in own]
        if not self.has_focus:
            keys = [self._command_key("debug.rewind", "step on from here")]
        return [spread(where, muted(f"at {seconds(timeline.event.at)}"), self._width), styled(*keys)]

    def _armed(self) -> list[Content]:
        debugger = self.state.debugger
        places = debugger.breakpoints.descriptions()
        if debugger.pace != "continue":
            places.insert(0, "before the next step" if debugger.pace == "next" else "at every call")
        if not places:
            return []
        armed = styled(("◆ ", "$text-error"), f"Will pause {one_line(', '.join(places))}")
        return [spread(armed, self._command_key("debug.breakpoints", "change"), self._width)]

    def _command_key(self, id: str, label: str) -> Content:
        return _key(key_of(self.state, id), label, f"screen.command('{id}')")

    def rewind(self, timeline: Timeline) -> None:
        self.timeline, self.can_focus, self.display = timeline, True, True
        self.action_move(0)
        self.focus()

    def on_focus(self) -> None:
        self.call_next(self.redraw)

    on_blur = on_resize = on_focus

    def action_move(self, by: int) -> None:
        if timeline := self.timeline:
            timeline.move(by)
            self.state.rewound = timeline.trace()
            self.state.show(self.state.rewound, timeline.step)

    @spawned
    async def action_fork(self) -> None:
        from studio.tui.sessions.fork_commands import fork_from

        if self.timeline:
            await fork_from(self.state, self.timeline.step)

    def action_leave(self) -> None:
        if self.timeline:
            self.state.show(self.state.session.trace(self.state.selected_turn))


def _key(key: str, label: str, action: str) -> Content:
    return link(action, key_hint(key, label)) + "  "
