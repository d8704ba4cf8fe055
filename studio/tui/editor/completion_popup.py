"""Completion as the author types: the popup, and the text area that drives it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from textual import events
from textual.content import Content
from textual.geometry import Offset
from textual.widget import Widget

from studio.text import one_line
from studio.tui.editor.area import LARGE, CodeArea
from studio.tui.state import AppState
from studio.tui.widgets import fit, join_lines, muted

if TYPE_CHECKING:
    from studio.authoring.language.completion import Completion

_ROWS = 7
_HELP_ROWS = 2
_WIDTH = 46


class CompletionPopup(Widget):
    """The completions at the cursor, with the help of the highlighted one."""

    ALLOW_SELECT = False
    DEFAULT_CSS = """
    CompletionPopup {
        display: none;
        overlay: screen;
        position: absolute;
        background: $surface;
        border: round $primary;
        border-subtitle-color: $text-muted;
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.border_subtitle = "↑↓ · tab accept · esc"
        self.offers: list[Completion] = []
        self.index = 0
        self.accept: Callable[[], None] = lambda: None

    @property
    def _first(self) -> int:
        return max(0, self.index - _ROWS + 1)

    def offer(self, offers: "list[Completion]", at: Offset) -> None:
        """Show them under the cursor, or over it where there is no room."""
        self.offers, self.index, self.display = offers, 0, bool(offers)
        if offers:
            screen = self.screen.size
            width, height = min(_WIDTH, screen.width), min(len(offers), _ROWS) + _HELP_ROWS + 2
            y = at.y + 1 if at.y + 1 + height < screen.height else max(at.y - height, 0)
            self.absolute_offset = Offset(max(min(at.x - 2, screen.width - width), 0), y)
            self.styles.width, self.styles.height = width, height
            self.refresh(layout=True)

    def close(self) -> None:
        self.offers, self.display = [], False

    def move(self, by: int) -> None:
        self.index = (self.index + by) % len(self.offers)
        self.refresh()

    def on_click(self, click: events.Click) -> None:
        if 0 <= click.y - 1 < min(len(self.offers), _ROWS):
            self.index = self._first + click.y - 1
            self.accept()

    def focus_on_click(self) -> bool:
        return False

    def render(self) -> Content:
        if not self.offers:
            return Content()
        width, lines = self.size.width, []
        for index, offer in list(enumerate(self.offers))[self._first : self._first + _ROWS]:
            chosen = index == self.index
            line = fit(("▸" if chosen else " ") + one_line(offer.label), width)
            lines.append(line.stylize("bold on $primary 25%") if chosen else line)
        help = muted(one_line(self.offers[self.index].help, width * _HELP_ROWS - 10))
        return join_lines([*lines, help])


class CompletingArea(CodeArea):
    """A CodeArea that offers completions as the author types."""

    def __init__(self, state: AppState, popup: CompletionPopup, edited: Callable[[], None]) -> None:
        super().__init__(edited)
        self.state, self.popup = state, popup
        popup.accept = self._accept
        self._offered_at = (0, 0)
        self._closers = ""
        """Quotes and brackets that a completion added. Typing one steps over it."""

    def offer(self, asked: bool = False) -> None:
        from studio.authoring.language.completion import complete

        text, offers = self.text, []
        if asked or len(text) <= LARGE:
            offers = complete(self.state.library, self.source.path, text, self.cursor_index, asked=asked)
        if offers and not asked and text[offers[0].start : offers[0].end] == offers[0].text:
            offers = (
                offers[1:] if text[offers[0].start : self.cursor_index].strip('"') != offers[0].label else []
            )
        self._offered_at = self.cursor_location
        typed = self.cursor_index - offers[0].start if offers else 0
        self.popup.offer(offers, self.cursor_screen_offset - Offset(typed, 0))

    def _accept(self) -> None:
        chosen, at = self.popup.offers[self.popup.index], self.source.location_of
        self.popup.close()
        self.replace(chosen.text + chosen.closing, at(chosen.start), at(chosen.end))
        self.move_cursor(at(chosen.start + len(chosen.text)))
        self._closers = chosen.closing or self._closers.lstrip('"')
        if chosen.closing:
            self.offer()

    async def on_key(self, key: events.Key) -> None:
        if self.read_only:
            return
        if self.popup.offers and key.key in ("up", "down", "tab", "enter", "escape"):
            self._popup_key(key.key)
        elif key.is_printable and key.character:
            self._type(key.character)
        elif key.key == "backspace" and self.popup.offers:
            self.action_delete_left()
            self.offer()
        else:
            self.popup.close()
            return
        key.prevent_default().stop()

    def _popup_key(self, key: str) -> None:
        if key in ("up", "down"):
            self.popup.move(1 if key == "down" else -1)
        elif key == "escape":
            self.popup.close()
        else:
            self._accept()

    def _type(self, character: str) -> None:
        steps_over = character in '"]}' and self._closers.lstrip().startswith(character)
        if steps_over and self.selection.is_empty and self.text.startswith(self._closers, self.cursor_index):
            width = self._closers.index(character) + 1
            self.move_cursor(self.source.location_of(self.cursor_index + width))
            self._closers = self._closers[width:]
        else:
            self.replace(character, *self.selection, maintain_selection_offset=False)
        self.offer()

    def update_suggestion(self) -> None:
        self.popup.close()  # Its offsets are those of the old text.
        super().update_suggestion()

    def on_text_area_selection_changed(self) -> None:
        if self.cursor_location != self._offered_at:
            self.popup.close()

    def on_blur(self) -> None:
        self.popup.close()

    def show(self, path: str, text: str, to_change: bool = False) -> None:
        if path != self.source.path:
            self.popup.close()
            self._closers = ""
        super().show(path, text, to_change)
