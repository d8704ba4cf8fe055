"""A turn run again in a new session: live from a chosen step on, and from the recording before it."""

import json
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from studio import events as ev
from studio.errors import InputError
from studio.library.library import Library
from studio.messages import ToolCall, ToolSpec
from studio.models.protocol import (
    ROUTER_STEP,
    Answer,
    Chunk,
    Consent,
    ModelRequest,
    Models,
    SlowToStart,
    Target,
)
from studio.replay.debug_edits import KeptRoute, RecordedEdits
from studio.replay.recorded import RecordedModels, RecordedTools
from studio.replay.recording import Recording
from studio.runtime.graph import ChainGraph
from studio.runtime.supervisor import Deputy, Supervisor
from studio.runtime.turn import Turn
from studio.sessions.session import Session
from studio.text import unknown
from studio.tools.protocol import ToolContext, Tools
from studio.workspace import Workspace

UNRECORDED = "The original turn did not make this exact call, and it may repeat something that it did."


@dataclass(frozen=True)
class Fork:
    session: Session
    turn: Turn
    """Ready to be iterated."""


def fork(
    workspace: Workspace,
    original: Session,
    number: int | None = None,
    step: str | None = None,
    *,
    llm: str | None = None,
    message: str | None = None,
    library: Library | None = None,
    supervisor: Supervisor | None = None,
    models: Models | None = None,
) -> Fork:
    """Fork at turn `number`, by default the last. With no `step` it is routed afresh and every step is live.

    `llm` replaces the turn's choice of one model for every step, and an empty one withdraws it."""
    number = len(original.turns) if number is None else number
    if not 1 <= number <= len(original.turns):
        raise InputError(f"session {original.id} has no turn {number}; it has {len(original.turns)}")
    if step is not None and message is not None:
        raise InputError(
            "the recorded steps answered the old message; give a new message or a step, not both"
        )
    library, trace = library or workspace.library(), original.trace(number)
    recording = Recording.of(trace)
    if step is not None and step not in trace.steps:
        raise InputError(unknown("step", step, trace.steps))
    earlier, beside = _kept_steps(recording, library, step) if step else (set(), set())
    session = original.fork(number, step)
    tools = _Tools(
        RecordedTools(recording, library.config),
        workspace.live_tools(library, None, session.fixtures),
        earlier,
    )
    turn = workspace.turn(
        recording.message if message is None else message,
        recording.options.model_copy(update={} if llm is None else {"llm": llm or None}),
        session,
        supervisor=_Approvals(supervisor or Supervisor(), tools),
        library=library,
        models=_Models(recording, models or workspace.live_models(library), earlier, beside),
        tools=tools,
    )
    if step:
        turn.watch(KeptRoute(recording.route or ()))
        turn.watch(RecordedEdits(edit for edit in recording.edits if edit.step in earlier | beside))
    return Fork(session, turn)


def _kept_steps(recording: Recording, library: Library, step: str) -> tuple[set[str], set[str]]:
    """The steps that lead to this one, and those on other branches."""
    graph = ChainGraph(library, recording.route or ())
    if gone := [name for name in recording.route or () if name not in library.skills]:
        raise InputError(f"{gone[0]} is no longer a valid skill; mend it, or fork the whole turn")
    if step not in graph.sources:
        raise InputError(f"{step} no longer follows {graph.first}; fork from another step, or the whole turn")
    earlier = graph.upstream(step)
    beside = {name for name in graph.sources if name != step and step not in graph.upstream(name)}
    return {ROUTER_STEP, *earlier}, beside - earlier


class _Models:
    def __init__(
        self, recording: Recording, live: Models, earlier: Collection[str], beside: Collection[str]
    ) -> None:
        self._recording, self._recorded, self._live = recording, RecordedModels(recording), live
        self._earlier, self._beside = earlier, beside

    def _is_kept(self, request: ModelRequest) -> bool:
        """Another branch is kept only while it is asked what it was asked before."""
        if self._recorded.answer(request) is None:
            return False
        if request.step not in self._beside:
            return request.step in self._earlier
        step, said = (
            self._recording.steps[request.step],
            {"", *(message.content for message in request.messages)},
        )
        return step.status == "ok" and {step.prompt, step.input or self._recording.message} <= said

    async def ready(self, llm: str) -> None:
        if ROUTER_STEP not in self._earlier and isinstance(self._live, SlowToStart):
            await self._live.ready(llm)

    def targets(self, request: ModelRequest) -> Sequence[Target]:
        return (self._recorded if self._is_kept(request) else self._live).targets(request)

    async def stream(
        self, request: ModelRequest, target: Target, consent: Consent
    ) -> AsyncGenerator[Chunk, None]:
        kept = self._is_kept(request)
        source = self._recorded if kept else self._live
        async with aclosing(source.stream(request, target, consent)) as chunks:
            async for chunk in chunks:
                yield replace(chunk, cost=0.0) if kept and isinstance(chunk, Answer) else chunk


class _Tools:
    def __init__(self, recorded: RecordedTools, live: Tools, earlier: Collection[str]) -> None:
        self.recorded, self._live, self._earlier = recorded, live, earlier
        self._fixed: set[str] = set()

    async def describe(self, name: str) -> ToolSpec:
        spec = await self._live.describe(name)
        if spec.source == "fixed":
            self._fixed.add(name)
        return spec.model_copy(update={"approval": "ask"}) if spec.effects else spec

    async def call(self, name: str, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        """A fixed answer is part of the draft and runs nothing, so a live step gets today's."""
        is_draft = name in self._fixed and ctx.step not in self._earlier
        held = not is_draft and self.recorded.holds(
            ToolCall(id="", name=name, arguments=json.dumps(arguments))
        )
        return await (self.recorded if held else self._live).call(name, arguments, ctx)

    def provides(self, key: str) -> bool:
        return self._live.provides(key)

    async def provide(self, key: str, ctx: ToolContext) -> Any:
        return await (self.recorded if self.recorded.found(key) else self._live).provide(key, ctx)


class _Approvals(Deputy):
    def __init__(self, person: Supervisor, tools: _Tools) -> None:
        super().__init__(person)
        self._tools = tools

    async def approve(self, request: ev.ApprovalRequested) -> ev.Approval:
        if self._tools.recorded.holds(request.call):
            return "once"
        return await self.principal.approve(request.model_copy(update={"reason": UNRECORDED}))
