"""What other features may ask of the editor. Call these on the event loop, from any screen."""

import asyncio
from collections.abc import Callable, Sequence

from studio.authoring.editing.changes import Change
from studio.errors import InputError, describe
from studio.tui.dialogs import ask
from studio.tui.editor.pane import EditorPane
from studio.tui.state import AppState
from studio.tui.widgets import Row


def editor_of(state: AppState) -> EditorPane:
    return state.main.query_one(EditorPane)


def change_file(state: AppState, path: str, edit: Callable[[str], str], *, save: bool = True) -> bool:
    """Edit a file's buffer and, with `save`, the file too; other unsaved text stays unsaved. False if it failed."""
    try:
        editor_of(state).apply(Change({path: edit}), save=save)
    except (InputError, OSError) as error:
        state.notify(f"{path} was not changed: {describe(error)}", "error")
        return False
    return True


def show_notes(state: AppState, source: str, notes: Sequence[Row]) -> None:
    """Replace the rows that `source` has in Problems."""
    problems = editor_of(state).problems
    problems.notes[source] = notes
    problems.redraw()


async def named_change(
    state: AppState, title: str, name: str, help: str, make: Callable[[str], Change]
) -> Change | None:
    """Ask for a name until a valid one is given, and make the change on disk."""
    while (typed := await ask(state.app, title, name, help)) is not None:
        try:
            change = await asyncio.to_thread(make, typed)
            editor_of(state).apply(change, save=True)
        except InputError as error:
            name, help = typed, f"✗ {error}"
        else:
            return change
    return None
