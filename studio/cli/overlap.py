"""`studio overlap`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from studio.cli.output import CAUTION, TICK, command, print_heading, print_json, print_table, say, warn
from studio.cli.progress import fetch_encoder
from studio.text import count, one_line

if TYPE_CHECKING:
    from studio.authoring.lint.overlap import Overlap

_SHOWN = 20


@command()
@click.option(
    "--all", "everything", is_flag=True, help=f"List every finding, not the first {_SHOWN} of each kind."
)
@click.option("--strict", is_flag=True, help="Exit with 1 if two skills compete, or one can never win.")
def overlap(folder: Path, everything: bool, strict: bool, as_json: bool) -> None:
    """Find the skills that compete for the same requests, can never win, or have no case."""
    from studio.authoring.lint.overlap import find_overlap
    from studio.checks.routing.cases import workspace_cases
    from studio.workspace_files import WorkspaceFiles

    workspace = WorkspaceFiles(folder)
    fetch_encoder(workspace, library := workspace.draft.load())
    report = find_overlap(workspace.router(library), workspace_cases(library).cases)
    if invalid := len(library.entries) - len(library.skills):
        warn(f"left out {count(invalid, 'invalid skill')}; `studio validate` says why")
    if as_json:
        print_json(report.as_json())
    else:
        _show(report, None if everything else _SHOWN)
    sys.exit(1 if strict and (report.competing or report.never_win) else 0)


def _show(report: "Overlap", limit: int | None) -> None:

    print_heading("Compete for the same requests", len(report.competing), limit)
    for pair in report.competing[:limit]:
        say(f"  {pair.similarity:>4.0%}  ", (f"{pair.first.name} ↔ {pair.second.name}", "yellow"))
        for skill in (pair.first, pair.second):
            about = "an identical file" if pair.is_copy and skill is pair.second else skill.spec.description
            say(f"        {skill.path}  ", (one_line(about, 100), "dim"))
    print_heading("\nCan never win", len(report.never_win), limit)
    print_table(
        [[(loser.skill.name, "red"), loser.reason] for loser in report.never_win[:limit]], indent="  "
    )
    print_heading("\nHave no case", len(report.without_cases), limit)
    if report.without_cases:
        say("  ", ", ".join(skill.name for skill in report.without_cases[:limit]))
    mark = CAUTION if report.competing or report.never_win else TICK
    basis = "" if report.by_meaning else "  compared by words alone"
    say("\n", mark, (report.summary, "bold"), (basis, "dim"))
