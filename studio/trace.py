"""The trace of a turn, for display. Live, stored and replayed turns all have this form."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from studio import events as ev
from studio.conversation_state import ConversationState
from studio.messages import Message, ToolCall
from studio.models.dry_run import DRY_RUN
from studio.planning.catalog import LOAD_SKILL
from studio.planning.plan import Plan
from studio.routing.route import Route

UNKNOWN_EFFECT = "cancelled, effect unknown"
NOT_RUN = "cancelled before it ran"


def total_cost(costs: Iterable[float | None]) -> float | None:
    """The sum in dollars, or None if any of the costs is unknown."""
    listed = list(costs)
    return None if None in listed else sum(filter(None, listed), 0.0)


@dataclass
class AttemptTrace:
    """One try of one model."""

    model: str
    started: ev.AttemptStarted | None = None
    finished: ev.AttemptFinished | None = None
    preparing: ev.ModelPreparing | None = None
    thinking: bool = False
    deltas: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        return self.finished.status if self.finished else "running"

    @property
    def text(self) -> str:
        if self.finished is None:
            return "".join(self.deltas)
        return self.finished.message.content if self.finished.message else self.finished.discarded


@dataclass
class CallTrace:
    """One tool call and its result."""

    call: ToolCall
    status: str = "requested"
    """Then `asking` or `running`, then a ToolStatus."""
    result: str = ""
    error: str | None = None
    detail: str | None = None
    ran: bool = False
    source: ev.ToolSource = "live"
    rules: tuple[ev.RuleCheck, ...] = ()
    ask_if: ev.RuleCheck | None = None

    @property
    def loaded_skill(self) -> str | None:
        """The skill that it named, if it is a `load_skill` that succeeded."""
        if (self.call.name, self.status) != (LOAD_SKILL, "ok"):
            return None
        return str(self.call.parsed_arguments.get("skill", "")) or None

    @staticmethod
    def of(events: Iterable[ev.Event]) -> "CallTrace":
        calls: list[CallTrace] = []
        for event in events:
            if isinstance(event, ev.ToolStarted | ev.ToolFinished):
                _apply_to_call(calls, event)
        return calls[0]


@dataclass
class StepTrace:
    """One step of a chain: its plan, attempts and tool calls."""

    name: str
    node: ev.ChainNode | None = None
    started: ev.StepStarted | None = None
    finished: ev.StepFinished | None = None
    skipped: str | None = None
    attempts: list[AttemptTrace] = field(default_factory=list)
    calls: list[CallTrace] = field(default_factory=list)
    edits: list[ev.Edited] = field(default_factory=list)
    paused: bool = False
    stale: bool = False
    """Whether it ran, or was skipped, on an output that has been edited since, or on one that is stale."""
    earlier_plans: list[tuple[int, Plan]] = field(default_factory=list)
    """Each plan that loading a skill replaced, after the number of answers that the step had by then."""
    decided: dict[int, tuple[ToolCall, ...]] = field(default_factory=dict)
    """The held calls that it made, by the number of answers that it had by then."""

    def plan_at(self, round: int) -> Plan:
        """The plan of one of the model calls of a step that has started. `started` has the latest."""
        assert self.started
        return next((plan for answers, plan in self.earlier_plans if round < answers), self.started.plan)

    @property
    def status(self) -> str:
        """waiting, running, paused, skipped, ok, failed or cancelled."""
        if self.finished:
            return self.finished.status
        if self.paused:
            return "paused"
        return "skipped" if self.skipped is not None else "running" if self.started else "waiting"

    @property
    def is_dry_run(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].model == DRY_RUN

    @property
    def finished_attempts(self) -> list[ev.AttemptFinished]:
        return [attempt.finished for attempt in self.attempts if attempt.finished]

    @property
    def cost(self) -> float | None:
        """Dollars, or None if a model of unknown price answered."""
        return total_cost(item.cost for item in self.finished_attempts if item.status == "ok" or item.cost)

    @property
    def text(self) -> str:
        """The output, or as much of it as has been streamed."""
        if self.finished and self.finished.status == "ok":
            return self.finished.output
        return "\n\n".join(
            text for attempt in self.attempts if attempt.status != "failed" and (text := attempt.text.strip())
        )

    def messages(self, before: int | None = None) -> Iterator[Message]:
        """The model's answers and the tools' results, in order, up to the answer numbered `before`.

        Every call has a result, even if it was cut short."""
        yield from self.started.opening if self.started else ()
        calls = iter(self.calls)
        for message in self._answers(before):
            yield message
            for asked in message.tool_calls:
                call = next(calls, CallTrace(asked))
                result = call.result
                if call.status in ("requested", "asking", "running"):
                    result = UNKNOWN_EFFECT if call.ran else NOT_RUN
                is_error = call.status not in ("ok", "waiting")
                yield Message(role="tool", content=result, tool_call_id=asked.id, is_error=is_error)

    def _answers(self, before: int | None) -> Iterator[Message]:
        answers = [attempt.message for attempt in self.finished_attempts if attempt.message]
        for number in range(len(answers) + 1):
            if number in self.decided:
                yield Message(role="assistant", tool_calls=self.decided[number])
            if number in (before, len(answers)):
                return
            if answers[number].content.strip() or answers[number].tool_calls:
                yield answers[number]


@dataclass
class TurnTrace:
    """All that is known of a turn, built up from its events."""

    started: ev.TurnStarted
    context: tuple[ev.ContextValue, ...] = ()
    route: Route | None = None
    router: StepTrace = field(default_factory=lambda: StepTrace(ev.ROUTER_STEP))
    """The attempts of `router_llm`."""
    judge: StepTrace = field(default_factory=lambda: StepTrace(ev.GUARD_STEP))
    """The attempts of the guards' models."""
    guards: list[ev.GuardChecked] = field(default_factory=list)
    steps: dict[str, StepTrace] = field(default_factory=dict)
    notices: list[ev.Notice] = field(default_factory=list)
    finished: ev.TurnFinished | None = None
    elapsed: float = 0.0
    preparing: ev.ModelPreparing | None = None
    """Set while the router's encoder is being downloaded."""
    paused: ev.PausePoint | None = None
    edits: list[ev.Edited] = field(default_factory=list)
    state_changes: list[ev.StateChanged] = field(default_factory=list)

    @classmethod
    def of(cls, events: Iterable[ev.Event]) -> "TurnTrace":
        first, *rest = events
        assert isinstance(first, ev.TurnStarted)
        trace = cls(first)
        for event in rest:
            trace.apply(event)
        return trace

    @property
    def state(self) -> ConversationState:
        return self.state_changes[-1].state if self.state_changes else self.started.state

    @property
    def guard_hit(self) -> ev.GuardChecked | None:
        return next((check for check in self.guards if check.hit), None)

    @property
    def calls(self) -> list[CallTrace]:
        return [call for step in self.steps.values() for call in step.calls]

    @property
    def loads(self) -> list[str]:
        """The skills that the model loaded because its step lacked them, even if they then waited for a sign-in."""
        names = []
        for step in self.steps.values():
            had = step.plan_at(0).skills if step.started else ()
            names += [call.loaded_skill for call in step.calls if call.loaded_skill not in had]
        return list(dict.fromkeys(filter(None, names)))

    @property
    def stale_steps(self) -> list[str]:
        return [name for name, step in self.steps.items() if step.stale]

    @property
    def edited_outputs(self) -> list[str]:
        """The steps whose output the author wrote."""
        return list(dict.fromkeys(edit.step for edit in self.edits if edit.what == "output"))

    def followers(self, name: str) -> list[StepTrace]:
        """The steps that wait for this one."""
        return [step for step in self.steps.values() if step.node and name in step.node.after]

    @property
    def first_step(self) -> StepTrace | None:
        return next(iter(self.steps.values()), None)

    @property
    def attempts(self) -> list[ev.AttemptFinished]:
        return [
            attempt
            for step in (self.router, self.judge, *self.steps.values())
            for attempt in step.finished_attempts
        ]

    @property
    def known_cost(self) -> float:
        return sum(attempt.cost or 0.0 for attempt in self.attempts)

    @property
    def cost(self) -> float | None:
        return total_cost(step.cost for step in (self.router, self.judge, *self.steps.values()))

    def step(self, name: str) -> StepTrace:
        if name == ev.ROUTER_STEP:
            return self.router
        if name == ev.GUARD_STEP:
            return self.judge
        if name not in self.steps:
            self.steps[name] = StepTrace(name)
        return self.steps[name]

    def apply(self, event: ev.Event) -> None:
        self.elapsed = event.at
        self.preparing = None
        match event:
            case ev.ModelPreparing() if not self.step(event.step).attempts:
                self.preparing = event
            case ev.TextDelta() | ev.ModelPreparing() | ev.AttemptStarted() | ev.AttemptFinished():
                _apply_to_attempts(self.step(event.step).attempts, event)
            case ev.ToolRequested():
                self.step(event.step).calls.append(CallTrace(event.call))
            case ev.ApprovalRequested() | ev.ToolStarted() | ev.ToolFinished():
                _apply_to_call(self.step(event.step).calls, event)
            case ev.CallsDecided():
                step = self.step(event.step)
                step.decided[sum(attempt.status == "ok" for attempt in step.attempts)] = event.calls
            case ev.RulesChecked() if self.step(event.step).calls:
                call = self.step(event.step).calls[-1]
                call.rules, call.ask_if = event.rules or call.rules, event.ask_if or call.ask_if
            case ev.GuardChecked():
                self.guards.append(event)
            case ev.ContextResolved():
                self.context = event.values
            case ev.Routed():
                self.route = event.route
            case ev.ChainPlanned():
                for node in event.nodes:
                    self.step(node.step).node = node
            case ev.StepStarted():
                self._start(self.step(event.step), event)
            case ev.StepReplanned():
                _replan(self.step(event.step), event)
            case ev.StepSkipped():
                self.step(event.step).skipped = event.reason
            case ev.StepFinished():
                self.step(event.step).finished = event
            case ev.Paused() | ev.Resumed():
                self._pause(event.spot if isinstance(event, ev.Paused) else None)
            case ev.Edited():
                self.edits.append(event)
                if event.step:
                    _apply_edit(self.step(event.step), event)
                if event.what == "output":
                    self._outdate_followers(event.step)
            case ev.StateChanged():
                self.state_changes.append(event)
            case ev.Notice():
                self.notices.append(event)
            case ev.TurnFinished():
                self.finished = event

    def _start(self, step: StepTrace, event: ev.StepStarted) -> None:
        sources = step.node.after if step.node else ()
        step.started = event
        step.stale = any(self.steps[name].stale for name in sources if name in self.steps)

    def _outdate_followers(self, name: str) -> None:
        for step in self.followers(name):
            if not step.stale and (step.started or step.skipped is not None):
                step.stale = True
                self._outdate_followers(step.name)

    def _pause(self, spot: ev.PausePoint | None) -> None:
        self.paused = spot
        for step in self.steps.values():
            step.paused = spot is not None and spot.step == step.name


