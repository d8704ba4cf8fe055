"""Reading and changing a paused turn. No edit resumes it."""

from textual.app import ComposeResult
from textual.widgets import Static, TextArea

from studio.debug.pause import EditableField, Pause, request_as_text
from studio.errors import InputError, StudioError
from studio.formatting import pretty_json
from studio.text import one_line, printable
from studio.tui.chat.settings import model_choices
from studio.tui.dialogs import Choice, TextDialog, pick, show_text, wait_for
from studio.tui.key_hints import key_of
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, styled


def _pause(state: AppState) -> Pause:
    if state.debugger.pause is None:
        raise InputError(f"No turn is paused. {key_of(state, 'debug.breakpoints')} sets a breakpoint.")
    return state.debugger.pause


def read_request(state: AppState) -> None:
    pause = _pause(state)
    if pause.request:
        show_text(state.app, f"The request of {pause.spot.step}", request_as_text(pause.request()))
    elif pause.spot.tool and state.turn:
        traced = state.turn.trace.steps[pause.spot.step].calls[-1]
        show_text(
            state.app, one_line(traced.call.name), f"{pretty_json(traced.call.arguments)}\n\n{traced.result}"
        )
    else:
        raise InputError("No request is composed yet. Step on to the first step.")


async def edit(state: AppState) -> None:
    pause = _pause(state)
    if not pause.values:
        raise InputError(
            "Nothing can be changed here. Step on to the fallback, or to the step's own failure."
        )
    choices = [Choice(_title(field, pause), field, one_line(field.read(), 60)) for field in pause.values]
    if (choice := await pick(state.app, "Change what happens next", choices)) is None:
        return
    value = choice.value
    if value.what in ("skip", "fail"):
        pause.edit(value.what, "", value.step)
    elif value.what != "model":
        await wait_for(state.app, _ValueEditor(choice.label, pause, value))
    elif model := await pick(state.app, choice.label, model_choices(state), value.read(), free_text=True):
        pause.edit("model", model.value)


class _ValueEditor(TextDialog):
    """It stays open on a text that is refused, so that a slip costs no typing."""

    def __init__(self, title: str, pause: Pause, value: EditableField) -> None:
        super().__init__(title, value.read(), editable=True)
        self.pause, self.value = pause, value

    def compose_body(self) -> ComposeResult:
        yield from super().compose_body()
        yield Static(styled(("The turn stays paused.", MUTED)), id="verdict")

    def action_accept(self) -> None:
        text = self.query_one(TextArea).text
        try:
            if text != printable(self.text):
                self.pause.edit(self.value.what, text, self.value.step)
        except StudioError as error:
            self.query_one("#verdict", Static).update(
                styled((f"✗ {one_line(str(error), 400)}", "$text-error"))
            )
        else:
            self.dismiss(None)


def _title(value: EditableField, pause: Pause) -> str:
    if value.what == "result" and pause.spot.point == "tool":
        return "Answer in the tool's place"
    return {
        "route": "Route: skills, with commas between",
        "prompt": "Prompt",
        "model": "Model",
        "output": f"Output of {value.step}",
        "arguments": "Tool arguments",
        "result": "Tool result",
        "skip": f"Skip {value.step}",
        "fail": "Make the model fail",
    }[value.what]
