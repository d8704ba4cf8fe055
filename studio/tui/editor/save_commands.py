"""The commands that save, settle a conflict, revert, and hand a file to another editor."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from textual.app import SuspendNotSupported
from textual.content import Content

from studio.authoring.editing.buffers import Buffer, ConflictError
from studio.errors import InputError, describe
from studio.text import count, diff_lines, one_line
from studio.tui.dialogs import confirm, question
from studio.tui.editor.api import editor_of
from studio.tui.editor.problems import short_name
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, join_lines, styled

_DIFF_LINES = 200
_COMPARED_LINES = 3_000
_EDITORS_WITH_LINE_ARGUMENT = ("vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "kak", "hx")


async def save(state: AppState) -> None:
    if path := editor_of(state).path:
        await _save(state, path)


async def save_all(state: AppState) -> None:
    saved = [path for path in state.buffers.unsaved() if await _save(state, path)]
    state.notify(f"Saved {count(len(saved), 'file')}.")


async def _save(state: AppState, path: str) -> bool:
    """Whether the buffer and the file are now the same."""
    editor = editor_of(state)
    try:
        try:
            editor.buffers.save(path)
        except ConflictError:
            return await _resolve_conflict(state, editor.buffers.open(path))
    except (InputError, OSError) as error:
        raise InputError(f"Not saved: {describe(error)}. Your text is still in the editor.") from None
    finally:
        editor.buffers_changed()
    return True


async def _resolve_conflict(state: AppState, buffer: Buffer) -> bool:
    body = styled(
        "Choose a version. A copy of the other is kept.\n\n", _difference(buffer.disk or "", buffer.text)
    )
    answers = {"m": "Keep mine", "d": "Use the disk's", "l": "Later"}
    answer = await question(state.app, f"{short_name(buffer.path)} changed on disk too", body, answers)
    if answer == "m":
        state.notify(f"Saved. The disk's version is kept as {state.buffers.keep_mine(buffer.path)}")
    elif answer == "d":
        state.notify(f"Your version is kept as {state.buffers.revert(buffer.path)}")
    return answer in ("m", "d")


def _difference(disk: str, mine: str) -> Content:
    looks = {"-": ("disk │ ", "$text-error"), "+": ("mine │ ", "$text-success"), " ": ("     │ ", MUTED)}
    old, new = [text.split("\n")[:_COMPARED_LINES] for text in (disk, mine)]
    lines = [line for line in diff_lines(old, new, context=1) if line[0] in looks]
    shown = [(looks[line[0]][0] + one_line(line[1:]), looks[line[0]][1]) for line in lines[:_DIFF_LINES]]
    return join_lines(shown if 0 < len(lines) <= _DIFF_LINES else [*shown, ("…", MUTED)])


def revert(state: AppState) -> None:
    editor = editor_of(state)
    if editor.path not in editor.buffers.unsaved():
        raise InputError("This file has no unsaved text.")
    state.notify(f"Back to the saved file. Your text is kept as {editor.buffers.revert(editor.path)}")
    editor.buffers_changed()


async def edit_outside(state: AppState) -> None:
    editor = editor_of(state)
    command = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "", posix=os.name != "nt")
    if not command:
        raise InputError("Set EDITOR, such as EDITOR=vim, and start the studio again.")
    state.require_idle()
    if not editor.path or not await _save(state, editor.path):
        return
    if Path(command[0]).name in _EDITORS_WITH_LINE_ARGUMENT:
        command.append(f"+{editor.area.cursor_location[0] + 1}")
    path, before = editor.path, editor.area.text
    try:
        with state.app.suspend():  # It does not give the terminal back after an exception.
            failure = _run([*command, str(state.workspace.draft.folder.file(path))])
    except SuspendNotSupported:
        failure = "this terminal cannot be handed over"
    editor.follow_disk()
    state.buffers.trust.note_edit(path, before, editor.area.text)
    state.reload()
    if failure:
        raise InputError(f"{command[0]}: {failure}; check EDITOR")


def _run(command: list[str]) -> str:
    try:
        status = subprocess.call(command, stdin=sys.__stdin__, stdout=sys.__stdout__, stderr=sys.__stderr__)
    except OSError as error:
        return error.strerror or "cannot be started"
    return f"ended with status {status}" if status else ""


async def quit_studio(state: AppState) -> None:
    try:
        state.buffers.autosave.write(unsaved := state.buffers.unsaved())
    except OSError as error:
        body = f"The unsaved text cannot be kept for next time: {describe(error)}"
        if unsaved and not await confirm(state.app, "Quit and lose unsaved text?", body, "Quit"):
            return
    state.app.exit()