def _replan(step: StepTrace, event: ev.StepReplanned) -> None:
    if step.started:
        step.earlier_plans.append(
            (sum(attempt.status == "ok" for attempt in step.attempts), step.started.plan)
        )
        step.started = step.started.changed(plan=event.plan, tools=event.tools)


def calls_in(traces: Iterable[TurnTrace]) -> list[CallTrace]:
    return [call for trace in traces for call in trace.calls]


def _apply_edit(step: StepTrace, edit: ev.Edited) -> None:
    step.edits.append(edit)
    if edit.plan and step.started:
        step.started = step.started.changed(plan=edit.plan)
    elif edit.what == "output" and step.finished:
        step.finished, step.stale = step.finished.changed(output=edit.after), False
    elif edit.what == "arguments" and step.calls:
        step.calls[-1].call = step.calls[-1].call.changed(arguments=edit.after)
    elif edit.spot.point == "result" and step.calls:
        step.calls[-1].status, step.calls[-1].result = "ok", edit.after


def _apply_to_attempts(
    attempts: list[AttemptTrace],
    event: ev.TextDelta | ev.ModelPreparing | ev.AttemptStarted | ev.AttemptFinished,
) -> None:
    match event:
        case ev.TextDelta():
            attempts[-1].preparing, attempts[-1].thinking = None, event.thinking
            if not event.thinking:
                attempts[-1].deltas.append(event.text)
        case ev.ModelPreparing():
            attempts[-1].preparing = event
        case ev.AttemptStarted():
            attempts.append(AttemptTrace(event.model, event))
        case ev.AttemptFinished():
            if not attempts or attempts[-1].finished:
                attempts.append(AttemptTrace(event.model))
            attempts[-1].finished, attempts[-1].preparing, attempts[-1].deltas = event, None, []


def _apply_to_call(
    calls: list[CallTrace], event: ev.ApprovalRequested | ev.ToolStarted | ev.ToolFinished
) -> None:
    if not calls:  # Its ToolRequested was on a damaged line.
        calls.append(CallTrace(event.call))
    call = calls[-1]  # A step runs its calls one at a time.
    call.call = event.call
    match event:
        case ev.ApprovalRequested():
            call.status = "asking"
        case ev.ToolStarted():
            call.status, call.ran, call.source = "running", True, event.source
        case ev.ToolFinished():
            call.status, call.result, call.error = event.status, event.result, event.error
            call.source, call.detail = event.source, event.detail
