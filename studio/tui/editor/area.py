"""The text area: highlighting, underlines and gutter marks, and each file's own cursor and undo history."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.cache import LRUCache
from textual.geometry import Region
from textual.strip import Strip
from textual.widgets import TextArea
from textual.widgets.text_area import (
    DocumentNavigator,
    Edit,
    EditHistory,
    EditResult,
    Location,
    Selection,
)

from studio.library.diagnostics import Diagnostic
from studio.library.folder import MAX_FILE_BYTES
from studio.text import plain_line_ends, printable, well_formed
from studio.tui.editor import line_edits
from studio.tui.editor.document import EditorDocument
from studio.tui.editor.highlighting import KINDS
from studio.tui.editor.wrapping import IndentedWrapping, hanging_indent
from studio.tui.textual_compat import line_at, rewrap
from studio.tui.widgets import TextBox, bind, mark

LARGE = 200_000
"""Characters past which nothing that reads the whole text is done unasked."""

_LONGEST_WRAPPED_LINE = 5_000  # Textual splits the whole line again for each row of it that it draws.
_REMEMBERED_FILES = 50
_KEPT_ROWS = 400
_SEPARATORS = dict.fromkeys((0x2028, 0x2029), "␤")


class _FileView(NamedTuple):
    source: EditorDocument
    history: EditHistory
    selection: Selection
    scroll: float


class CodeArea(TextBox):
    """The editor's text area. It shows one file at a time and remembers the others' cursors and histories."""

    COMPONENT_CLASSES = {f"code--{kind}" for kind in (*KINDS, "error", "warning", "found")}
    DEFAULT_CSS = """
    CodeArea {
        padding: 0;
        background: $background;
        & .text-area--gutter { color: $text-muted 70%; }
        & .text-area--cursor-gutter { color: $foreground; background: $surface; text-style: none; }
        & .text-area--cursor-line { background: $surface; }
        & .text-area--selection { background: $primary 35%; color: $foreground; }
        & .code--key { color: $text-primary; }
        & .code--string { color: $text-success; }
        & .code--constant { color: $text-accent; }
        & .code--comment { color: $text-muted; text-style: italic; }
        & .code--heading { color: $text-secondary; text-style: bold; }
        & .code--strong { text-style: bold; }
        & .code--emphasis { text-style: italic; }
        & .code--code { color: $text-secondary; }
        & .code--placeholder { color: $text-accent; text-style: bold; }
        & .code--error { color: $text-error; text-style: underline; }
        & .code--warning { color: $text-warning; text-style: underline; }
        & .code--found { text-style: reverse; }
    }
    """
    BINDINGS = [
        bind("editor.indent", "tab", "indent", "Indent", "The selected lines, or at the cursor"),
        bind("editor.outdent", "shift+tab", "outdent", "Outdent", "The selected lines"),
    ]

    def __init__(self, edited: Callable[[], None]) -> None:
        self.source = EditorDocument("", "")
        self.sought: re.Pattern[str] | None = None
        """Its matches are marked."""
        self.is_coloured = False
        """False until the lexers have loaded."""
        self._edited = edited  # Called at once: a message could arrive after another file has been opened.
        self._marks: dict[int, list[Diagnostic]] = {}
        self._drawn_rows: LRUCache[object, Strip] = LRUCache(_KEPT_ROWS)
        self._geometry: object = None
        self._views: dict[str, _FileView] = {}
        super().__init__(highlight_cursor_line=True, show_line_numbers=True, max_checkpoints=500)

    @property
    def cursor_index(self) -> int:
        return self.source.offset_of(self.cursor_location)

    def show(self, path: str, text: str, to_change: bool = False) -> None:
        """Switch to a file, as it was left. If its text has changed meanwhile, that change can be undone."""
        if path != self.source.path:
            self._views[self.source.path] = _FileView(
                self.source, self.history, self.selection, self.scroll_y
            )
            view = self._views.pop(path, None) or _FileView(
                EditorDocument(path, text), replace(self.history), Selection(), 0
            )
            self._views = dict(list(self._views.items())[-_REMEMBERED_FILES:])
            self._restore(view)
        self._replace_text(text, to_change)

    def _restore(self, view: _FileView) -> None:
        self.document = self.source = view.source
        self.history, self._marks = view.history, {}
        self._drawn_rows.clear()
        self.wrapped_document = IndentedWrapping(view.source, tab_width=self.indent_width)
        self.navigator = DocumentNavigator(self.wrapped_document)
        self.set_reactive(TextArea.selection, Selection())
        self.set_reactive(TextArea.soft_wrap, _wraps_quickly(view.source.text))
        rewrap(self)
        self.scroll_to(0, view.scroll, animate=False, immediate=True)
        self.selection = view.selection

    def _replace_text(self, text: str, to_change: bool) -> None:
        """Replace only what differs, so that the cursor stays with its words."""
        if (old := self.text) != text:
            same = _common_prefix_length(old, text)
            tail = _common_prefix_length(old[same:][::-1], text[same:][::-1])
            start, end = self.source.location_of(same), self.source.location_of(len(old) - tail)
            self.history.checkpoint()
            self.replace(text[same : len(text) - tail], start, end, maintain_selection_offset=not to_change)
            self.history.checkpoint()

    def edit(self, edit: Edit) -> EditResult:
        edit.text = well_formed(plain_line_ends(edit.text))
        removed = len(self.get_text_range(edit.top, edit.bottom))
        if len(edit.text) > removed and len(self.text) - removed + len(edit.text) > MAX_FILE_BYTES:
            self.notify(
                f"A file holds at most {MAX_FILE_BYTES // 10**6} MB. Nothing was inserted.", severity="error"
            )
            return EditResult(self.cursor_location, "")
        if not _wraps_quickly(edit.text):
            self.soft_wrap = False
        return super().edit(edit)

    def update_suggestion(self) -> None:
        """Textual calls this after every edit, undo and redo."""
        if self.soft_wrap != (quick := _wraps_quickly(self.text)):
            self.soft_wrap = quick
        self._edited()

    async def on_key(self, key: events.Key) -> None:
        if key.key == "enter" and not self.read_only:
            self._new_line()
            key.prevent_default().stop()

    def _new_line(self) -> None:
        row, column = min(self.selection)
        indent = line_edits.next_indent(self.document[row][:column], self.source.path)
        self.replace(f"\n{indent}", *self.selection, maintain_selection_offset=False)

    def action_indent(self) -> None:
        if not self.selection.is_empty:
            self._edit_lines(line_edits.indented)
        elif not self.read_only:
            self.insert(line_edits.INDENT[self.cursor_location[1] % len(line_edits.INDENT) :])

    def action_outdent(self) -> None:
        self._edit_lines(line_edits.outdented)

    def toggle_comment(self) -> None:
        self._edit_lines(line_edits.comment_toggled)

    def _edit_lines(self, change: Callable[[list[str]], list[str]]) -> None:
        """Change the lines that the selection touches, as one step of undo, and keep it on the same words."""
        top, bottom = sorted(self.selection)
        first = top[0]
        last = bottom[0] - 1 if bottom[0] > first and bottom[1] == 0 else bottom[0]
        old = self.document.lines[first : last + 1]
        new = change(old)
        if new == old or self.read_only:
            return

        def moved(location: Location) -> Location:
            row, column = location
            growth = len(new[row - first]) - len(old[row - first]) if row <= last and column else 0
            return row, max(column + growth, 0)

        selection = Selection(*map(moved, self.selection))
        self.history.checkpoint()
        self.replace("\n".join(new), (first, 0), (last, len(old[-1])))
        self.history.checkpoint()
        self.selection = selection

    def find_matching_bracket(self, bracket: str, search_from: Location) -> Location | None:
        return None if len(self.text) > LARGE else super().find_matching_bracket(bracket, search_from)

    def underline(self, problems: Iterable[Diagnostic]) -> None:
        marks = defaultdict(list)
        for problem in sorted(problems, key=lambda item: item.severity == "error"):
            marks[problem.line - 1].append(problem)
        old, self._marks = self._marks, dict(marks)
        if changed := [row for row in {*old, *marks} if old.get(row) != marks.get(row)]:
            self.redraw(min(changed), max(changed))

    def redraw(self, first: int = 0, last: int | None = None) -> None:
        """Draw these lines of the text again, or all of them."""
        self.notify_style_update()  # Drops the cached lines.
        if last is None or first < 0 or last + 1 >= self.document.line_count:
            self.refresh()
        else:
            top, end = (self.wrapped_document.location_to_offset((row, 0)).y for row in (first, last + 1))
            self.refresh_lines(top, end - top)

    def get_component_rich_style(self, *names: str, **options: Any) -> Style:
        style = super().get_component_rich_style(*names, **options)
        # A foreground here would paint over the line's highlighting.
        return style.background_style if names == ("text-area--cursor-line",) else style

    def _style(self, kind: str) -> Style:
        return self.get_component_rich_style(f"code--{kind}", partial=True)

    def _colours(self, row: int) -> tuple[tuple[int, int, str], ...]:
        if not self.is_coloured:
            return ()
        return tuple(self.source.highlighter.colours(self.document[row], self.source.offset_of((row, 0))))

    def get_line(self, line_index: int) -> Text:
        raw = self.document[line_index]
        line = Text(raw if raw.isprintable() else printable(raw).translate(_SEPARATORS), end="", no_wrap=True)
        for start, end, kind in self._colours(line_index):
            line.stylize(self._style(kind), start, end)
        for problem in self._marks.get(line_index, ()):
            start = max(min(problem.column, len(raw)) - 1, 0)
            line.stylize(self._style(problem.severity), start, start + problem.length)
        if self.sought and len(raw) <= _LONGEST_WRAPPED_LINE:
            line.highlight_regex(self.sought, self._style("found"))
        return line

    def render_line(self, y: int) -> Strip:
        """Textual draws every row again after each key. Those that the cursor does not touch are kept."""
        place = line_at(self, y)
        if place is None or not self.text:
            return super().render_line(y)
        row, section = place
        top, bottom = sorted(self.selection)
        bracket = self.matching_bracket_location
        if top[0] <= row <= bottom[0] or (bracket and bracket[0] == row):
            return self._draw_row(y, row, section)
        raw = self.document[row]
        breaks = tuple(self.wrapped_document.get_offsets(row))
        key = (place, raw, breaks, self._colours(row), self._geometry)
        if key not in self._drawn_rows:
            self._drawn_rows[key] = self._draw_row(y, row, section)
        return self._drawn_rows[key]

    def render_lines(self, crop: Region) -> list[Strip]:
        sideways = None if self.soft_wrap else (self.scroll_offset.x, self.virtual_size.width)
        self._geometry = (self.scrollable_content_region.width, self.gutter_width, sideways)
        return super().render_lines(crop)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._drawn_rows.clear()

    def _draw_row(self, y: int, row: int, section: int) -> Strip:
        strip = super().render_line(y)
        if section:
            return self._indented(strip, hanging_indent(self.document[row]))
        gutter = next(iter(strip), None)
        problems = self._marks.get(row)
        if not (gutter and problems):
            return strip
        severity = problems[-1].severity
        style = (gutter.style or Style()) + Style(color=self._style(severity).color, bold=True)
        return Strip(
            [Segment(f"{gutter.text[:-2]}{mark(severity)[0]} ", style), *list(strip)[1:]], strip.cell_length
        )

    def _indented(self, strip: Strip, indent: int) -> Strip:
        """The blanks at the end of the row, for which the wrapping left room, move to its start."""
        end = strip.cell_length - indent
        if not indent or end <= self.gutter_width:
            return strip
        gutter, text, blanks = strip.divide([self.gutter_width, end, strip.cell_length])
        return Strip.join([gutter, blanks, text])


def _common_prefix_length(old: str, new: str) -> int:
    return bisect_left(range(min(len(old), len(new))), True, key=lambda at: old[: at + 1] != new[: at + 1])


def _wraps_quickly(text: str) -> bool:
    return len(text) <= LARGE and max(map(len, text.split("\n"))) <= _LONGEST_WRAPPED_LINE
