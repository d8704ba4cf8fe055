"""`studio test`."""

import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from studio.cli import scenario_runs as runs
from studio.cli.output import FILE, command, print_json, say, warn
from studio.cli.progress import fetch_encoder
from studio.cli.turn_options import published_option
from studio.errors import InputError

if TYPE_CHECKING:
    from studio.checks.scenarios.outcomes import Outcome
    from studio.checks.scenarios.suite import Source

_MARKS = {"passed": ("✓", "green"), "known": ("–", "dim"), "failed": ("✗", "red"), "error": ("!", "yellow")}
_PASSES_LISTED = 50


@command()
@runs.scenario_options
@click.option("--live", is_flag=True, help="Use real models, and leave the recordings alone.")
@click.option("--record", is_flag=True, help="Use real models, and write the recordings anew.")
@click.option("--llm", metavar="MODEL", help="With --live or --record: this model answers every step.")
@published_option
@click.option("--junit", type=FILE, help="Also write JUnit XML here.")
def test(
    folder: Path,
    live: bool,
    record: bool,
    llm: str | None,
    published: bool,
    junit: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Run the scenarios in skills/checks/ and evals.json, by default offline on their recordings.

    NAME is a scenario, a folder or a glob. Exit with 1 if any fails, has an error or is not reached.
    """
    from studio.checks.scenarios import reports
    from studio.checks.scenarios.suite import forecast
    from studio.system.storage import write_atomically
    from studio.workspace import Workspace

    source: Source = "record" if record else "live" if live else "recordings"
    if llm and source == "recordings":
        raise InputError("a recording has its own answers; add --live or --record to use --llm")
    runs.check_writable(junit)
    workspace = Workspace(folder, published=published)
    suite, files = runs.open_suite(workspace, options, offline=source == "recordings")
    fetch_encoder(workspace, workspace.library())
    if source != "recordings":
        say((forecast(workspace, files), "dim"), err=True)
    outcomes: list[Outcome] = []
    with runs.progress(len(files)) as advance:

        def report(outcome: "Outcome") -> None:
            outcomes.append(outcome)
            advance()

        runs.run_until_stopped(workspace, lambda: suite.test(files, report, source, llm))
    outcomes.sort(key=lambda outcome: outcome.file.name)
    if not_run := sorted({file.name for file in files} - {outcome.file.name for outcome in outcomes}):
        warn(f"stopped early: {suite.budget.stopped or 'it was interrupted'}")
    is_fine = not not_run and all(outcome.is_fine for outcome in outcomes)
    if as_json:
        print_json(reports.as_json(outcomes, len(files)))
    else:
        _show(outcomes)
        spent = "offline" if source == "recordings" else suite.spending()
        verdict = _MARKS["passed" if is_fine else "failed"]
        say("\n", verdict, " ", (reports.summary(outcomes, len(files)), "bold"), (f"  {spent}", "dim"))
    if junit:
        write_atomically(junit, reports.as_junit(outcomes, not_run))
    sys.exit(0 if is_fine else 1)


def _show(outcomes: list["Outcome"]) -> None:
    """Passes, then failures, then errors, so that what needs attention is nearest the prompt."""
    width = min(40, max((len(outcome.file.name) for outcome in outcomes), default=0))
    for status, mark in _MARKS.items():
        found = [outcome for outcome in outcomes if outcome.status == status]
        for outcome in found if status != "passed" or len(found) <= _PASSES_LISTED else ():
            facts = [outcome.file.family, "error" if status == "error" else "", "recorded" * outcome.recorded]
            say(mark, f" {outcome.file.name:<{width}}  ", (", ".join(filter(None, facts)), "dim"))
            if outcome.excuse:
                say((f"    known failure: {outcome.excuse}", "dim"))
            else:
                runs.show_problems(outcome)
    noted = defaultdict(list)
    for outcome in outcomes:
        for note in outcome.notes:
            noted[note].append(outcome.file.name)
    for note, (first, *others) in noted.items():
        warn(f"{first} and {len(others):,} more: {note}" if others else f"{first}: {note}")
    if any(failure.diff for outcome in outcomes for failure in outcome.failures):
        say(("\nIf a change is meant, `studio test --record NAME` asks the real model again.", "dim"))
