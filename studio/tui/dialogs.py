"""Dialogs that ask the author something. Await them from a command, or from work given to `AppState.spawn`."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from rich.cells import cell_len
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static

from studio.errors import StudioError
from studio.text import fold, one_line, printable
from studio.tui.base_app import BaseApp
from studio.tui.views import Value, View
from studio.tui.widgets import MUTED, Piece, Row, Rows, TextBox, note, styled

_LISTED = 200
_LABEL_CELLS = 32
_PICKER_MARGINS = 11
"""The border, the padding, the tick, the gap after a label and the scrollbar."""


class Dialog(View[Value], ModalScreen[Value | None]):
    """A titled box with its keys on the lower border. Esc dismisses it with None."""

    BINDINGS = [Binding("escape", "close", "Close", id="dialog.close")]

    def __init__(self, title: str, keys: str = "esc close", *, large: bool = False) -> None:
        super().__init__(classes="-large" if large else "")
        self._title, self._keys = title, keys

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title, box.border_subtitle = styled(self._title), styled(self._keys)
            yield from self.compose_body()

    def compose_body(self) -> ComposeResult:
        yield from ()


async def wait_for(app: BaseApp, dialog: Dialog[Value]) -> Value | None:
    """Show a dialog and wait for its answer. If the wait is cancelled, the dialog goes away."""
    was_holding = app.release_input()
    app.push_screen(dialog)
    try:
        await dialog.dismissed.wait()
    finally:
        dialog.dismiss()
    if was_holding:
        app.hold_input()
    return dialog.result


@dataclass(frozen=True)
class Choice(Generic[Value]):
    """An entry of a picker."""

    label: str
    value: Value
    help: str = ""


class SearchDialog(Dialog[Value]):
    """Base of a dialog whose focus stays in a line of text, which filters the list that the arrows move through."""

    BINDINGS = [
        Binding(key, f"move('{action}')", show=False)
        for key, action in (
            ("up", "cursor_up"),
            ("down", "cursor_down"),
            ("pageup", "page_up"),
            ("pagedown", "page_down"),
        )
    ]

    def __init__(self, title: str, keys: str, placeholder: str, *, large: bool = False) -> None:
        super().__init__(title, keys, large=large)
        self.input, self.list = Input(placeholder=placeholder, compact=True), Rows()
        self.list.can_focus = False

    def compose_body(self) -> ComposeResult:
        yield from (self.input, self.list)

    def fill(self, typed: str) -> None:
        """Show the rows that match the text."""
        raise NotImplementedError

    def choose(self, value: Any) -> None:
        """Act on the value of the row that was chosen."""
        self.dismiss(value)

    @on(Input.Changed)
    def refill(self) -> None:
        self.fill(self.input.value.strip())

    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _submit(self) -> None:
        if self.list.value:
            self.choose(self.list.value)

    async def action_move(self, how: str) -> None:
        await self.list.run_action(how)

    def on_mount(self) -> None:
        self.refill()


class Picker(SearchDialog[Choice[Any]]):
    """A list of choices that typing filters."""

    def __init__(self, title: str, choices: Sequence[Choice[Any]], current: Any, free_text: bool) -> None:
        placeholder = "Choose, or type another" if free_text else "Type to filter"
        super().__init__(title, "↑↓ move · enter choose · esc close", placeholder)
        self.choices, self.current, self.free_text = choices, current, free_text
        self._label_width = min(max((cell_len(item.label) for item in choices), default=0), _LABEL_CELLS)

    def on_mount(self) -> None:
        """As wide as its longest row, if the screen allows."""
        rows = (max(self._label_width, cell_len(item.label)) + cell_len(item.help) for item in self.choices)
        self.query_one(".dialog").styles.width = max(rows, default=0) + _PICKER_MARGINS

    def fill(self, typed: str) -> None:
        words, wanted = fold(typed).split(), fold(typed)
        found = [
            choice
            for choice in self.choices
            if all(word in fold(f"{choice.label} {choice.help}") for word in words)
        ]
        if not found and not self.free_text:  # Then letters in order will do: "mntn" finds maintenance.
            letters = re.compile("".join(f"[^{item}]*+{item}" for item in map(re.escape, "".join(words))))
            found = [choice for choice in self.choices if letters.match(fold(choice.label))]
        found.sort(key=lambda item: _rank(fold(item.label), wanted))
        found = found[:_LISTED]
        if self.free_text and typed and all(item.label != typed for item in found):
            found.append(Choice(typed, typed, "as typed"))
        rows = self.list
        rows.show(
            Row(styled(self._tick(item), self._padded(item.label), (item.help, MUTED)), value=item)
            for item in found
        )
        rows.styles.height = max(min(len(found), self.app.size.height - 11, 24), 1)
        if not found:
            rows.show([note("Nothing matches.")])
        at = [index for index, item in enumerate(found) if item.value == self.current and not typed]
        rows.highlighted = at[0] if at else 0

    def _padded(self, label: str) -> str:
        return label + " " * (max(self._label_width - cell_len(label), 0) + 2)

    def _tick(self, choice: Choice[Any]) -> Piece:
        if self.current is _NOTHING:
            return ""
        return ("● " if choice.value == self.current else "  ", "$text-accent")


def _rank(label: str, wanted: str) -> tuple[bool, ...]:
    return label != wanted, not label.startswith(wanted), wanted not in label


_NOTHING: Any = object()


async def pick(
    app: BaseApp,
    title: str,
    choices: Sequence[Choice[Value]],
    current: Any = _NOTHING,
    *,
    free_text: bool = False,
) -> Choice[Value] | None:
    """One of a list, filtered as the author types. With `free_text`, what is typed can be the value."""
    return await wait_for(app, Picker(title, choices, current, free_text))


class _LinePrompt(Dialog[str]):
    def __init__(self, title: str, text: str, help: str) -> None:
        super().__init__(title, "enter accept · esc close")
        self.text, self.help = text, help

    def compose_body(self) -> ComposeResult:
        if self.help:
            yield Static(styled((self.help, MUTED)), classes="lead")
        yield Input(printable(self.text), compact=True)

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        self.dismiss(submitted.value)


async def ask(app: BaseApp, title: str, text: str = "", help: str = "") -> str | None:
    """A line of text."""
    return await wait_for(app, _LinePrompt(title, text, help))


class AnswerDialog(Dialog[Value]):
    """Base of a dialog with a row of answers, each given by its letter or its button."""

    answers: dict[str, str]

    def compose_answers(self, *, can_focus: bool = True) -> ComposeResult:
        with Horizontal(classes="answers"):
            for key, label in self.answers.items():
                button = Button(styled((key, "bold $text-accent"), f" {label}"), name=key, compact=True)
                button.can_focus = can_focus
                yield button

    def answer(self, key: str) -> None:
        raise NotImplementedError

    def on_button_pressed(self, pressed: Button.Pressed) -> None:
        self.answer(pressed.button.name or "")

    def on_key(self, key: Key) -> None:
        if key.key in self.answers:
            key.stop()
            self.answer(key.key)


class Question(AnswerDialog[str]):
    """A text and its answers. The focus starts on the text, so that an Enter meant for the chat answers nothing."""

    BINDINGS = [
        Binding("left", "app.focus_previous", show=False),
        Binding("right", "app.focus_next", show=False),
    ]

    def __init__(self, title: str, body: Piece, answers: dict[str, str], escape: str = "close") -> None:
        super().__init__(title, f"esc {escape}")
        self.body, self.answers = body, answers

    def compose_body(self) -> ComposeResult:
        yield VerticalScroll(Static(styled(self.body)), classes="body")
        yield from self.compose_answers()

    def answer(self, key: str) -> None:
        self.dismiss(key)


async def question(
    app: BaseApp, title: str, body: Piece, answers: dict[str, str], escape: str = "close"
) -> str | None:
    """The key of the chosen answer, from {key: label}. `escape` says what giving none means."""
    return await wait_for(app, Question(title, body, answers, escape))


async def confirm(app: BaseApp, title: str, body: Piece, yes: str = "Yes") -> bool:
    return await question(app, title, body, {"y": yes, "n": "Cancel"}) == "y"


class TextDialog(Dialog[str]):
    """Several lines of plain text, to read or to edit."""

    BINDINGS = [Binding("ctrl+s", "accept", "Accept", id="dialog.accept")]

    def __init__(self, title: str, text: str, accept: Callable[[str], object] | None) -> None:
        keys = "ctrl+s accept · esc discard" if accept else "f7 select all · ctrl+c copy · esc close"
        super().__init__(title, keys, large=True)
        self.text, self.accept, self.box = text, accept, TextBox(text, read_only=accept is None)

    def compose_body(self) -> ComposeResult:
        yield from (self.box, Static(id="refusal"))

    def action_accept(self) -> None:
        if self.accept:
            text = self.text if self.box.text == printable(self.text) else self.box.text
            try:
                self.accept(text)
                self.dismiss(text)
            except StudioError as error:
                refusal = self.query_one("#refusal", Static)
                refusal.update(styled((f"✗ {one_line(str(error), 400)}", "$text-error")))


class ReadOnlyDialog(Dialog[None]):
    """Styled lines to scroll through."""

    def __init__(self, title: str, keys: str, lines: Iterable[Content]) -> None:
        super().__init__(title, keys, large=True)
        self.text = Content("\n").join(lines)

    def compose_body(self) -> ComposeResult:
        yield VerticalScroll(Static(self.text))


def show_text(app: App[Any], title: str, text: str) -> None:
    app.push_screen(TextDialog(title, text, None))


async def edit_text(app: BaseApp, title: str, text: str, accept: Callable[[str], object] = str) -> str | None:
    """Several lines of text. If `accept` raises StudioError, the dialog shows it and stays open."""
    return await wait_for(app, TextDialog(title, text, accept))
