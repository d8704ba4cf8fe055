"""A dialog to review something in before it is done: a summary, rows to read or open, and answers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import OptionList, Static

from studio.text import join_present
from studio.tui.dialogs import ChoiceDialog, wait_for
from studio.tui.state import AppState, FileLocation
from studio.tui.widgets import Row, Rows

_FRAME_LINES = 9


class ReviewAction(NamedTuple):
    """The key that closed a ReviewDialog, and the value of the row under the cursor."""

    key: str
    value: Any


class ReviewDialog(ChoiceDialog[ReviewAction]):
    """A lead, rows and answers. A `lead` that is a function describes the row under the cursor."""

    DEFAULT_CSS = """
    ReviewDialog .dialog Rows { height: auto; }
    ReviewDialog.-table .dialog Rows { text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(
        self,
        title: str,
        lead: Content | Callable[[Any], Content],
        rows: Sequence[Row],
        answers: dict[str, str],
        *,
        enter: str = "open the file",
        cursor: int = 0,
        table: bool = False,
    ) -> None:
        keys = [rows and "↑↓ move", rows and enter and f"enter {enter}", "esc close"]
        super().__init__(title, join_present(" · ", *keys), large=True)
        self.lead, self.rows, self.answers, self.cursor = lead, rows, answers, cursor
        self.set_class(table, "-table")

    def compose_body(self) -> ComposeResult:
        yield Static(self._lead_at(self.cursor), classes="lead")
        if self.rows:
            yield Rows()
        if self.answers:
            # With no rows the focus would start on a button, and a stray Enter would answer.
            yield from self.compose_answers(can_focus=bool(self.rows))

    def on_mount(self) -> None:
        for rows in self.query(Rows):
            rows.show(self.rows)
            rows.highlighted = self.cursor
            rows.focus()

    def on_resize(self) -> None:
        """The rows get what the summary and the answers leave, so those are never pushed off the screen."""
        lead = self._lead_at(self.cursor).plain.count("\n") + 1
        for rows in self.query(Rows):
            rows.styles.max_height = max(self.size.height * 9 // 10 - lead - _FRAME_LINES, 3)

    def _lead_at(self, index: int) -> Content:
        return self.lead if isinstance(self.lead, Content) else self.lead(self.rows[index].value)

    def on_option_list_option_highlighted(self, moved: OptionList.OptionHighlighted) -> None:
        self.query_one(".lead", Static).update(self._lead_at(moved.option_index))

    def on_option_list_option_selected(self, selected: OptionList.OptionSelected) -> None:
        if self.rows[selected.option_index].value is not None:
            self.answer("enter")

    def answer(self, key: str) -> None:
        self.dismiss(ReviewAction(key, self.query_one(Rows).value if self.rows else None))


async def wait_for_review(state: AppState, dialog: ReviewDialog) -> ReviewAction:
    """The answer, whose key is empty if the dialog was closed. Enter on a place opens it."""
    answer = await wait_for(state.app, dialog) or ReviewAction("", None)
    if answer.key == "enter" and isinstance(answer.value, FileLocation):
        state.open_file(answer.value.path, answer.value.line, answer.value.column)
    return answer
