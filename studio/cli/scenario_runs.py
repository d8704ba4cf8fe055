"""What `test` and `compare` share: their options, progress, and stopping on Ctrl+C with the results so far."""

import contextlib
import os
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from studio.cli.output import diff_line, say
from studio.cli.turn_options import stacked
from studio.errors import InputError

if TYPE_CHECKING:
    from studio.checks.scenarios.files import ScenarioFile
    from studio.checks.scenarios.outcomes import Outcome
    from studio.checks.scenarios.suite import Suite
    from studio.workspace import Workspace

_DIFF_LINES = 40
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


@contextlib.contextmanager
def progress(total: int) -> Iterator[Callable[[], None]]:
    """Gives the function to call as each run ends. A log gets a line for every tenth, and only if it is slow."""
    began, done = time.monotonic(), 0
    with click.progressbar(
        length=total, file=sys.stderr, hidden=not sys.stderr.isatty(), show_pos=True
    ) as bar:

        def advance() -> None:
            nonlocal done
            done += 1
            bar.update(1)
            if bar.hidden and time.monotonic() - began > 2 and done * 10 // total > (done - 1) * 10 // total:
                say((f"{done:,} of {total:,}", "dim"), err=True)

        yield advance


def run_until_stopped(workspace: "Workspace", work: Callable[[], Awaitable[None]]) -> None:
    """Ctrl+C, or a closed terminal, cancels the work and returns as if it had ended."""
    import asyncio

    from studio.system.signals import on_interrupt

    async def run() -> None:
        async with workspace:
            task = asyncio.ensure_future(work())
            on_interrupt(task.cancel)
            with contextlib.suppress(asyncio.CancelledError):
                await task

    with contextlib.redirect_stdout(sys.stderr):  # What a handler prints must not mix with the report.
        asyncio.run(run())


def show_problems(outcome: "Outcome") -> None:
    """A scenario's failures, each with its stage, its place and its difference; then its error."""
    for failure in outcome.failures:
        first, *rest = failure.message.split("\n")
        say("    ", (f"turn {failure.turn}, {failure.stage}", "red"), f": {first}")
        for line in rest:
            say(f"      {line}")
        lines = failure.diff.split("\n") if failure.diff else []
        for line in lines[:_DIFF_LINES]:
            say("      ", diff_line(line))
        if len(lines) > _DIFF_LINES:
            say((f"      … {len(lines) - _DIFF_LINES:,} more lines; --json has them all", "dim"))
        say((f"      {outcome.file.document.path}:{outcome.line_of(failure)}", "dim"))
    for line in outcome.error.split("\n") if outcome.error else ():
        say(f"    {line}")
