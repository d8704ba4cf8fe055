"""The commands that read and edit a paused turn."""

import json
from functools import partial

from studio.debug.pause import EditableField, Pause, request_as_text
from studio.errors import InputError
from studio.formatting import pretty_json
from studio.library.json_data.values import as_text
from studio.text import one_line
from studio.tui.chat.advice import stale_remark
from studio.tui.chat.settings import model_choices
from studio.tui.dialogs import Choice, edit_text, pick, pick_if_several, question, show_text, wait_for
from studio.tui.key_hints import key_of
from studio.tui.sessions.fork_commands import rerun_stale
from studio.tui.state import AppState
from studio.tui.tools.arguments import ArgumentsForm
from studio.tui.widgets import muted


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
        text = f"{pretty_json(traced.call.arguments)}\n\n{traced.result}"
        show_text(state.app, one_line(traced.call.name), text)
    else:
        raise InputError("No request is composed yet. Step on to the first step.")


async def edit(state: AppState) -> None:
    pause = _pause(state)
    if not pause.values:
        raise InputError(
            "Nothing can be changed here. Step on to the fallback, or to the step's own failure."
        )
    choices = [Choice(_title(field, pause), field, one_line(field.read(), 60)) for field in pause.values]
    choice = await pick(state.app, "Change what happens next", choices)
    if choice:
        await edit_field(state, pause, choice.value)


async def edit_field(state: AppState, pause: Pause, value: EditableField) -> None:
    title = _title(value, pause)
    if value.what in ("skip", "fail"):
        pause.edit(value.what, "", value.step)
    elif value.what == "call":
        await _make_call(state, pause, title)
    elif value.what != "model":
        before = value.read()
        await edit_text(state.app, title, before, partial(_apply, pause, value))
        if value.what == "output" and value.read() != before:
            await _offer_rerun(state)
    else:
        model = await pick(state.app, title, model_choices(state), value.read(), free_text=True)
        if model:
            pause.edit("model", model.value)


async def _make_call(state: AppState, pause: Pause, title: str) -> None:
    assert pause.request
    declared = state.chat_library().config.tool_names()
    tools = sorted(pause.request().tools, key=lambda spec: spec.name not in declared)
    choices = [Choice(spec.name, spec, one_line(spec.description, 60)) for spec in tools]
    choice = await pick_if_several(state.app, title, choices)
    if choice is None:
        return
    consequence = muted("The call is made when the turn goes on. It meets the tool's rules and approval.")
    arguments = await wait_for(state.app, ArgumentsForm(choice.value, None, consequence, "Call"))
    if arguments:
        pause.edit("call", f"{choice.value.name} {as_text(json.loads(arguments))}")


async def _offer_rerun(state: AppState) -> None:
    trace = state.running_trace
    if not (trace and trace.stale_steps):
        return
    body = f"{stale_remark(trace)}\n\nRunning again stops this turn, and goes on from your edit in a fork."
    answer = await question(state.app, "Run the later steps again?", body, {"y": "Run again", "n": "Not now"})
    if answer == "y":
        await rerun_stale(state)


def _apply(pause: Pause, field: EditableField, text: str) -> None:
    if text != field.read():
        pause.edit(field.what, text, field.step)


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
        "state": "State: values, open tasks and the waiting message",
        "skip": f"Skip {value.step}",
        "call": "Make the model call a tool",
        "fail": "Make the model fail",
    }[value.what]
