"""What `test` and `compare` share: their options, and the suite that those ask for."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from studio.cli.turn_options import stacked
from studio.errors import InputError

if TYPE_CHECKING:
    from studio.checks.scenarios.files import ScenarioFile
    from studio.checks.scenarios.suite import Suite
    from studio.workspace import Workspace

scenario_options = stacked(
    click.argument("names", metavar="[NAME]...", nargs=-1),
    click.option("--family", "families", multiple=True, metavar="NAME", help="Only this family. Repeat it."),
    click.option(
        "--jobs",
        "-j",
        type=click.IntRange(1, 1000),
        default=32,
        metavar="N",
        help="Scenarios at once. Default: 32.",
    ),
    click.option("--budget", type=click.FloatRange(0), metavar="DOLLARS", help="Stop before spending more."),
    click.option(
        "--max-calls", type=click.IntRange(0), metavar="N", help="Stop after this many model calls."
    ),
)


def open_suite(
    workspace: "Workspace", options: dict[str, Any], *, offline: bool = False, yes: bool = False
) -> tuple["Suite", list["ScenarioFile"]]:
    """The suite and the scenarios that the values of `scenario_options` ask for."""
    from studio.checks.scenarios.budget import Budget
    from studio.checks.scenarios.suite import Suite, select
    from studio.cli.turn_printer import TerminalSupervisor

    budget, supervisor = Budget(options["budget"], options["max_calls"]), TerminalSupervisor(approve_all=yes)
    suite = Suite(workspace, budget, jobs=options["jobs"], supervisor=supervisor)
    return suite, select(workspace, options["names"], options["families"], offline=offline)


def check_writable(path: Path | None) -> None:
    """Refuse an output path that cannot be written, before the run spends any money."""
    if path:
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"cannot write {path}; choose a place that you may write to")
