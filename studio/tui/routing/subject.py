"""The message that a routing view is about: the one being typed, else the selected turn's, or a case's."""

import asyncio
from dataclasses import dataclass

from studio.checks.cases import Case
from studio.checks.evaluation import Judge
from studio.errors import InputError
from studio.events import ContextValue, Options
from studio.library.library import Library
from studio.messages import Message
from studio.routing.route import Route
from studio.tui.desk import Desk

_EARLIER_TURNS = 3
_EARLIER_CHARS = 500


@dataclass(frozen=True)
class Subject:
    case: Case
    """The message and its circumstances."""
    route: Route
    origin: str
    context: tuple[ContextValue, ...] = ()


async def current_subject(desk: Desk) -> Subject:
    if message := desk.typed.strip():
        library, options = await desk.fresh_library(), desk.options
        preview = await asyncio.to_thread(
            desk.workspace.preview, message, options, desk.session, library=library
        )
        case = _as_case(desk, library, message, options, len(desk.session.turns))
        return Subject(case, preview.route, "as typed", preview.context)
    if (trace := desk.trace) is None or trace.route is None:
        raise InputError("Type a message in the chat, or select a turn, first.")
    started = trace.started
    case = _as_case(desk, desk.runnable, started.message, started.options, started.turn - 1)
    older = "" if started.version == desk.chat_library().version else ", before later edits"
    return Subject(case, trace.route, f"turn {started.turn}{older}", trace.context)


async def subject_of(desk: Desk, case: Case) -> Subject:
    """The case as the draft routes it now."""

    def route() -> Route:
        return Judge(desk.workspace.router(desk.workspace.draft.load_runnable())).route(case)

    return Subject(case, await asyncio.to_thread(route), f"{case.path.removeprefix('skills/')}:{case.line}")


def _as_case(desk: Desk, library: Library, message: str, options: Options, turns_before: int) -> Case:
    history = [
        message
        for turn in desk.session.turns[:turns_before][-_EARLIER_TURNS:]
        for message in (
            Message(role="user", content=turn.message[:_EARLIER_CHARS]),
            Message(role="assistant", content=turn.reply[-_EARLIER_CHARS:]),
        )
        if message.content
    ]
    return Case(
        desk.workspace.keys(library).redact(message),
        (),
        history=tuple(history),
        context=options.context,
        agent=None if options.agent == library.config.agent_name(None) else options.agent,
        sender=options.sender,
        mode=options.mode,
    )
