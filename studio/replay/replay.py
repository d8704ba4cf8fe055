"""Running recorded turns through today's skills, offline."""

from dataclasses import dataclass

from studio.conversation import Conversation
from studio.library.library import Library
from studio.replay.debug_edits import RecordedEdits
from studio.replay.divergence import Divergence, first_divergence
from studio.replay.recorded import RecordedApprovals, RecordedModels, RecordedTools
from studio.replay.recording import Recording
from studio.sessions.session import Session
from studio.trace import TurnTrace
from studio.workspace import Workspace


@dataclass(frozen=True)
class ReplayResult:
    trace: TurnTrace
    difference: Divergence | None


async def replay_turn(
    workspace: Workspace, recording: Recording, conversation: Conversation, library: Library
) -> ReplayResult:
    """Run the recorded turn as the conversation's next."""
    tools = RecordedTools(recording, library.config)
    turn = workspace.turn(
        recording.message,
        recording.options,
        conversation,
        supervisor=RecordedApprovals(tools),
        library=library,
        models=RecordedModels(recording),
        tools=tools,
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
        recording = Recording.of(session.trace(number))
        if difference := (await replay_turn(workspace, recording, conversation, library)).difference:
            return number, difference
        # A replay that went further than the original must not steer the next turn.
        if not recording.complete:
            conversation.latest, conversation.turns[-1] = session.trace(number), session.turns[number - 1]
    return len(session.turns), None
