"""The values that stand in the fields of events."""

from typing import Any, Literal

from studio.messages import Message, Record

Status = Literal["ok", "failed", "cancelled"]
ToolSource = Literal["live", "fixed", "fixture", "recorded"]
ToolStatus = Literal["ok", "error", "invalid", "refused", "cancelled", "waiting"]
Approval = Literal["once", "session", "refuse", "wait"]
"""`wait` stores the call, for staff to decide in a later turn."""
Point = Literal["route", "step", "model", "tool", "result", "failure"]
"""After routing; before a step, a model call or a tool call; after a tool call; after a model or step failed."""
Editable = Literal[
    "route", "prompt", "model", "output", "arguments", "result", "skip", "fail", "state", "call"
]


def is_present(value: Any) -> bool:
    """Nothing, false and empty values do not meet a `requires`. Zero does."""
    return value is not False and value not in (None, "", [], {})


class ContextValue(Record):
    """A context key's value in one turn, and where it came from."""

    key: str
    value: Any = None
    source: Literal[
        "supplied", "conversation", "sender", "handler", "value", "documents", "session", "sample", "none"
    ] = "none"
    error: str | None = None

    @property
    def present(self) -> bool:
        return is_present(self.value)


class ChainNode(Record):
    """One step of a turn's chain."""

    step: str
    after: tuple[str, ...] = ()
    """The steps that it waits for."""
    when: str = ""
    reply: bool = False
    """Whether its output, if it finishes, is the reply in place of step one's."""
    resumes: bool = False
    """In a session of version 0.2, whether it answered a waiting request."""


class SentPart(Record):
    """Either a run of the planned messages, or one message that was not among them."""

    planned: tuple[int, int] | None = None
    """The start and end of a slice of: the prompt, the history, the step's input, then its calls and results."""
    calls_as_text: bool = False
    """Whether the slice's tool calls and results were written as plain text."""
    message: Message | None = None


class RuleCheck(Record):
    """What one rule, or `ask_if`, made of a call."""

    expression: str
    held: bool
    tested: dict[str, str] = {}
    """Each value that it named, as JSON."""
    error: str | None = None
    """Why it could not be evaluated."""
    otherwise: str = ""


class PausePoint(Record):
    """A place in a turn where it can pause."""

    point: Point
    step: str = ""
    index: int = 0
    """Which of the step's model calls or tool calls, from 0."""
    tool: str | None = None
    failure: str | None = None
