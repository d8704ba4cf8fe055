"""A turn run again in a new session: live from a chosen step on, and from the recording before it."""

from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from studio.errors import InputError
from studio.events import ROUTER_STEP
from studio.library.library import Library
from studio.models.protocol import Answer, Chunk, Consent, ModelRequest, Models, Target
from studio.replay.debug_edits import KeptRoute, RecordedEdits, edits_in_time
from studio.replay.recorded import RecordedModels, RecordedTools
from studio.replay.recording import Recording
from studio.runtime.graph import ChainGraph
from studio.runtime.supervisor import Supervisor
from studio.runtime.turn import Turn
from studio.sessions.session import Session
from studio.text import unknown
from studio.trace import TurnTrace
from studio.workspace import Workspace

UNRECORDED = "The original turn did not make this exact call, and it may repeat something that it did."


@dataclass(frozen=True)
class Fork:
    """The new session, and its first turn."""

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
    earlier, beside = _kept_steps(trace, library, step) if step else (set(), set())
    options = recording.options if llm is None else recording.options.changed(llm=llm or None)
    if message is not None:
        options = options.changed(confirm=None, staff=None)
    session = original.fork(number, step)
    session.state = session.state.as_of(trace.started.time)
    live = workspace.live_tools(library, None, session.fixtures)
    live.always_ask = UNRECORDED
    # The live tools describe themselves, guards look afresh, and a context handler that failed gets another try.
    found = tuple(entry for entry in recording.context if not entry.error)
    recorded = partial(RecordedTools, recording.changed(tools={}, context=found, guards=()), library.config)
    turn = workspace.turn(
        recording.message if message is None else message,
        options,
        session,
        attachments=recording.attachments,
        supervisor=supervisor,
        library=library,
        models=_KeptOrLiveModels(recording, models or workspace.live_models(library), earlier, beside),
        toolsets=(recorded(fixtures=True), recorded(steps=earlier), live.fixed(), recorded(), live),
    )
    if step:
        turn.watch(KeptRoute(recording.route or ()))
        turn.watch(RecordedEdits(edits_in_time(trace, earlier | beside)))
    return Fork(session, turn)


def _kept_steps(trace: TurnTrace, library: Library, step: str) -> tuple[set[str], set[str]]:
    """The steps that lead to this one, and those that are kept only if they are asked the same again."""
    first = trace.first_step
    routed = first.started.plan.skills if first and first.started else ()
    graph = ChainGraph(library, routed, first.name if first else "")
    if gone := [name for name in routed if name not in library.skills]:
        raise InputError(f"{gone[0]} is no longer a valid skill; mend it, or fork the whole turn")
    if step not in graph.sources:
        raise InputError(f"{step} no longer follows {graph.first}; fork from another step, or the whole turn")
    earlier = graph.upstream(step).difference(trace.stale_steps)
    beside = {name for name in graph.sources if name != step and step not in graph.upstream(name)}
    return {ROUTER_STEP, *earlier}, beside - earlier


class _KeptOrLiveModels(Models):
    """Recorded answers for the steps that are kept, and live ones for the rest."""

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
        step = self._recording.steps[request.step]
        said = {"", *(message.content for message in request.messages)}
        return step.status == "ok" and {step.prompt, step.input or self._recording.message} <= said

    async def warm_up(self, llm: str) -> None:
        if ROUTER_STEP not in self._earlier:
            await self._live.warm_up(llm)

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
