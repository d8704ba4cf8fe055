"""Reading and changing a paused turn. No edit resumes it."""

from studio.errors import InputError
from studio.runtime.pauses import Pause, Value, request_as_text
from studio.text import one_line
from studio.tui.chat.settings import model_choices
from studio.tui.debugger.bar import key_of
from studio.tui.desk import Desk
from studio.tui.dialogs import Choice, ask, edit_text, pick, show_text
from studio.wording import pretty_json


def _pause(desk: Desk) -> Pause:
    if desk.debugger.pause is None:
        raise InputError(f"No turn is paused. {key_of(desk, 'debug.breakpoints')} sets a breakpoint.")
    return desk.debugger.pause


def read_request(desk: Desk) -> None:
    pause = _pause(desk)
    if pause.request:
        show_text(desk.app, f"The request of {pause.spot.step}", request_as_text(pause.request()))
    elif pause.spot.tool and desk.turn:
        traced = desk.turn.trace.steps[pause.spot.step].calls[-1]
        show_text(
            desk.app, one_line(traced.call.name), f"{pretty_json(traced.call.arguments)}\n\n{traced.result}"
        )
    else:
        raise InputError("No request is composed yet. Step on to the first step.")


async def edit(desk: Desk) -> None:
    pause = _pause(desk)
    if not pause.values:
        raise InputError(
            "Nothing can be changed here. Step on to the fallback, or to the step's own failure."
        )
    choices = [Choice(_title(one, pause), one, one_line(one.read(), 60)) for one in pause.values]
    if (choice := await pick(desk.app, "Change what happens next", choices)) is None:
        return None
    value = choice.value
    if value.what in ("skip", "fail"):
        return pause.edit(value.what, "", value.step)
    text: str | None = value.read()
    problem = ""
    while (text := await _ask(desk, value, choice.label, text or "", problem)) not in (None, value.read()):
        try:
            return pause.edit(value.what, text or "", value.step)
        except InputError as error:  # The text is offered again, so that a slip costs no typing.
            if not pause.open:
                raise
            problem = str(error)
    return None


async def _ask(desk: Desk, value: Value, title: str, text: str, problem: str) -> str | None:
    if value.what == "route":
        return await ask(desk.app, title, text, problem or "Skills, the primary first, with commas between.")
    if problem:
        desk.notify(problem, "error")
    if value.what == "model":
        choice = await pick(desk.app, title, model_choices(desk), text, free_text=True)
        return choice.value if choice else None
    return await edit_text(desk.app, title, text)


def _title(value: Value, pause: Pause) -> str:
    if value.what == "result" and pause.spot.point == "tool":
        return "Answer in the tool's place"
    return {
        "route": "Route",
        "prompt": "Prompt",
        "model": "Model",
        "output": f"Output of {value.step}",
        "arguments": "Tool arguments",
        "result": "Tool result",
        "skip": f"Skip {value.step}",
        "fail": "Make the model fail",
    }[value.what]
