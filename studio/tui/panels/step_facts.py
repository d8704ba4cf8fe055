"""A step's model, tokens, cost and time, as the Models panel and the inspector word them."""

from typing import NamedTuple

from studio.authoring.chains.planned import planned_llm
from studio.formatting import dollars, seconds
from studio.trace import StepTrace, TurnTrace
from studio.tui.state import AppState


class StepFacts(NamedTuple):
    """Whatever is not known yet is empty."""

    model: str
    tokens: str = ""
    cost: str = ""
    time: str = ""


def step_facts(state: AppState, trace: TurnTrace, step: StepTrace) -> StepFacts:
    """The sums of the step's attempts. Before the first, the model is the one that would be tried."""
    tried = [attempt for attempt in step.attempts if attempt.status != "skipped"]
    if not tried:
        return StepFacts(state.answering.model_for(_upcoming_llm(state, trace, step)))
    finished = step.finished_attempts
    usages = [attempt.usage for attempt in finished if attempt.usage]
    read, written = sum(usage.input_tokens for usage in usages), sum(usage.output_tokens for usage in usages)
    answers = [attempt for attempt in finished if attempt.status == "ok"]
    cost = dollars(step.cost) if answers else ""
    if answers and all(attempt.recorded for attempt in answers):
        cost = "recorded"
    spans = [
        (attempt.finished.at if attempt.finished else trace.elapsed) - attempt.started.at
        for attempt in tried
        if attempt.started
    ]
    tokens = f"{read:,}→{written:,}" if usages else ""
    return StepFacts(tried[-1].model, tokens, cost, seconds(sum(spans)) if spans else "")


def _upcoming_llm(state: AppState, trace: TurnTrace, step: StepTrace) -> str:
    if step.started:
        return step.started.plan.llm
    edited = [edit.after for edit in step.edits if edit.what == "model"]
    if edited:
        return edited[-1]
    is_running = trace is state.running_trace
    if step.status == "skipped" or not is_running:  # Today's files say nothing of an earlier turn.
        return ""
    return planned_llm(state.chat_library(), step.name, trace.started.options)
