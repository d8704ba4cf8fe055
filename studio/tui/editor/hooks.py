"""What other features may ask of the editor. Call these on the event loop, from any screen."""

from collections.abc import Sequence

from studio.authoring.changes import Change
from studio.authoring.edits import Edit
from studio.errors import InputError, describe
from studio.tui.app import studio_of
from studio.tui.desk import Desk
from studio.tui.editor.pane import EditorPane
from studio.tui.editor.problems import Note

__all__ = ["Note", "change_file", "editor_of", "show_notes"]


def editor_of(desk: Desk) -> EditorPane:
    return studio_of(desk).main.query_one(EditorPane)


def change_file(desk: Desk, path: str, edit: Edit, *, save: bool = True) -> bool:
    """Edit a file's buffer and, with `save`, the file too; other unsaved text stays unsaved. False if it failed."""
    try:
        editor_of(desk).apply(Change({path: edit}), save=save)
    except (InputError, OSError) as error:
        desk.notify(f"{path} was not changed: {describe(error)}", "error")
        return False
    return True


def show_notes(desk: Desk, source: str, notes: Sequence[Note]) -> None:
    """Replace the rows that `source` has in Problems."""
    problems = editor_of(desk).problems
    problems.notes[source] = notes
    problems.redraw()
