"""The list of files. It draws only the lines in view, so a thousand skills cost no more than ten."""

from collections.abc import Callable

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from studio.authoring.editing.file_tree import TreeNode
from studio.text import one_line
from studio.tui.widgets import MUTED, bind, fit

FILE_KEYS = [
    bind("skills.rename", "r", "screen.command('edit.rename')", "Rename", "References follow"),
    bind("skills.copy", "c", "screen.command('edit.duplicate')", "Copy", "Under a new name"),
    bind("skills.delete", "d,delete", "screen.command('edit.delete')", "Delete", "With undo"),
]


class FileList(ScrollView, can_focus=True):
    """`draw` gives an entry's line at a width. `chosen` gets the entry at the cursor, and whether to edit it."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES = {"file-list--cursor"}
    DEFAULT_CSS = """
    FileList {
        height: 1fr;
        overflow-x: hidden;
        & > .file-list--cursor { background: $panel; }
        &:focus > .file-list--cursor { background: $primary 25%; text-style: bold; }
    }
    """
    BINDINGS = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "page(-1000000)", show=False),
        Binding("end", "page(1000000)", show=False),
        bind("skills.edit", "enter", "edit", "Edit", "Go to this file in the editor"),
        bind("skills.search", "slash", "screen.command('edit.open')", "Search", "By name"),
        *FILE_KEYS,
    ]

    def __init__(
        self, draw: Callable[[TreeNode, int], Content], chosen: Callable[[TreeNode, bool], None]
    ) -> None:
        super().__init__()
        self._draw, self._chosen = draw, chosen
        self.lines: list[TreeNode | str] = []
        self.cursor = -1

    @property
    def entry(self) -> TreeNode | None:
        line = self.lines[self.cursor] if 0 <= self.cursor < len(self.lines) else None
        return line if isinstance(line, TreeNode) else None

    def show(self, groups: dict[str, list[TreeNode]]) -> None:
        lines: list[TreeNode | str] = []
        for heading, entries in groups.items():
            lines += [heading, *entries]
        if lines != self.lines:
            self.lines, self.virtual_size = lines, Size(0, len(lines))
            self.refresh()

    def point_at(self, path: str) -> None:
        at = (
            index for index, line in enumerate(self.lines) if isinstance(line, TreeNode) and line.path == path
        )
        self._move_to(next(at, -1))

    def _move_to(self, index: int) -> None:
        if index != self.cursor:
            self.cursor = index
            self._keep_in_view()
            self.refresh()

    def _keep_in_view(self) -> None:
        if self.cursor >= 0:
            self.scroll_to_region(Region(0, max(self.cursor - 1, 0), 1, 2), animate=False, force=True)

    def on_resize(self) -> None:
        if self.cursor < self.size.height:
            self.scroll_to(y=0, animate=False, immediate=True)
        self._keep_in_view()

    def action_move(self, by: int) -> None:
        index = min(max(self.cursor + by, 1), len(self.lines) - 1)
        if isinstance(self.lines[index], str):
            index += 1 if by > 0 else -1
        self._choose(index, edit=False)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 1, 1))

    def action_edit(self) -> None:
        self._choose(self.cursor, edit=True)

    def on_click(self, click: events.Click) -> None:
        self._choose(click.y + self.scroll_offset.y, edit=click.chain > 1)

    def _choose(self, index: int, edit: bool) -> None:
        if 0 <= index < len(self.lines) and isinstance(entry := self.lines[index], TreeNode):
            self._move_to(index)
            self._chosen(entry, edit)

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        line = self.lines[index] if index < len(self.lines) else ""
        text = (
            self._draw(line, width) if isinstance(line, TreeNode) else (f" {one_line(line)}", f"bold {MUTED}")
        )
        style = self.get_visual_style("file-list--cursor") if index == self.cursor else self.visual_style
        return Strip(fit(text, width).render_segments(style))
