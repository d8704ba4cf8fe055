"""Changes to several files that happen whole or not at all, even if the process is killed.

An undo log is written to the user's state folder first, and deleted last. It is not kept in the folder that it
describes, where a stranger could supply one.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from studio.system.storage import SCRATCH_FILES, state_folder, write_atomically

_MARKER = ".unfinished-change"
"""An empty file in the folder while it has a log, so that an ordinary start looks no further."""


def commit(folder: Path, contents: Mapping[Path, bytes], moves: Mapping[Path, Path]) -> None:
    """Write the files, then make the moves. A failure takes back what was done."""
    parents = {parent for file in (*contents, *moves.values()) for parent in file.parents}
    undo = {
        "folders": sorted((str(parent) for parent in parents if not parent.exists()), reverse=True),
        "files": [
            (str(file), file.read_bytes().decode("latin-1") if file.exists() else None, _sha(content))
            for file, content in contents.items()
        ],
        "moves": [(str(source), str(target)) for source, target in moves.items()],
    }
    is_logged = len(contents) + len(moves) > 1
    with _locked_log(folder) if is_logged else nullcontext() as log:
        if log:
            write_atomically(log, json.dumps(undo))
            (folder / _MARKER).touch()
        try:
            for file, content in contents.items():
                write_atomically(file, content)
            for source, target in moves.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)
        except BaseException:
            _take_back(undo)  # If this fails too, the log stays for the next start.
            _close(folder, log)
            raise
        _close(folder, log)


def recover(folder: Path) -> None:
    """Take back a change to this folder that a killed process left half done. One in progress is waited for."""
    if os.path.exists(folder / _MARKER):
        with _locked_log(folder) as log:
            if log.exists():
                _take_back(json.loads(log.read_bytes()))
                _close(folder, log)


def _close(folder: Path, log: Path | None) -> None:
    if log:
        (folder / _MARKER).unlink(missing_ok=True)
        log.unlink()


def _take_back(undo: Mapping[str, Any]) -> None:
    for source, target in reversed(undo["moves"]):
        if os.path.lexists(target) and (not os.path.lexists(source) or os.path.samefile(source, target)):
            os.rename(target, source)
    for name, before, written in undo["files"]:
        file = Path(name)
        if file.is_file() and _sha(file.read_bytes()) == written:  # Else it was not reached, or edited since.
            file.unlink() if before is None else write_atomically(file, before.encode("latin-1"))
    for parent in {Path(name).parent for name, *_ in undo["files"]}:
        for scratch in parent.glob(SCRATCH_FILES):
            scratch.unlink(missing_ok=True)
    for name in undo["folders"]:
        with suppress(OSError):
            os.rmdir(name)


@contextmanager
def _locked_log(folder: Path) -> Iterator[Path]:
    from filelock import FileLock

    log = state_folder() / "undo" / f"{_sha(os.fsencode(folder.resolve()))[:16]}.json"
    log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(log.with_suffix(".lock")):
        yield log


def _sha(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
