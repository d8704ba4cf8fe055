"""The events of a turn, as one tagged union. A session file holds one event a line.

Callers import the options and values that events hold from here too."""

from functools import cache
from operator import not_
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, TypeAdapter, model_validator

from studio.conversation_state import ConversationState
from studio.events.options import Options as Options, StaffAction as StaffAction
from studio.events.values import (
    Approval as Approval,
    ChainNode as ChainNode,
    ContextValue as ContextValue,
    Editable as Editable,
    PausePoint as PausePoint,
    Point as Point,
    RuleCheck as RuleCheck,
    SentPart as SentPart,
    Status as Status,
    ToolSource as ToolSource,
    ToolStatus as ToolStatus,
    is_present as is_present,
)
from studio.messages import Attachments, Message, Record, ToolCall, ToolSpec, Usage
from studio.planning.plan import Plan
from studio.routing.route import Route

ROUTER_STEP = "(router)"
"""The `step` of the events of `router_llm`."""

GUARD_STEP = "(guard)"
"""The `step` of the events of a guard's model."""


class BaseEvent(Record):
    """The fields that every event has."""

    turn: int = 0
    """Counted from 1."""
    at: float = 0.0
    """Seconds since the turn started. The clock stands still while the turn is paused."""


class TurnStarted(BaseEvent):
    """The first event of a turn."""

    type: Literal["turn_started"] = "turn_started"
    message: str
    attachments: Attachments = ()
    options: Options
    agent: str
    version: str
    published: bool = False
    time: float = 0.0
    """Seconds since the epoch."""
    state: ConversationState = Field(default_factory=ConversationState)
    session: str | None = None
    """`ctx.session`, if that is not the conversation's id."""
    unanswered: tuple[Message, ...] = ()
    """What the user wrote since the turn before, which no turn received."""


class ContextResolved(BaseEvent):
    """The turn's context values are known. It comes again after routing, if documents were searched."""

    type: Literal["context_resolved"] = "context_resolved"
    values: tuple[ContextValue, ...]


class Routed(BaseEvent):
    """The router has chosen the skills."""

    type: Literal["routed"] = "routed"
    route: Route


class ChainPlanned(BaseEvent):
    """Every step that may run, step one first and each after its sources. It comes again if they change."""

    type: Literal["chain_planned"] = "chain_planned"
    nodes: tuple[ChainNode, ...]


class StepStarted(BaseEvent):
    """A step begins, with this plan."""

    type: Literal["step_started"] = "step_started"
    step: str
    plan: Plan
    input: str
    """The user message of this step's request."""
    earlier: tuple[Message, ...] = ()
    """In a session of version 0.2, what was sent between the history and `input`."""
    opening: tuple[Message, ...] = ()
    """Its answers and results from the turn in which it had to wait. They follow `input`."""
    depth: int = 0
    tools: tuple[ToolSpec, ...] = ()


class StepReplanned(BaseEvent):
    """The step's skills or context have changed, so its later requests have this plan."""

    type: Literal["step_replanned"] = "step_replanned"
    step: str
    plan: Plan
    tools: tuple[ToolSpec, ...] = ()


class StepSkipped(BaseEvent):
    """A step will not run."""

    type: Literal["step_skipped"] = "step_skipped"
    step: str
    reason: str


class StepFinished(BaseEvent):
    """A step has ended, with its output or its error."""

    type: Literal["step_finished"] = "step_finished"
    step: str
    status: Status
    output: str = ""
    error: str | None = None


class AttemptStarted(BaseEvent):
    """A request is about to go to one model."""

    type: Literal["attempt_started"] = "attempt_started"
    step: str
    round: int
    model: str
    temperature: float | None = None
    max_tokens: int | None = None
    address: str | None = None
    """Where the request goes, if that is not the provider's own address."""


class ModelPreparing(BaseEvent):
    """A model is being downloaded, converted or loaded."""

    type: Literal["model_preparing"] = "model_preparing"
    step: str
    activity: str
    done: int | None = None
    total: int | None = None


class TextDelta(BaseEvent):
    """A piece of a model's streamed answer."""

    type: Literal["text_delta"] = "text_delta"
    step: str
    text: str
    thinking: bool = False


class AttemptFinished(BaseEvent):
    """A skipped attempt has no AttemptStarted."""

    type: Literal["attempt_finished"] = "attempt_finished"
    step: str
    round: int
    model: str
    status: Status | Literal["skipped"]
    reason: str | None = None
    message: Message | None = None
    discarded: str = ""
    """Text that was streamed before the attempt failed."""
    usage: Usage | None = None
    cost: float | None = None
    dropped: tuple[str, ...] = ()
    trimmed: int = 0
    sent: tuple[SentPart, ...] | None = None
    """The messages as they were sent, if they differ from the plan's. `models.sent_messages.rebuild` reads it."""
    sent_first: Annotated[tuple[SentPart, ...] | None, Field(exclude_if=not_)] = None
    """Only in sessions of version 0.2, whose embedded model was first asked to choose a tool."""
    truncated: bool = False
    """The model stopped at its token limit."""
    rate_limited: bool = False
    retry_after: float | None = None
    recorded: bool = False


