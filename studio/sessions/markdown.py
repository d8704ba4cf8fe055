"""A session as a Markdown document."""

import re
from collections.abc import Iterator
from pathlib import Path

from studio.formatting import attempt_facts, dollars, format_edit, seconds
from studio.sessions.session import Session
from studio.system.storage import write_atomically
from studio.text import format_route, one_line, printable
from studio.trace import StepTrace, TurnTrace


def as_markdown(session: Session) -> str:
    blocks = [f"# Session {session.id}"]
    if origin := session.header.forked_from:
        blocks.append(f"Forked from {origin}.")
    for message in session.header.history:
        blocks += [f"**Earlier, {message.role}**", _verbatim(message.content)]
    for number, trace in enumerate(session.traces(), 1):
        blocks += _turn(number, trace)
    return "\n\n".join(blocks) + "\n"


def write_markdown(session: Session, path: Path) -> None:
    write_atomically(path, printable(as_markdown(session)), private=True)


def _turn(number: int, trace: TurnTrace) -> Iterator[str]:
    finished, route = trace.finished, trace.route
    yield f"## Turn {number}"
    yield f"**{trace.started.options.sender or 'User'}**"
    yield _verbatim(trace.started.message)
    if finished and finished.reply:
        yield f"**{trace.started.agent}**"
        yield _verbatim(finished.reply)
    routed = f"{format_route(route.skills)} (by {route.tier})" if route else "none"
    status = finished.status if finished else "interrupted"
    yield f"Route: {routed} · {status} · {seconds(trace.elapsed)} · {dollars(trace.cost)}"
    for step in trace.steps.values():
        yield from _step(step, internal=not (finished and step.name in finished.replied_by))


def _step(step: StepTrace, internal: bool) -> Iterator[str]:
    yield f"### {step.name}: {step.status}"
    lines = [
        *([step.skipped] if step.skipped else []),
        *(
            f"{attempt.model}: {attempt.status} · {attempt_facts(attempt.finished)}"
            for attempt in step.attempts
            if attempt.finished
        ),
        *(
            f"{call.call.name} {call.call.arguments}: {call.status} → {one_line(call.result, 2000)}"
            for call in step.calls
        ),
        *map(format_edit, step.edits),
        *([step.finished.error] if step.finished and step.finished.error else []),
        *([f"internal output: {step.text}"] if internal and step.text else []),
    ]
    if lines:
        yield _verbatim("\n".join(lines))


def _verbatim(text: str) -> str:
    """In a fence that the text cannot close, so that nothing in it becomes a heading, an image or HTML."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
