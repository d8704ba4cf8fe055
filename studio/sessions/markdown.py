"""A session as a Markdown document."""

import re
from collections.abc import Iterator
from pathlib import Path

from studio.sessions.session import Session
from studio.storage import write_atomically
from studio.text import one_line, printable, route_in_words
from studio.trace import StepTrace, TurnTrace
from studio.wording import attempt_facts, dollars, edit_in_words, seconds


def as_markdown(session: Session) -> str:
    blocks = [f"# Session {session.id}"]
    if origin := session.header.forked_from:
        blocks.append(f"Forked from {origin}.")
    for message in session.header.history:
        blocks += [f"**Earlier, {message.role}**", _verbatim(message.content)]
    for number in range(1, len(session.turns) + 1):
        blocks += _turn(number, session.trace(number))
    return "\n\n".join(blocks) + "\n"


def write_markdown(session: Session, path: Path) -> None:
    write_atomically(path, printable(as_markdown(session)))


def _turn(number: int, trace: TurnTrace) -> Iterator[str]:
    finished, route = trace.finished, trace.route
    yield f"## Turn {number}"
    yield f"**{trace.started.options.sender or 'User'}**"
    yield _verbatim(trace.started.message)
    if finished and finished.reply:
        yield f"**{trace.started.agent}**"
        yield _verbatim(finished.reply)
    routed = f"{route_in_words(route.skills)} (by {route.tier})" if route else "none"
    status = finished.status if finished else "interrupted"
    yield f"Route: {routed} · {status} · {seconds(trace.elapsed)} · {dollars(trace.cost)}"
    for step in trace.steps.values():
        yield from _step(step, internal=not (finished and step.name in finished.replied_by))


def _step(step: StepTrace, internal: bool) -> Iterator[str]:
    yield f"### {step.name}: {step.status}"
    lines = [
        *([step.skipped] if step.skipped else []),
        *(
            f"{one.model}: {one.status} · {attempt_facts(one.finished)}"
            for one in step.attempts
            if one.finished
        ),
        *(
            f"{one.call.name} {one.call.arguments}: {one.status} → {one_line(one.result, 2000)}"
            for one in step.calls
        ),
        *map(edit_in_words, step.edits),
        *([step.finished.error] if step.finished and step.finished.error else []),
        *([f"internal output: {step.text}"] if internal and step.text else []),
    ]
    if lines:
        yield _verbatim("\n".join(lines))


def _verbatim(text: str) -> str:
    """In a fence that the text cannot close, so that nothing in it becomes a heading, an image or HTML."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