class ToolRequested(BaseEvent):
    """A model has asked for a tool call."""

    type: Literal["tool_requested"] = "tool_requested"
    step: str
    call: ToolCall


class CallsDecided(BaseEvent):
    """The step makes held calls, on which the user or staff have decided, as if its model had asked for them."""

    type: Literal["calls_decided"] = "calls_decided"
    step: str
    calls: tuple[ToolCall, ...]


class RulesChecked(BaseEvent):
    """A call has been held against its tool's `rules`, or its `ask_if`."""

    type: Literal["rules_checked"] = "rules_checked"
    step: str
    call: ToolCall
    rules: tuple[RuleCheck, ...] = ()
    ask_if: RuleCheck | None = None


class GuardChecked(BaseEvent):
    """A guard has looked at the message or the reply. If it hit, its `say` is the reply."""

    type: Literal["guard_checked"] = "guard_checked"
    guard: str
    on: Literal["message", "reply"]
    hit: bool
    reason: str = ""
    text: str = ""
    """A digest of the text."""


class ApprovalRequested(BaseEvent):
    """A tool call waits for approval."""

    type: Literal["approval_requested"] = "approval_requested"
    step: str
    call: ToolCall
    reason: str = ""
    """Why a tool that would not ask asks now."""
    condition: str = ""
    """The tool's `ask_if`, if that is why it asks. Approval of the tool as a whole does not cover it."""
    command: str = ""
    """The command line that the call would run. If there is one, a person must be shown it, every time."""


class ToolStarted(BaseEvent):
    """The call passed every check. If its source is live, it may have had its effect from here on."""

    type: Literal["tool_started"] = "tool_started"
    step: str
    call: ToolCall
    source: ToolSource = "live"


class ToolFinished(BaseEvent):
    """A tool call has ended or was refused."""

    type: Literal["tool_finished"] = "tool_finished"
    step: str
    call: ToolCall
    status: ToolStatus
    result: str
    """What the model is told."""
    error: str | None = None
    """The reason that `result` gives for a failure."""
    detail: str | None = None
    """The exception behind an error. It is for the author, and no model is told."""
    source: ToolSource = "live"
    recorded: bool = False

    @model_validator(mode="before")
    @classmethod
    def _source_of_stored(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Sessions of version 0.1 have only `recorded`."""
        return {"source": "recorded", **fields} if fields.get("recorded") else fields


class Paused(BaseEvent):
    """The debugger has paused the turn."""

    type: Literal["paused"] = "paused"
    spot: PausePoint


class Edited(BaseEvent):
    """A change made while paused."""

    type: Literal["edited"] = "edited"
    spot: PausePoint
    what: Editable
    step: str = ""
    """The step that changed, which for a previous output is not the one that is paused."""
    before: str = ""
    after: str = ""
    plan: Plan | None = None
    """The new plan of a step that had already started."""


class Resumed(BaseEvent):
    """A paused turn goes on."""

    type: Literal["resumed"] = "resumed"


class Remembered(BaseEvent):
    """`memory_save` has kept a note."""

    type: Literal["remembered"] = "remembered"
    key: str
    value: str


class ModelSet(BaseEvent):
    """`model_set` has chosen the model of later turns."""

    type: Literal["model_set"] = "model_set"
    llm: str


class StateChanged(BaseEvent):
    """The conversation's whole state, after a change."""

    type: Literal["state_changed"] = "state_changed"
    state: ConversationState
    reason: str
    """Empty if only the kept skills changed."""
    resumed: tuple[str, ...] = ()
    """In a session of version 0.2, the waiting skills that were about to run."""


class Notice(BaseEvent):
    """A warning for the author or the operator."""

    type: Literal["notice"] = "notice"
    text: str
    step: str | None = None


class TurnFinished(BaseEvent):
    """The last event of a turn, with its reply."""

    type: Literal["turn_finished"] = "turn_finished"
    status: Status
    reply: str
    session: str
    error: str | None = None
    replied_by: tuple[str, ...] = ()
    """The steps whose output is the reply. Every other output is internal."""
    cost: float | None = None


Event = Annotated[
    TurnStarted
    | ContextResolved
    | Routed
    | ChainPlanned
    | StepStarted
    | StepReplanned
    | StepSkipped
    | StepFinished
    | AttemptStarted
    | ModelPreparing
    | TextDelta
    | AttemptFinished
    | ToolRequested
    | CallsDecided
    | RulesChecked
    | GuardChecked
    | ApprovalRequested
    | ToolStarted
    | ToolFinished
    | Paused
    | Edited
    | Resumed
    | Remembered
    | ModelSet
    | StateChanged
    | Notice
    | TurnFinished,
    Field(discriminator="type"),
]

TYPES = frozenset(kind.model_fields["type"].default for kind in get_args(get_args(Event)[0]))
TRANSIENT = (TextDelta, ModelPreparing)
"""Not stored, because the AttemptFinished that follows says all that they did."""


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def parse_event(line: str | bytes) -> Event:
    return _adapter().validate_json(line)
