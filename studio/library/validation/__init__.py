"""The checks that compare one file with the others. None of them runs workspace code."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from studio.library.diagnostics import Diagnostic
from studio.library.validation.graphs import check_cycles, check_depth, check_includes
from studio.library.validation.references import check_config, check_duplicates, check_files

if TYPE_CHECKING:
    from studio.library.library import Library


def validate(library: "Library") -> Iterator[Diagnostic]:
    problems = [fault for skill in library.entries for fault in skill.faults]
    problems += [
        *check_files(library),
        *check_duplicates(library),
        *library.checks.run(library),
        *check_cycles(library),
    ]
    if not library.config_errors:
        problems += [*check_config(library), *check_depth(library)]
    yield from problems
    yield from check_includes(library, [*library.read_problems, *problems])
