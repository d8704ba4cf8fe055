"""Running recorded turns through today's skills, offline."""

from dataclasses import dataclass

from studio.conversation import Conversation
from studio.library.library import Library
from studio.reruns.difference import Difference, first_difference
from studio.reruns.recorded import RecordedApprovals, RecordedModels, RecordedTools
from studio.reruns.recording import Recording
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
    await turn.wait()
    return Replayed(turn.trace, first_difference(recording, Recording.of(turn.trace)))
