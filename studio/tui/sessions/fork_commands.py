"""Running the selected turn again in a new session."""

import asyncio

from studio.errors import InputError
from studio.replay.fork import fork
from studio.text import one_line
from studio.trace import TurnTrace
from studio.tui.chat.settings import model_choices
from studio.tui.dialogs import Choice, pick, pick_if_several
from studio.tui.key_hints import key_of
from studio.tui.state import ONE_TURN_OPTIONS, AppState


def _selected(state: AppState) -> TurnTrace:
    state.require_idle()
    if not state.session.turns:
        raise InputError("There is no turn to run again yet. Send a message first.")
    return state.session.trace(state.selected_turn)


async def run_again(state: AppState) -> None:
    """On the model that the top line shows, which may have been chosen since."""
    _selected(state)
    await _run(state, None, state.options.llm or "")


async def rerun_stale(state: AppState) -> None:
    """A fork repeats no tool call unasked, as running a step twice within one turn would."""
    trace = state.running_trace or _selected(state)
    if not trace.stale_steps:
        raise InputError("No step is stale. One is when an output that it ran on has been edited since.")
    await state.stop_turn()
    state.show(trace)
    await _run(state, trace.stale_steps[0], None)


async def choose_fork(state: AppState) -> None:
    trace = _selected(state)
    whole = "without the debugger's edits" if trace.edits else one_line(trace.started.message, 60)
    kept = "earlier steps come from the recording" + ", as edited" * bool(trace.edits)
    choices: list[Choice[str | None]] = [Choice("The whole turn", None, whole)]
    choices += [Choice(name, name, kept) for name in list(trace.steps)[1:]]
    for edited in trace.edited_outputs:
        if followers := trace.followers(edited):
            choices.insert(
                0, Choice(f"Your edit of {edited}", followers[0].name, "the steps after it run again")
            )
    title = f"Fork turn {state.selected_turn} from"
    if choice := await pick_if_several(state.app, title, choices):
        await fork_from(state, choice.value)


async def fork_from(state: AppState, step: str | None) -> None:
    before = _selected(state).started.options.llm
    choices = [Choice("As configured", "", "each step's own model"), *model_choices(state)]
    title = f"Fork turn {state.selected_turn}{f' from {step}' if step else ''} with the model"
    if choice := await pick(state.app, title, choices, before or "", free_text=True):
        await _run(state, step, choice.value)


async def _run(state: AppState, step: str | None, llm: str | None) -> None:
    original, number = state.session, state.selected_turn
    library = await state.trusted(await state.fresh_library())
    before = original.trace(number)
    forked = await asyncio.to_thread(
        fork, state.workspace, original, number, step, llm=llm, library=library, supervisor=state.supervisor
    )
    state.switch_session(forked.session)
    state.choose(
        **{name: value for name, value in before.started.options if name != "llm"} | ONE_TURN_OPTIONS
    )
    await state.run(forked.turn)
    after = forked.turn.trace
    if lost := [name for name in before.edited_outputs if name not in after.edited_outputs]:
        state.notify(f"{', '.join(lost)} ran again, without your edit. Fork from a later step to keep one.")
    if all(trace.finished and trace.finished.status == "ok" for trace in (before, after)):
        state.notify(f"This is a fork. {key_of(state, 'sessions.diff')} compares it with the original.")
