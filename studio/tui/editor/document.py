"""The text behind the editor, with offsets as well as rows and columns."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from textual.geometry import Size
from textual.widgets.text_area import Document, EditResult, Location

from studio.tui.editor.highlighting import Highlighter


class _SplitAtNewlines(str):
    """Textual would also break lines at a form feed or U+2028, and so save a newline in its place."""

    def splitlines(self, keepends: bool = False) -> list[str]:
        return self.removesuffix("\n").split("\n") if self else []


class EditorDocument(Document):
    """The lines of one file, with cached text, offsets and highlighting."""

    def __init__(self, path: str, text: str) -> None:
        super().__init__(_SplitAtNewlines(text))
        self.path = path

    @cached_property
    def text(self) -> str:
        return "\n".join(self.lines)

    @cached_property
    def highlighter(self) -> Highlighter:
        return Highlighter(self.path, self.text)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines[:-1])]

    def replace_range(self, start: Location, end: Location, text: str) -> EditResult:
        result = super().replace_range(start, end, _SplitAtNewlines(text))
        for derived in ("text", "highlighter", "_starts"):
            self.__dict__.pop(derived, None)
        return result

    def get_size(self, tab_width: int) -> Size:
        """An upper bound, since measuring every line of a large file would hold up each keystroke."""
        widest = max(map(len, self.lines)) * (1 if self.text.isascii() else 2)
        tabs = max(line.count("\t") for line in self.lines) if "\t" in self.text else 0
        return Size(widest + tabs * tab_width, self.line_count)

    def offset_of(self, location: Location) -> int:
        return self._starts[location[0]] + location[1]

    def location_of(self, offset: int) -> Location:
        row = bisect_right(self._starts, offset) - 1
        return row, offset - self._starts[row]
