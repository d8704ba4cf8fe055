"""Autosave, conflict copies and the trash. They are kept outside the workspace, for this user only."""

import json
import os
import shutil
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

from studio.errors import InputError
from studio.library.folder import SkillsFolder
from studio.library.skill import digest
from studio.system.storage import state_folder, write_atomically
from studio.text import well_formed

if TYPE_CHECKING:
    from filelock import BaseFileLock


class UnsavedText(NamedTuple):
    """A buffer's text, and the saved text that it started from."""

    text: str
    base: str | None


def _storage(skills: Path, name: str) -> Path:
    return state_folder() / "editor" / digest(str(skills)) / name


def _new_entry(folder: Path) -> Path:
    """An unused name in the folder. Names sort by age."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    newest = max((int(path.stem) for path in folder.iterdir() if path.stem.isdecimal()), default=0)
    return folder / str(max(time.time_ns(), newest + 1))


def _unsaved_in(stored: Any) -> dict[str, UnsavedText]:
    return {path: UnsavedText(*fields) for path, fields in stored.items()}


def keep_copy(skills: Path, path: str, text: str) -> Path:
    """Store the version that lost a conflict, and return the copy's path."""
    copy = _new_entry(_storage(skills, "copies")) / PurePosixPath(path).name
    write_atomically(copy, well_formed(text))
    return copy


class AutosaveFile:
    """One studio's unsaved text. It holds a lock while it lives, so that a second studio leaves it alone."""

    def __init__(self, skills: Path) -> None:
        self.skills = skills
        self._file: Path | None = None
        self._held: BaseFileLock | None = None
        self._written: Mapping[str, UnsavedText] = {}
        self._writing = threading.Lock()
        self._closed = False

    def write(self, texts: Mapping[str, UnsavedText]) -> None:
        """Safe to call from any thread."""
        with self._writing:
            if not self._closed:
                self._write(texts)

    def close(self, texts: Mapping[str, UnsavedText]) -> None:
        """Write for the last time, and leave the texts to the next studio."""
        with self._writing:
            self._closed = True
            try:
                self._write(texts)
            finally:
                if self._held:
                    _release(self._held)

    def inherit(self) -> dict[str, UnsavedText]:
        """Take over the autosaves of studios that have ended. Of two texts of a file, the older becomes a copy."""
        texts: dict[str, UnsavedText] = {}
        taken = []
        for file in sorted(_storage(self.skills, "unsaved").glob("*.json")):
            if not (lock := _acquire(file)):
                continue
            with suppress(OSError, ValueError, TypeError, AttributeError):  # A damaged one stays where it is.
                for path, item in _unsaved_in(json.loads(file.read_bytes())).items():
                    if texts.get(path, item).text != item.text:
                        keep_copy(self.skills, path, texts[path].text)
                    texts[path] = item
                taken.append(file)
            _release(lock)
        with suppress(OSError):  # With no room for our own autosave, the old ones still hold the text.
            self.write(texts)
            for file in taken:
                file.unlink()
        return texts

    def _write(self, texts: Mapping[str, UnsavedText]) -> None:
        if texts == self._written:
            return
        if self._file is None:
            self._file = _new_entry(_storage(self.skills, "unsaved")).with_suffix(".json")
            self._held = _acquire(self._file)
        if texts:
            write_atomically(self._file, json.dumps(texts))
        else:
            self._file.unlink(missing_ok=True)
        self._written = texts


def _acquire(file: Path) -> "BaseFileLock | None":
    from filelock import FileLock

    lock = FileLock(file.with_suffix(".lock"), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except OSError:  # Its Timeout is one.
        return None
    return lock


def _release(lock: "BaseFileLock") -> None:
    lock.release()
    with suppress(OSError):
        os.unlink(lock.lock_file)


class Trash:
    """Deleted files and folders, to be taken back newest first, also after a restart."""

    def __init__(self, folder: SkillsFolder) -> None:
        self.folder = folder

    def put(self, home: str, unsaved: Mapping[str, UnsavedText]) -> None:
        file, entry = self.folder.file(home), _new_entry(_storage(self.folder.path, "trash"))
        try:
            write_atomically(entry / "about.json", json.dumps({"home": home, "unsaved": unsaved}))
            if os.path.lexists(file):
                self._move_out(file, entry / "content")
        except OSError:
            shutil.rmtree(entry, ignore_errors=True)
            raise

    @staticmethod
    def _move_out(file: Path, target: Path) -> None:
        # The trash may be on another disk. Copy, then hide in one step, so that no failure leaves half a skill.
        _copy(file, target)
        hidden = file.rename(file.with_name(f".{target.parent.name}.deleted"))
        with suppress(OSError):
            shutil.rmtree(hidden) if hidden.is_dir() and not hidden.is_symlink() else hidden.unlink()

    def take(self) -> tuple[str, dict[str, UnsavedText]]:
        if not (newest := max(_storage(self.folder.path, "trash").glob("*/about.json"), default=None)):
            raise InputError("nothing has been deleted in this workspace")
        about, content = json.loads(newest.read_bytes()), newest.with_name("content")
        file = self.folder.file(about["home"])
        if os.path.lexists(file):
            raise InputError(
                f"{about['home']} exists again; rename it first, or take the old one from {content}"
            )
        if os.path.lexists(content):
            file.parent.mkdir(parents=True, exist_ok=True)
            _copy(content, file)
        newest.unlink()
        shutil.rmtree(newest.parent, ignore_errors=True)
        return about["home"], _unsaved_in(about["unsaved"])


def _copy(source: Path, target: Path) -> None:
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)
