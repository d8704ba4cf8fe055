"""The conversation, drawn line by line. Only a window of its turns is rendered, however long it is."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from studio import events as ev
from studio.formatting import format_staff_action
from studio.messages import with_marks
from studio.sessions.file_format import spoken
from studio.tui.chat.advice import advice_on
from studio.tui.chat.text_renderer import TextRenderer
from studio.tui.chat.turn_lines import history_lines, turn_lines
from studio.tui.dialogs import show_text
from studio.tui.state import AppState
from studio.tui.textual_compat import set_virtual_size
from studio.tui.widgets import bind

_PAGE = 12
"""Turns rendered at a time."""
_FRAME = 0.05


@lru_cache(maxsize=512)
def _finished_line(segments: tuple[Segment, ...], width: int, base: Style) -> Strip:
    return Strip(segments).adjust_cell_length(width).apply_style(base).simplify()


class Transcript(ScrollView, can_focus=True):
    """The scrollable conversation. Selecting a turn points the panels at it."""

    DEFAULT_CSS = "Transcript { height: 1fr; overflow-x: hidden; scrollbar-gutter: stable; }"
    BINDINGS = [
        bind("transcript.up", "up", "select(-1)", "Earlier turn", "Point the panels at it", footer=True),
        bind("transcript.down", "down", "select(1)", "Later turn", "Point the panels at it", footer=True),
        bind(
            "transcript.open", "enter", "open", "Read or copy", "The selected turn's full text", footer=True
        ),
        bind(
            "transcript.steps",
            "s",
            "inspect",
            "Steps",
            "Each step of the selected turn, in full",
            footer=True,
        ),
    ]

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self.state = state
        self._renderer: TextRenderer | None = None
        self._history: list[Strip] = []
        self._first = 1
        self._turns: list[list[Strip]] = []
        """The lines of turn `_first` and of each after it."""
        self._starts = [0]
        self._due = False
        self._was_at_end = True
        """As of the last scroll. A bar that opens below moves the end, and the reader has not left it."""
        self._marked: int | None = None
        self._base = Style()

    def on_mount(self) -> None:
        self.state.event_arrived.subscribe(self, self._on_event, immediate=True)
        self.state.session_changed.subscribe(self, self._reset)
        self.state.view_changed.subscribe(self, lambda _: self.refresh())
        self.app.theme_changed_signal.subscribe(self, self._reset)

    def on_resize(self) -> None:
        if self._renderer is None or self._renderer.width != self._text_width:
            self._reset()
        else:
            self._render_latest()

    @property
    def _text_width(self) -> int:
        return max(self.size.width - 3, 8)

    def _reset(self, _: object = None) -> None:
        self._renderer = TextRenderer(self._text_width, self.app.theme_variables)
        self._history = list(history_lines(self.state.session.header.history, self._renderer))
        self._first, self._turns = max(1, len(self.state.session.turns) - _PAGE + 1), []
        self._render_latest(follow=True)

    def _on_event(self, event: ev.Event) -> None:
        if isinstance(event, ev.TurnStarted):
            self.call_next(self._render_latest, True)
        elif not self._due:
            self._due = True
            self.set_timer(_FRAME, self._render_latest)

    def _render_turn(self, number: int) -> list[Strip]:
        from studio.grounding import ungrounded_in_turn

        assert self._renderer
        trace = self.state.session.trace(number)
        is_live = self.state.turn is not None and trace is self.state.session.latest
        invented = [fact.text for fact in ungrounded_in_turn(self.state.session, trace)]
        lines = turn_lines(trace, self._renderer, is_live, invented, list(advice_on(self.state, trace)))
        return [*(self._history if number == 1 else ()), *lines]

    def _render_latest(self, follow: bool = False) -> None:
        """Render the last turn again, and any after it. The view follows only a reader who is at the end."""
        self._due = False
        if self._renderer is None:
            return
        self._was_at_end = follow = follow or self._was_at_end or self.scroll_y >= self.max_scroll_y
        del self._turns[-1:]
        self._turns += map(
            self._render_turn, range(self._first + len(self._turns), len(self.state.session.turns) + 1)
        )
        if follow and len(self._turns) > 3 * _PAGE:
            self._first, self._turns = self._first + len(self._turns) - _PAGE, self._turns[-_PAGE:]
        self._measure()
        if follow:
            self.scroll_end(animate=False, immediate=True, force=True, x_axis=False)

    def _measure(self) -> None:
        self._starts = [0, *accumulate(map(len, self._turns))]
        set_virtual_size(self, Size(0, self._starts[-1]))
        self.refresh()

    def _render_earlier(self) -> None:
        first = max(1, self._first - _PAGE)
        earlier = [self._render_turn(number) for number in range(first, self._first)]
        self._first, self._turns = first, earlier + self._turns
        self._measure()
        self.scroll_to(y=self.scroll_y + sum(map(len, earlier)), animate=False, immediate=True, force=True)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._was_at_end = new_value >= self.max_scroll_y
        if new_value == 0 and old_value > 0 and self._first > 1:
            self.call_next(self._render_earlier)

    def render_lines(self, crop: Region) -> list[Strip]:
        shows_selection = self.has_focus or self.state.selected_turn != len(self.state.session.turns)
        self._marked = self.state.selected_turn - self._first if shows_selection else None
        self._base = self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        index = bisect_right(self._starts, y) - 1
        if self._renderer is None or not 0 <= index < len(self._turns):
            return Strip.blank(self.size.width, self._base)
        lines, row = self._turns[index], y - self._starts[index]
        gutter = Segment(
            "▎" if index == self._marked and row < len(lines) - 1 else " ", self._renderer.styles["primary"]
        )
        return _finished_line((gutter, *lines[row]), self.size.width, self._base)

    def on_focus(self) -> None:
        self.refresh()

    async def on_click(self, click: events.Click) -> None:
        index = bisect_right(self._starts, click.y + self.scroll_offset.y) - 1
        if 0 <= index < len(self._turns):
            self.state.show(self.state.session.trace(self._first + index))
            if click.style.meta.get("step"):
                await self.action_inspect(click.style.meta["step"])
            elif click.chain == 2:
                self.action_open()

    def action_select(self, by: int) -> None:
        number = self.state.selected_turn + by
        if not 1 <= number <= len(self.state.session.turns):
            return
        while number < self._first:
            self._render_earlier()
        self.state.show(self.state.session.trace(number))
        if (index := number - self._first) < len(self._turns):
            height = min(len(self._turns[index]), self.size.height)
            self.scroll_to_region(Region(0, self._starts[index], 1, height), animate=False, immediate=True)

    async def action_inspect(self, step: str | None = None) -> None:
        first = self.state.trace.first_step if self.state.trace else None
        if first:
            self.state.show(self.state.trace, step or first.name)
            await self.screen.run_action("command('debug.step')")

    def action_open(self) -> None:
        if trace := self.state.trace:
            ending = (trace.finished.reply, trace.finished.error) if trace.finished else ()
            history = spoken(self.state.session.header.history) if trace.started.turn == 1 else []
            earlier = (f"{'❯ ' * (said.role == 'user')}{said.content}" for said in history)
            message = with_marks(trace.started.message, trace.started.attachments)
            staff = trace.started.options.staff
            opening = f"◆ {format_staff_action(staff)}" if staff else f"❯ {message}"
            text = "\n\n".join(filter(None, [*earlier, opening, *ending]))
            show_text(self.app, f"Turn {trace.started.turn}", text)
