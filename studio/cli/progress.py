"""The progress of downloads and other long jobs, on a terminal or in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from studio.cli.output import note, on_terminal, warn

if TYPE_CHECKING:
    from studio.events import ModelPreparing
    from studio.library.library import Library
    from studio.routing.intent.encoder_files import EncoderFiles
    from studio.system.progress import Preparing
    from studio.workspace_files import WorkspaceFiles

_LARGE = 100_000_000
"""A terminal is asked before a download of more bytes than this."""


class ProgressPrinter:
    """Prints a line when an activity starts, and one for each of its `parts` as it finishes."""

    def __init__(self, parts: int = 10) -> None:
        self._parts = parts
        self._last: tuple[str, int] | None = None

    def line(self, state: "Preparing | ModelPreparing") -> str | None:
        from studio.formatting import progress

        before = self._last
        self._last = state.activity, self._parts * (state.done or 0) // (state.total or 1)
        return None if self._last == before else progress(state)

    def show(self, state: "Preparing") -> None:
        if line := self.line(state):
            note(line)


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[], None]]:
    """Gives the function to call as each item ends. A log gets a line for every tenth, and only if it is slow."""
    began, done = time.monotonic(), 0
    with click.progressbar(
        length=total, file=sys.stderr, hidden=not sys.stderr.isatty(), show_pos=True
    ) as bar:

        def advance() -> None:
            nonlocal done
            done += 1
            bar.update(1)
            if bar.hidden and time.monotonic() - began > 2 and done * 10 // total > (done - 1) * 10 // total:
                note(f"{done:,} of {total:,}")

        yield advance


def fetch_encoder(workspace: "WorkspaceFiles", library: "Library", *, watch: bool = True) -> None:
    """Download it if it is wanted, with progress. If that fails, warn: the lexical model will serve.

    With `watch`, slow encoding shows its progress too, for the rest of the command.
    """
    from studio.system.progress import watch_encoder

    if watch:
        click.get_current_context().with_resource(watch_encoder(note))
    files = workspace.router(library).encoder
    if files.wanted and not library.config_errors:
        download_encoder(files)


def download_encoder(files: "EncoderFiles") -> None:
    """With progress. On a terminal, a large one is asked about first."""
    from studio.formatting import size
    from studio.system.downloads import DownloadError
    from studio.system.progress import Preparing

    given = click.get_current_context().params
    if (files.size or 0) > _LARGE and on_terminal() and not (given.get("yes") or given.get("download")):
        question = f"Download the router's encoder, {files.name} ({size(files.size or 0)})?"
        if not (files.should_offer() and click.confirm(question, err=True)):
            return
    printer, activity = ProgressPrinter(4), f"Downloading {files.name}, once"
    try:
        files.fetch(lambda done, total: printer.show(Preparing(activity, done, total)))
    except DownloadError as error:
        warn(str(error))
