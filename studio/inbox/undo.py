"""Saving labels so that they can be taken back, the latest first."""

from functools import partial
from typing import NamedTuple

from studio.authoring.editing.buffers import Buffers
from studio.authoring.editing.changes import Change
from studio.errors import InputError
from studio.inbox.labelling import LabelChange

_DEPTH = 200


class _Step(NamedTuple):
    summary: str
    before: dict[str, str | None]
    """Each file's text, or None if there was no file."""
    after: dict[str, int]
    """A hash of each file's text."""


class UndoStack:
    """Applies changes to the buffers and their files, and remembers what they replaced."""

    def __init__(self, buffers: Buffers) -> None:
        self._buffers = buffers
        self._steps: list[_Step] = []

    def __bool__(self) -> bool:
        return bool(self._steps)

    def apply(self, labelling: LabelChange) -> None:
        before = self._texts(labelling.change)
        if unsaved := next((path for path in before if path in self._buffers.unsaved()), None):
            raise InputError(f"{unsaved} has unsaved text; save or revert it first")
        self._buffers.apply(labelling.change)
        after = {path: hash(text) for path, text in self._texts(labelling.change).items()}
        self._steps = [*self._steps[-_DEPTH:], _Step(labelling.summary, before, after)]

    def undo(self) -> str:
        """Returns what was undone. A file that the step made goes to the trash."""
        if not self._steps:
            raise InputError("There is nothing to undo.")
        summary, before, after = self._steps[-1]
        restore = {path: partial(_replaced, text) for path, text in before.items() if text is not None}
        self._buffers.sync()
        for path, text in before.items():
            # It goes to the trash, edits and all.
            is_new_skill = text is None and not path.endswith(".jsonl")
            if not is_new_skill and hash(self._text(path)) != after[path]:
                raise InputError(f"{path} was edited after that step, and undoing it would lose the edit")
        self._buffers.apply(Change(restore))
        for path in (path for path in before if path not in restore and self._text(path) is not None):
            self._buffers.delete(path)
        self._steps.pop()
        return summary

    def _texts(self, change: Change) -> dict[str, str | None]:
        return {path: self._text(path) for path in change.edits}

    def _text(self, path: str) -> str | None:
        text = self._buffers.loader.text(path)
        return text if isinstance(text, str) else None


def _replaced(text: str, _: str) -> str:
    return text
