"""Running the selected turn again in a new session."""

import asyncio

from studio.errors import InputError
from studio.reruns.fork import fork
from studio.text import one_line
from studio.trace import TurnTrace
from studio.tui.chat.settings import model_choices
from studio.tui.desk import Desk
from studio.tui.dialogs import Choice, pick
from studio.tui.hints import key_of


def _selected(desk: Desk) -> TurnTrace:
    desk.require_idle()
    if not desk.session.turns:
        raise InputError("There is no turn to run again yet. Send a message first.")
    return desk.session.trace(desk.selected_turn)


async def run_again(desk: Desk) -> None:
    _selected(desk)
    await _run(desk, None, None)


async def choose_fork(desk: Desk) -> None:
    trace = _selected(desk)
    choices: list[Choice[str | None]] = [Choice("The whole turn", None, one_line(trace.started.message, 60))]
    choices += [Choice(name, name, "earlier steps come from the recording") for name in list(trace.steps)[1:]]
    title = f"Fork turn {desk.selected_turn} from"
    if choice := choices[0] if len(choices) == 1 else await pick(desk.app, title, choices):
        await fork_from(desk, choice.value)


async def fork_from(desk: Desk, step: str | None) -> None:
    before = _selected(desk).started.options.llm
    choices = [Choice("As configured", "", "each step's own model"), *model_choices(desk)]
    title = f"Fork turn {desk.selected_turn}{f' from {step}' if step else ''} with the model"
    if choice := await pick(desk.app, title, choices, before or "", free_text=True):
        await _run(desk, step, choice.value)


async def _run(desk: Desk, step: str | None, llm: str | None) -> None:
    original, number, library = desk.session, desk.selected_turn, await desk.fresh_library()
    options = original.trace(number).started.options
    forked = await asyncio.to_thread(
        fork, desk.workspace, original, number, step, llm=llm, library=library, supervisor=desk.supervisor
    )
    desk.switch_session(forked.session)
    desk.choose(**dict(options) | {"hint": None} | ({} if llm is None else {"llm": llm or None}))
    await desk.run(forked.turn)
    desk.notify(f"This is a fork. {key_of(desk, 'sessions.diff')} compares it with the original.")
