"""The problems of routing cases and scenarios, which are no part of a Library."""

from collections.abc import Iterator
from dataclasses import replace

from studio.authoring.language.symbols import occurrences
from studio.checks.routing.cases import workspace_cases
from studio.checks.scenarios.files import scenario_problems
from studio.library.diagnostics import Diagnostic
from studio.library.library import Library
from studio.library.loader import Loader
from studio.library.parsed_file import ParsedFile
from studio.text import nearest, unknown

_NAMES_REPORTED = 20


def check_file_problems(loader: Loader, library: Library) -> list[Diagnostic]:
    problems = [
        # A skill works whatever its evals.json holds.
        replace(problem, severity="warning") if problem.path in library.layout.evals else problem
        for problem in workspace_cases(library, dict(loader.unsaved)).problems
    ]
    problems += scenario_problems(loader, library)
    for path in library.layout.checks:
        if path.endswith(".jsonl") and isinstance(text := loader.text(path), str):
            problems += _unknown_skills(library, path, text)
    return problems


def _unknown_skills(library: Library, path: str, text: str) -> Iterator[Diagnostic]:
    skills = library.entries_by_name
    named = (occurrence for occurrence in occurrences(path, text) if occurrence.symbol.kind == "skill")
    for item in [skill for skill in named if skill.symbol.name not in skills][:_NAMES_REPORTED]:
        name, place = item.symbol.name, ParsedFile(path, text).position(item.start)
        message = unknown("skill", name, skills, "name one that exists, or remove the case")
        length, close = item.end - item.start, nearest(name, skills) or ""
        yield Diagnostic(path, *place, "warning", "unknown-skill", message, length, name, close)
