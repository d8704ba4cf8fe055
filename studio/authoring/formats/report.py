"""What an import did, in the same words on the screen and on the command line."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from studio.authoring.formats.parcels import Skipped
from studio.library.diagnostics import Diagnostic
from studio.text import count

_LISTED_PROBLEMS = 20


@dataclass(frozen=True)
class Imported:
    name: str
    path: str
    source: str
    renamed_from: str | None = None
    notes: tuple[str, ...] = ()


class Line(NamedTuple):
    status: str
    """ok, skipped, warning or error. Empty for a heading."""
    text: str
    place: tuple[str, int] | None = None


@dataclass
class ImportReport:
    imported: list[Imported] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    present: int = 0
    """How many of the skipped are in the workspace already."""
    lacks: list[Diagnostic] = field(default_factory=list)
    """What the workspace must declare or permit before the imported skills work as they were meant to."""
    problems: list[Diagnostic] = field(default_factory=list)
    """Their other errors and warnings."""

    @property
    def summary(self) -> str:
        renamed = sum(one.renamed_from is not None for one in self.imported)
        parts = [
            f"{len(self.imported):,} imported",
            renamed and f"{renamed:,} renamed",
            self.skipped and f"{len(self.skipped):,} skipped",
            self.lacks and f"{count(len(self.lacks), 'thing')} lacking",
        ]
        return ", ".join(str(part) for part in parts if part)

    def lines(self) -> Iterator[Line]:
        for one in self.imported:
            renamed = f"  (renamed from {one.renamed_from})" if one.renamed_from else ""
            yield Line("ok", f"{one.name}  {one.path}{renamed}", (one.path, 1))
            yield from (Line("warning", f"{one.name}: {note}", (one.path, 1)) for note in one.notes)
        yield from (Line("skipped", f"skipped {one.source}: {one.reason}") for one in self.skipped)
        yield from _section("The workspace still lacks", self.lacks)
        worst = sorted(self.problems, key=lambda problem: problem.severity)[:_LISTED_PROBLEMS]
        cut = f" ({len(worst)} of {len(self.problems):,}; `studio validate` lists all)"
        yield from _section("Problems in what was imported" + cut * (len(worst) < len(self.problems)), worst)


def _section(title: str, problems: list[Diagnostic]) -> Iterator[Line]:
    if problems:
        yield Line("", title)
    for one in problems:
        yield Line(one.severity, one.brief, (one.path, one.line))
