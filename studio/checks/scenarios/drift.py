"""Whether a replayed turn asked what its recording answered."""

from studio.checks.scenarios.outcomes import Failure, Stage
from studio.replay.divergence import Aspect, changed_lines, first_divergence
from studio.replay.recording import RecordedStep, Recording

_STAGES: dict[Aspect, Stage] = {"route": "route", "prompt": "prompt", "model": "prompt", "tools": "tool"}


def drift(recorded: Recording, now: Recording) -> Failure | None:
    """The first difference. The message and the tools' results are part of a request too."""
    if recorded.message != now.message:
        return _changed("prompt", "the message changed", changed_lines(recorded.message, now.message))
    if difference := first_divergence(recorded, now):
        return _changed(_STAGES[difference.kind], difference.headline, difference.lines)
    for name, step in now.steps.items():
        if name in recorded.steps and step.calls != recorded.steps[name].calls:
            lines = changed_lines(_calls(recorded.steps[name]), _calls(step))
            return _changed("tool", f"the tool results of step {name} changed", lines)
    return None


def _changed(stage: Stage, what: str, lines: list[str]) -> Failure:
    return Failure(stage, f"{what} (- recorded, + now)", diff="\n".join(lines))


def _calls(step: RecordedStep) -> str:
    return "\n".join(f"{call.name} {call.arguments}\n{call.result}" for call in step.calls) or "no call ran"
