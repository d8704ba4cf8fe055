"""Checks the training messages against the skills and agents that exist."""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice

from studio.library.contents import Contents
from studio.library.diagnostics import Diagnostic
from studio.text import format_route, nearest, unknown

_REPORTED = 20


def check_training(library: Contents) -> Iterator[Diagnostic]:
    if library.training_lines:
        yield from islice(_errors(library), _REPORTED)
        yield from islice(_warnings(library), _REPORTED)


def _errors(library: Contents) -> Iterator[Diagnostic]:
    names: dict[str, Collection[str]] = {"skill": library.entries_by_name, "agent": library.config.agents}
    lines_of = cache(lambda path: library.text(path).split("\n"))
    for case in library.training_lines:
        if not case.message.strip():
            message = "the message is empty; write one or remove the line"
            yield Diagnostic(case.path, case.line, 1, "error", "bad-case", message)
        agents = [("agent", case.agent)] if case.agent and not library.config_errors else []
        for kind, name in (*(("skill", name) for name in case.expect), *agents):
            if name not in names[kind]:
                message = unknown(kind, name, names[kind], "name one that exists, or remove the line")
                quote = lines_of(case.path)[case.line - 1].rfind(f'"{name}"')
                place, close = (case.path, case.line, quote + 2), nearest(name, names[kind]) or ""
                yield Diagnostic(*place, "error", f"unknown-{kind}", message, len(name), name, close)


def _warnings(library: Contents) -> Iterator[Diagnostic]:
    unrouted = {skill.name for skill in library.entries if skill.spec.routing in ("never", "manual")}
    for case in library.training_lines:
        if name := next((name for name in case.expect if name in unrouted), None):
            message = f"no message selects {name}, so this teaches nothing; change its `route`, or this label"
            yield Diagnostic(case.path, case.line, 1, "warning", "unused-training", message)
        last = library.last_labels[case.training_key]
        if set(last.expect) != set(case.expect):
            place, label = f"{last.path}:{last.line}", format_route(last.expect)
            message = f"{place} labels this message {label}, and the last label counts; remove one of them"
            yield Diagnostic(case.path, case.line, 1, "warning", "unused-training", message)
