"""The commands that save, settle a conflict, revert, and hand a file to another editor."""

import difflib
import os
import shlex
import subprocess
import sys
from pathlib import Path

from textual.app import SuspendNotSupported
from textual.content import Content

from studio.authoring.buffers import Buffer, ConflictError
from studio.errors import InputError, describe
from studio.text import count, one_line
from studio.tui.desk import Desk
from studio.tui.dialogs import confirm, question
from studio.tui.editor.hooks import editor_of
from studio.tui.editor.problems import short_name
from studio.tui.widgets import MUTED, styled

_DIFF_LINES = 200
_COMPARED_LINES = 3_000
_TAKE_A_LINE = ("vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "kak", "hx")


async def save(desk: Desk) -> None:
    if path := editor_of(desk).path:
        await _save(desk, path)


async def save_all(desk: Desk) -> None:
    saved = [path for path in editor_of(desk).buffers.unsaved() if await _save(desk, path)]
    desk.notify(f"Saved {count(len(saved), 'file')}.")


async def _save(desk: Desk, path: str) -> bool:
    """Whether the buffer and the file are now the same."""
    editor = editor_of(desk)
    await editor.area.caught_up()
    try:
        try:
            editor.buffers.save(path)
        except ConflictError:
            return await _settle(desk, editor.buffers.open(path))
    except (InputError, OSError) as error:
        raise InputError(f"Not saved: {describe(error)}. Your text is still in the editor.") from None
    finally:
        editor.redraw()
        desk.reload()
    return True


async def _settle(desk: Desk, buffer: Buffer) -> bool:
    buffers = editor_of(desk).buffers
    body = styled(
        "Choose a version. A copy of the other is kept.\n\n", _difference(buffer.disk or "", buffer.text)
    )
    answers = {"m": "Keep mine", "d": "Use the disk's", "l": "Later"}
    answer = await question(desk.app, f"{short_name(buffer.path)} changed on disk too", body, answers)
    if answer == "m":
        desk.notify(f"Saved. The disk's version is kept as {buffers.keep_mine(buffer.path)}")
    elif answer == "d":
        desk.notify(f"Your version is kept as {buffers.revert(buffer.path)}")
    return answer in ("m", "d")


def _difference(disk: str, mine: str) -> Content:
    looks = {"-": ("disk │ ", "$text-error"), "+": ("mine │ ", "$text-success"), " ": ("     │ ", MUTED)}
    old, new = [text.split("\n")[:_COMPARED_LINES] for text in (disk, mine)]
    lines = [line for line in list(difflib.unified_diff(old, new, n=1))[2:] if line[0] in looks]
    shown = [
        styled((looks[line[0]][0] + one_line(line[1:]), looks[line[0]][1])) for line in lines[:_DIFF_LINES]
    ]
    return Content("\n").join(shown if 0 < len(lines) <= _DIFF_LINES else [*shown, styled(("…", MUTED))])


def revert(desk: Desk) -> None:
    editor = editor_of(desk)
    if editor.path not in editor.buffers.unsaved():
        raise InputError("This file has no unsaved text.")
    desk.notify(f"Back to the saved file. Your text is kept as {editor.buffers.revert(editor.path)}")
    editor.redraw()
    desk.reload()


async def edit_outside(desk: Desk) -> None:
    editor = editor_of(desk)
    command = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "", posix=os.name != "nt")
    if not command:
        raise InputError("Set EDITOR, such as EDITOR=vim, and start the studio again.")
    desk.require_idle()
    if not editor.path or not await _save(desk, editor.path):
        return
    if Path(command[0]).name in _TAKE_A_LINE:
        command.append(f"+{editor.area.cursor_location[0] + 1}")
    try:
        with desk.app.suspend():  # It does not give the terminal back after an exception.
            failure = _run([*command, str(editor.buffers.loader.folder.file(editor.path))])
    except SuspendNotSupported:
        failure = "this terminal cannot be handed over"
    editor.follow_disk()
    desk.reload()
    if failure:
        raise InputError(f"{command[0]}: {failure}; check EDITOR")


def _run(command: list[str]) -> str:
    try:
        status = subprocess.call(command, stdin=sys.__stdin__, stdout=sys.__stdout__, stderr=sys.__stderr__)
    except OSError as error:
        return error.strerror or "cannot be started"
    return f"ended with status {status}" if status else ""


async def quit_studio(desk: Desk) -> None:
    buffers = editor_of(desk).buffers
    await editor_of(desk).area.caught_up()
    try:
        buffers.journal.write(unsaved := buffers.unsaved())
    except OSError as error:
        body = f"The unsaved text cannot be kept for next time: {describe(error)}"
        if unsaved and not await confirm(desk.app, "Quit and lose unsaved text?", body, "Quit"):
            return
    desk.app.exit()
