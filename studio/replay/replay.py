"""Running recorded turns through today's skills, offline."""

from dataclasses import dataclass

from studio.conversation import Conversation
from studio.events import Approval, ApprovalRequested
from studio.library.library import Library
from studio.replay.debug_edits import RecordedEdits
from studio.replay.divergence import Divergence, first_divergence
from studio.replay.recorded import RecordedModels, RecordedTools
from studio.replay.recording import Recording
from studio.runtime.supervisor import Supervisor
from studio.sessions.session import Session
from studio.trace import TurnTrace
from studio.workspace import Workspace


@dataclass(frozen=True)
class ReplayResult:
    """A replayed turn, and the first way in which it differs from its recording."""

    trace: TurnTrace
    difference: Divergence | None


async def replay_turn(
    workspace: Workspace, recording: Recording, conversation: Conversation, library: Library
) -> ReplayResult:
    """Run the recorded turn as the conversation's next."""
    fixtures, recorded = (RecordedTools(recording, library.config, fixtures=flag) for flag in (True, False))

    async def approve_as_recorded(request: ApprovalRequested) -> Approval:
        if recorded.handles(request.call.name, request.call.parsed_arguments, ""):
            return "once"
        return "wait" if request.call.name in recording.left_to_staff else "refuse"

    turn = workspace.turn(
        recording.message,
        recording.options,
        conversation,
        attachments=recording.attachments,
        supervisor=Supervisor(download=False),
        approve=approve_as_recorded,
        library=library,
        models=RecordedModels(recording),
        toolsets=(fixtures, workspace.live_tools(library).fixed(), recorded),
    )
    if recording.edits:
        turn.watch(RecordedEdits(recording.edits))
    await turn.wait()
    return ReplayResult(turn.trace, first_divergence(recording, Recording.of(turn.trace)))


async def replay_session(
    workspace: Workspace, session: Session, library: Library
) -> tuple[int, Divergence | None]:
    """How many turns were replayed, and the difference that stopped it at the last of them."""
    conversation = Conversation(session.header.history)
    for number in range(1, len(session.turns) + 1):
        trace, before = session.trace(number), conversation.copy()
        before.state = before.state.as_of(trace.started.time)
        before.unanswered = trace.started.unanswered
        result = await replay_turn(workspace, Recording.of(trace), before, library)
        if result.difference:
            return number, result.difference
        # The original's events, since a replay that went further than it must not steer the next turn.
        for event in session.events(number):
            conversation.apply(event)
    return len(session.turns), None
