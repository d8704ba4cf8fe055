"""Costs, sizes, times and events as text, for the screen and the command line."""

import json
from collections.abc import Iterable

from studio.events import (
    AttemptFinished,
    Edited,
    GuardChecked,
    ModelPreparing,
    PausePoint,
    RuleCheck,
    StaffAction,
)
from studio.messages import Message, Usage, with_marks
from studio.system.progress import Preparing
from studio.text import count, join_present, one_line

SCRIPT_WARNING = "It starts in a scratch folder with no keys, but can reach your files and the network."


def dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    return "$0" if cost == 0 else "<$0.0001" if cost < 0.00005 else f"${cost:.4f}"


def percent(share: float | None) -> str:
    """Only a whole is 100%, however large the count."""
    return "–" if share is None else "100%" if share == 1 else f"{min(share, 0.999):.1%}"


def size(number: int) -> str:
    return f"{number / 1e9:.1f} GB" if number >= 1e9 else f"{number / 1e6:.0f} MB"


def seconds(duration: float) -> str:
    return f"{duration * 1000:.0f}ms" if duration < 1 else f"{duration:.1f}s"


def progress(event: ModelPreparing | Preparing) -> str:
    if not event.total:
        return event.activity
    return f"{event.activity}: {(event.done or 0) * 100 // event.total}% of {size(event.total)}"


def _cache_use(usage: Usage) -> str:
    return join_present(
        ", ",
        usage.cache_read_tokens and f"{usage.cache_read_tokens:,} from cache",
        usage.cache_write_tokens and f"{usage.cache_write_tokens:,} to cache",
    )


def attempt_facts(attempt: AttemptFinished, address: str | None = None) -> str:
    return join_present(
        " · ",
        address and f"at {address}",
        attempt.reason,
        attempt.usage and f"{attempt.usage.input_tokens:,}→{attempt.usage.output_tokens:,} tok",
        attempt.usage and _cache_use(attempt.usage),
        "recorded" if attempt.recorded else attempt.status == "ok" and dollars(attempt.cost),
        attempt.dropped and f"dropped {', '.join(attempt.dropped)}",
        attempt.trimmed and f"{count(attempt.trimmed, 'old message')} trimmed",
        attempt.status == "failed" and attempt.discarded and "its partial text was discarded",
    )


def format_messages(messages: Iterable[Message]) -> str:
    blocks = []
    for message in messages:
        calls = (f"calls {call.name} {call.arguments}" for call in message.tool_calls)
        text = with_marks(message.content, message.attachments)
        blocks.append("\n".join(filter(None, [f"── {message.role}", text, *calls])))
    return "\n\n".join(blocks)


def pretty_json(text: str) -> str:
    """JSON text laid out for reading. Anything else comes back as it is."""
    try:
        return json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    except (ValueError, RecursionError):
        return text


def format_edit(edit: Edited) -> str:
    if edit.what in ("skip", "fail"):
        return "skipped in the debugger" if edit.what == "skip" else "model made to fail"
    if edit.what == "call":
        return f"model made to call {one_line(edit.after, 120)}"
    return f"{edit.what} edited: {one_line(edit.after, 120)}"


def format_staff_action(action: StaffAction) -> str:
    return {
        "approve": "staff approve the call",
        "refuse": "staff refuse the call",
        "reply": "staff reply",
        "hand-back": "staff hand the conversation back",
    }[action.kind]


def format_guard(check: GuardChecked) -> str:
    if check.hit:
        return f"the {check.on} hit guard {check.guard}: {check.reason}"
    return f"the {check.on} passed guard {check.guard}"


def format_rule(check: RuleCheck) -> str:
    """The rule, what it came to, and the values that it tested."""
    outcome = f"cannot be evaluated ({check.error})" if check.error else f"is {str(check.held).lower()}"
    values = ", ".join(f"{path} = {value}" for path, value in check.tested.items())
    return join_present(", with ", f"{one_line(check.expression, 200)} {outcome}", values)


def format_pause_point(spot: PausePoint) -> str:
    """Completes "paused …"."""
    if spot.failure is not None:
        return f"on a failure of {spot.tool or spot.step}"
    return {
        "route": "after routing",
        "step": f"before {spot.step}",
        "model": f"before model call {spot.index + 1} of {spot.step}",
        "tool": f"before {spot.step} calls {spot.tool}",
        "result": f"after {spot.step} called {spot.tool}",
    }[spot.point]
