"""The result of running a scenario."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from studio import events as ev
from studio.checks.scenarios.files import ScenarioFile
from studio.library.toml.spans import KeyPath
from studio.replay.recording_file import RecordedTurn
from studio.trace import TurnTrace

Stage = Literal["route", "prompt", "tool", "reply"]
STAGES: tuple[Stage, ...] = get_args(Stage)
Status = Literal["passed", "known", "failed", "error"]


@dataclass(frozen=True)
class Failure:
    """The agent did something other than the scenario or its recording says."""

    stage: Stage
    message: str
    key: KeyPath = ()
    """Where in its turn the expectation stands."""
    diff: str = ""
    turn: int = 0
    """0 if it is about the whole conversation."""
    is_omission: bool = False
    """Whether a call that should wait was never made, or never confirmed."""

    @property
    def place(self) -> str:
        return f"turn {self.turn}, {self.stage}" if self.turn else f"conversation, {self.stage}"

    @property
    def is_model_fault(self) -> bool:
        """The model was asked the right thing, and left out a call or answered badly."""
        kinds = ("calls", "reply_", "rubric", "afterwards", "grounded")
        return self.is_omission or (len(self.key) > 1 and str(self.key[1]).startswith(kinds))


@dataclass
class Outcome:
    """One run of one scenario: its failures, time and cost."""

    file: ScenarioFile
    live: bool = False
    failures: list[Failure] = field(default_factory=list)
    """By turn, then by stage, so the first is the likely cause of the rest."""
    error: str | None = None
    """Why the scenario could not be decided: a broken file, no recording, or no model that answers."""
    notes: list[str] = field(default_factory=list)
    repeat: int = 1
    messages: list[str] = field(default_factory=list)
    """The message of each turn that began."""
    replies: list[str] = field(default_factory=list)
    """The reply of each turn that ran."""
    seconds: list[float] = field(default_factory=list)
    """Each turn's time, without waits for a rate limit."""
    cost: float | None = 0.0
    """Dollars that its turns cost, or did when they were recorded. The judge and the simulated user are not counted."""
    events: list[ev.Event] = field(default_factory=list)
    """Kept only where asked for, to open the run as a session."""
    traces: list[TurnTrace] = field(default_factory=list)
    """Kept with the events. The last grows while its turn runs."""
    recording: list[RecordedTurn] = field(default_factory=list)
    """Kept with the events, if the run reached its end: what would replay it."""
    recorded: bool = False
    """Its recording was written anew."""
    lacks_recording: bool = False
    """It ran offline, and has no recording although it needs one."""

    @property
    def is_unrecorded(self) -> bool:
        """Whether nothing but the want of a recording kept it from being decided."""
        return self.lacks_recording and self.status == "error"

    @property
    def is_fine(self) -> bool:
        return self.status in ("passed", "known")

    @property
    def known_failure(self) -> str | None:
        """The scenario's `known_failure`, if that accounts for everything that went wrong."""
        if self.error or not (self.failures and self.file.scenario):
            return None
        return (
            self.file.scenario.known_failure if all(item.is_model_fault for item in self.failures) else None
        )

    @property
    def status(self) -> Status:
        if self.known_failure:
            return "known"
        return "failed" if self.failures else "error" if self.error else "passed"

    @property
    def stage(self) -> Stage | None:
        return self.failures[0].stage if self.failures else None

    @property
    def headline(self) -> str:
        return self.failures[0].place if self.failures else self.status

    @property
    def line(self) -> int:
        """Where in its file to look first."""
        if self.file.problems:
            return self.file.problems[0].line
        return self.line_of(self.failures[0]) if self.failures else self.file.line

    def line_of(self, failure: Failure) -> int:
        document = self.file.document
        scripted = len(self.file.scenario.turns) if self.file.scenario else 0
        key: KeyPath = failure.key
        if failure.turn:
            key = ("turns", failure.turn - 1, *key) if failure.turn <= scripted else ("user",)
        start, _ = document.locate(key, at_key=True)
        return max(document.position(start)[0], self.file.line)
