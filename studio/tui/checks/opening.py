"""Leaving the Checks screen for the place where a failure can be understood or mended."""

import asyncio

from studio.checks.scenarios.outcomes import Outcome
from studio.checks.scenarios.reopening import as_session
from studio.errors import InputError
from studio.library.validation.scenarios import ScenarioFile
from studio.tui.debugger.stepping import rewind
from studio.tui.desk import Desk
from studio.tui.dialogs import Choice, pick


async def open_in_chat(desk: Desk, losses: list[Outcome], *, debug: bool) -> None:
    """With `debug`, the failing turn is ready to be stepped through."""
    if not losses:
        raise InputError("Nothing here has failed, so there is nothing to open.")
    choices = [Choice(one.file.name, one, one.headline) for one in losses]
    if (chosen := choices[0] if len(choices) == 1 else await pick(desk.app, "Which one?", choices)) is None:
        return
    if not (outcome := chosen.value).events:  # It never ran, so the fault is in its files.
        open_in_editor(desk, outcome.file, outcome)
        return
    desk.require_idle()
    session = await asyncio.to_thread(as_session, desk.workspace, outcome)
    await desk.app.pop_screen()
    desk.switch_session(session)
    if debug:
        rewind(desk)
    else:
        problem = outcome.failures[0].message if outcome.failures else outcome.error
        desk.notify(f"{outcome.file.name}, {outcome.headline}: {problem}", "warning")


def open_in_editor(desk: Desk, file: ScenarioFile, outcome: Outcome | None) -> None:
    line = outcome.line_of(outcome.failures[0]) if outcome and outcome.failures else 1
    desk.app.pop_screen()
    desk.open_file(file.document.path, file.problems[0].line if file.problems else line)
