"""Running recorded turns through today's skills, offline."""

from dataclasses import dataclass

from studio.conversation import Conversation
from studio.library.library import Library
from studio.reruns.difference import Difference, first_difference
from studio.reruns.edits import RecordedEdits
from studio.reruns.recorded import RecordedApprovals, RecordedModels, RecordedTools
from studio.reruns.recording import Recording
from studio.sessions.session import Session
from studio.trace import TurnTrace
from studio.workspace import Workspace


@dataclass(frozen=True)
class Replayed:
    trace: TurnTrace
    difference: Difference | None


async def replay_turn(
    workspace: Workspace, recording: Recording, conversation: Conversation, library: Library
) -> Replayed:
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
    return Replayed(turn.trace, first_difference(recording, Recording.of(turn.trace)))


async def replay_session(
    workspace: Workspace, session: Session, library: Library
) -> tuple[int, Difference | None]:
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
