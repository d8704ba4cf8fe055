"""Running the engine from a command, so that what a handler prints never mixes with the command's result."""

import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TYPE_CHECKING, TextIO, TypeVar

if TYPE_CHECKING:
    from studio.workspace import Workspace

Result = TypeVar("Result")


def run_then_close(workspace: "Workspace", work: Callable[[TextIO], Awaitable[Result]]) -> Result:
    """`work` is given the real standard output. Whatever else is printed meanwhile goes to standard error."""
    import asyncio

    async def run(out: TextIO) -> Result:
        async with workspace:
            return await work(out)

    with _reserved_stdout() as out:
        return asyncio.run(run(out))


def run_until_stopped(workspace: "Workspace", work: Callable[[], Awaitable[None]]) -> None:
    """Ctrl+C, or a closed terminal, cancels the work and returns as if it had ended."""
    import asyncio

    from studio.system.signals import on_interrupt

    async def run(_: TextIO) -> None:
        task = asyncio.ensure_future(work())
        on_interrupt(task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    run_then_close(workspace, run)


@contextmanager
def _reserved_stdout() -> Iterator[TextIO]:
    """The file descriptor is redirected too, since a handler may start a program."""
    out, is_real = sys.stdout, sys.stdout is sys.__stdout__
    with redirect_stdout(sys.stderr):
        if not is_real:
            yield out
            return
        out.flush()
        with open(os.dup(1), "w", encoding=out.encoding, errors=out.errors) as reserved:
            os.dup2(2, 1)
            try:
                yield reserved
            finally:
                os.dup2(reserved.fileno(), 1)
