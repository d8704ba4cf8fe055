"""What a turn asked of models and tools, and what they answered: enough to run it again with neither."""

from typing import Any, Literal, Self

from pydantic import Field

from studio import events as ev
from studio.library.skill_md.invocation import SKILL_DIR
from studio.messages import Attachments, Message, Record, ToolCall, ToolSpec, Usage
from studio.trace import StepTrace, TurnTrace


class RecordedAnswer(Record):
    """One answer of a model."""

    model: str
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    cost: float | None = None

    @property
    def message(self) -> Message:
        return Message(role="assistant", content=self.text, tool_calls=self.calls)


class RecordedCall(Record):
    """A call that ran to its end. One that was refused or cut short is not recorded."""

    name: str
    arguments: str
    result: str
    status: Literal["ok", "error"] = "ok"
    error: str | None = None
    fixture: bool = False
    """A fixture gave the result, and nothing ran."""

    @property
    def call(self) -> ToolCall:
        return ToolCall(id="", name=self.name, arguments=self.arguments)


class RecordedStep(Record):
    """What a step sent, and what came back."""

    prompt: str = ""
    input: str | None = None
    """The step's user message, unless that is the turn's message."""
    tools: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    temperature: float | None = None
    max_tokens: int | None = None
    reasoning_effort: str | None = None
    answers: tuple[RecordedAnswer, ...] = ()
    calls: tuple[RecordedCall, ...] = ()
    status: str = "ok"

    @classmethod
    def of(cls, step: StepTrace, message: str) -> Self:
        if step.started is None:
            return cls(status=step.status)
        plan, prompt = step.started.plan, step.started.plan.prompt
        for folder in sorted(plan.folders, key=len, reverse=True):  # It differs from machine to machine.
            prompt = prompt.replace(folder, SKILL_DIR)
        return cls(
            prompt=prompt,
            input=None if step.started.input == message else step.started.input,
            tools=plan.tools,
            models=plan.models,
            temperature=plan.temperature,
            max_tokens=plan.max_tokens,
            reasoning_effort=plan.reasoning_effort,
            answers=_answers(step),
            calls=tuple(
                RecordedCall(
                    name=call.call.name,
                    arguments=call.call.arguments,
                    result=call.result,
                    status="ok" if call.status == "ok" else "error",
                    error=call.error if call.status == "error" else None,
                    fixture=call.source == "fixture",
                )
                for call in step.calls
                if call.ran and call.status in ("ok", "error")
            ),
            status=step.status,
        )


class Recording(Record):
    """One turn. It holds no times or session ids, so it is fit to keep under version control."""

    message: str
    attachments: Attachments = ()
    options: ev.Options = Field(default_factory=ev.Options)
    context: tuple[ev.ContextValue, ...] = ()
    """What the context handlers found."""
    route: tuple[str, ...] | None = None
    """None if the turn ended before it had one."""
    nearby: tuple[str, ...] | None = None
    """The skills that the conversation was near to. None if that was not recorded."""
    router: tuple[RecordedAnswer, ...] = ()
    steps: dict[str, RecordedStep] = {}
    """The steps that started, each after its sources."""
    tools: dict[str, ToolSpec] = {}
    edits: tuple[ev.Edited, ...] = ()
    guards: tuple[ev.GuardChecked, ...] = ()
    left_to_staff: tuple[str, ...] = ()
    """The tools whose calls were left waiting for staff."""
    state: tuple[str, ...] = ()
    """An outline of the conversation's state after the turn."""
    complete: bool = True
    """False if the turn was cancelled or its process died, so that what is missing proves nothing."""

    @classmethod
    def of(cls, trace: TurnTrace) -> Self:
        message = trace.started.message
        ran = [step for step in trace.steps.values() if step.started or step.finished]
        return cls(
            message=message,
            attachments=trace.started.attachments,
            options=trace.started.options,
            context=tuple(entry for entry in trace.context if entry.source == "handler"),
            route=trace.route.skills if trace.route else None,
            nearby=trace.route.nearby if trace.route else None,
            router=_answers(trace.router),
            steps={step.name: RecordedStep.of(step, message) for step in ran},
            tools={spec.name: spec for step in ran if step.started for spec in step.started.tools},
            edits=tuple(edit.changed(turn=0, at=0.0, plan=None) for edit in trace.edits),
            guards=tuple(check.changed(turn=0, at=0.0) for check in trace.guards),
            left_to_staff=tuple(held.call.name for held in trace.state.held if held.waits_for == "staff"),
            state=tuple(trace.state.outline()),
            complete=trace.finished is not None and trace.finished.status != "cancelled",
        )

    def compact(self) -> dict[str, Any]:
        """As JSON values, with every default left out. `Recording.model_validate` reads it back."""
        return self.model_dump(mode="json", exclude_defaults=True)


def _answers(step: StepTrace) -> tuple[RecordedAnswer, ...]:
    return tuple(
        RecordedAnswer(
            model=attempt.model,
            text=message.content,
            calls=message.tool_calls,
            usage=attempt.usage,
            cost=attempt.cost,
        )
        for attempt in step.finished_attempts
        if (message := attempt.message)
    )
