"""What other features may ask of the editor. Call these on the event loop, from any screen."""

from collections.abc import Sequence

from studio.authoring.editing.changes import Change
from studio.errors import InputError, describe
from studio.library.toml.edit import Edit
from studio.tui.app import studio_of
from studio.tui.editor.pane import EditorPane
from studio.tui.editor.problems import Note
from studio.tui.state import AppState

__all__ = ["Note", "change_file", "editor_of", "show_notes"]


def editor_of(state: AppState) -> EditorPane:
    return studio_of(state).main.query_one(EditorPane)


def change_file(state: AppState, path: str, edit: Edit, *, save: bool = True) -> bool:
    """Edit a file's buffer and, with `save`, the file too; other unsaved text stays unsaved. False if it failed."""
    try:
        editor_of(state).apply(Change({path: edit}), save=save)
    except (InputError, OSError) as error:
        state.notify(f"{path} was not changed: {describe(error)}", "error")
        return False
    return True


def show_notes(state: AppState, source: str, notes: Sequence[Note]) -> None:
    """Replace the rows that `source` has in Problems."""
    problems = editor_of(state).problems
    problems.notes[source] = notes
    problems.redraw()
