"""The summary of a stored turn, which a store keeps in a row and a session file gives without being loaded."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from studio import events as ev
from studio.planning.catalog import LOAD_SKILL
from studio.sessions.file_format import Header, read_event, read_header, type_of
from studio.trace import TurnTrace

LAST = "last"
"""Names the conversation that was written last."""
Rating = Literal["up", "down"]

_INCIDENT_EVENTS = {b"step_started", b"tool_requested", b"tool_finished", b"guard_checked"}


@dataclass(slots=True)
class StoredTurn:
    """The summary of one stored turn."""

    conversation: str
    number: int
    time: float
    """When it started, in seconds since the epoch."""
    agent: str
    release: str
    message: str
    skills: list[str] = field(default_factory=list)
    status: str = "interrupted"
    """ok, failed, cancelled, or interrupted if it is still running or its process died."""
    cost: float | None = None
    latency: float = 0.0
    reply: str = ""
    parent: str | None = None
    """The conversation that holds the turn before it. It differs from `conversation` where a branch starts."""
    loaded: list[str] = field(default_factory=list)
    """The skills that the model loaded, because the router had missed them."""
    refused: int = 0
    """How many calls a rule, a person or the agent's authority refused."""
    tool_errors: int = 0
    """How many calls failed, or had invalid arguments."""
    guard_hits: int = 0
    staff: str | None = None
    """What staff did, if it is their turn. Its message is then empty."""
    rating: Rating | None = None
    """The user's thumb. Known only from a store."""
    sender: str | None = None
    """Known only from a session file."""
    file: Path | None = None
    """Its session file, unless it is in a store."""

    @property
    def failed(self) -> bool:
        return self.status in ("failed", "interrupted")

    @property
    def went_well(self) -> bool:
        """Whether it finished with no refused call, tool error, guard hit or thumb down."""
        has_trouble = self.refused or self.tool_errors or self.guard_hits or self.rating == "down"
        return self.status == "ok" and not has_trouble

    def take_incidents(self, lines: Iterable[bytes]) -> None:
        """Count them from the lines of its events."""
        for name, value in incidents_in(lines).items():
            setattr(self, name, value)

    @property
    def seconds(self) -> float | None:
        """How long it took, if it succeeded."""
        return self.latency if self.status == "ok" else None


def incidents_of(trace: TurnTrace) -> dict[str, Any]:
    """The fields of a StoredTurn that say what went wrong on the way."""
    # A load that fails is how a model searches a large library.
    statuses = [call.status for call in trace.calls if call.call.name != LOAD_SKILL]
    return {
        "loaded": trace.loads,
        "refused": statuses.count("refused"),
        "tool_errors": statuses.count("error") + statuses.count("invalid"),
        "guard_hits": sum(check.hit for check in trace.guards),
    }


def incidents_in(lines: Iterable[bytes]) -> dict[str, Any]:
    """As `incidents_of`, from the lines of one turn's events. A turn with no call or guard is not parsed."""
    trace = TurnTrace(ev.TurnStarted(message="", options=ev.Options(), agent="", version=""))
    wanted = [line for line in lines if type_of(line) in _INCIDENT_EVENTS]
    if any(type_of(line) != b"step_started" for line in wanted):
        for event in filter(None, map(read_event, wanted)):
            trace.apply(event)
    return incidents_of(trace)


def read_turns(file: Path, *, with_skills: bool = True) -> tuple[Header, list[StoredTurn]]:
    """A session file's header and turns. Routes are long to parse, so a list that shows no skill skips them,
    and the incidents too."""
    header, turns = Header(), list[StoredTurn]()
    incidents: list[list[bytes]] = []
    wanted = {b"turn_started", b"turn_finished", *([b"routed"] if with_skills else [])}
    with file.open("rb") as lines:
        for line in lines:
            kind = type_of(line)
            if kind == b"session":
                header = read_header(line, file) or header
            elif with_skills and turns and kind in _INCIDENT_EVENTS:
                incidents[-1].append(line)
            event = read_event(line) if kind in wanted else None
            if isinstance(event, ev.TurnStarted):
                release = event.version if event.published else "draft"
                turn = StoredTurn(file.stem, event.turn, event.time, event.agent, release, event.message)
                turn.parent, turn.sender, turn.file = file.stem, event.options.sender, file
                turn.staff = event.options.staff.kind if event.options.staff else None
                turns.append(turn)
                incidents.append([])
            elif not (event and turns and event.turn == (turn := turns[-1]).number):
                continue  # Also if its turn's first line is damaged.
            elif isinstance(event, ev.Routed):
                turn.skills = list(event.route.skills)
            elif isinstance(event, ev.TurnFinished):
                turn.status, turn.reply = event.status, event.reply
                turn.cost, turn.latency = event.cost, event.at
    for turn, its_lines in zip(turns, incidents, strict=True):
        if its_lines:
            turn.take_incidents(its_lines)
    return header, turns
