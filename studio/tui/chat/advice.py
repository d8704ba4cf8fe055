"""What the author can do about a turn, as the footer and the chat offer it."""

from collections.abc import Iterator, Sequence

from studio import events as ev
from studio.trace import StepTrace, TurnTrace
from studio.tui.key_hints import key_of
from studio.tui.state import AppState

_NO_KEY, _REFUSED = "no key", "its download was"
_NOT_SET_UP = (_NO_KEY, _REFUSED, "could not fetch")
"""How an attempt's reason begins if its model lacks a key or a download."""


def turn_offers(state: AppState) -> dict[str, str]:
    """The commands that the selected turn calls for, with their labels in the footer."""
    if state.trace and missing_models(state.trace):
        return {"chat.get-model": "Get a model"}
    return {"debug.rerun": "Rerun stale"} if state.trace and state.trace.stale_steps else {}


def advice_on(state: AppState, trace: TurnTrace) -> Iterator[str]:
    """The remarks that close a finished turn in the chat."""
    if trace.finished is None:
        return
    if missing_models(trace):
        yield f"{key_of(state, 'chat.get-model')} downloads one, adds a provider, or goes on with dry-run."
    if trace.stale_steps:
        yield f"{stale_remark(trace)} {key_of(state, 'debug.rerun')} runs from the edit on."
    if trace.started.turn == 1 and _could_have_called(trace):
        keys = key_of(state, "debug.next")
        yield f"dry-run calls no tool. To make a call, press {keys}, send a message, and press e at the pause."


def _could_have_called(trace: TurnTrace) -> bool:
    """Whether the turn made no call, and dry-run answered for a step that has tools."""
    steps = (step for step in trace.steps.values() if step.is_dry_run)
    return not trace.calls and any(step.started and step.started.plan.tools for step in steps)


def missing_models(trace: TurnTrace) -> list[ev.AttemptFinished]:
    """The models of a turn that failed only for want of a key or a download. Empty for any other turn."""
    failed = [step for step in trace.steps.values() if step.status == "failed"]
    if not all(map(lacks_model, failed)):
        return []
    return list({attempt.model: attempt for step in failed for attempt in step.finished_attempts}.values())


def lacks_model(step: StepTrace) -> bool:
    reasons = [attempt.reason or "" for attempt in step.finished_attempts]
    return bool(reasons) and all(reason.startswith(_NOT_SET_UP) for reason in reasons)


def missing_remark(missing: Sequence[ev.AttemptFinished]) -> str:
    """One line in place of each model's reason, which the Models panel has."""
    causes = dict.fromkeys(map(_cause, missing))
    return f"No model is ready: {', and '.join(causes)}."


def _cause(attempt: ev.AttemptFinished) -> str:
    reason = attempt.reason or ""
    if reason.startswith(_NO_KEY):
        return "no API key is set"
    if reason.startswith(_REFUSED):
        return f"{attempt.model.rpartition('/')[2]} is not downloaded"
    return f"the studio {reason}"


def stale_remark(trace: TurnTrace) -> str:
    return f"{', '.join(trace.stale_steps)} did not get the edited output."
