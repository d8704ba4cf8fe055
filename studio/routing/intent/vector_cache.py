"""The vectors of examples, kept on disk by content, for every workspace and version to share."""

import hashlib
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from studio.routing.intent.linear_algebra import Floats


class VectorCache:
    """Only a cache: when it cannot be read or written, the vectors are computed again."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self, texts: Sequence[str]) -> dict[str, Floats]:
        found = {}
        with self._faults_ignored(), self._open() as database:
            for text in texts:
                if row := database.execute(
                    "SELECT vector FROM vectors WHERE key = ?", [_key(text)]
                ).fetchone():
                    found[text] = np.frombuffer(row[0], np.float32)
        return found

    def write(self, vectors: Mapping[str, Floats]) -> None:
        rows = ((_key(text), vector.tobytes()) for text, vector in vectors.items())
        with self._faults_ignored(), self._open() as database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=1)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            yield database

    @contextmanager
    def _faults_ignored(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError):  # Read-only, full or busy.
            pass
        except sqlite3.DatabaseError:  # Damaged, so start again.
            with suppress(OSError):
                self._path.unlink()


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
