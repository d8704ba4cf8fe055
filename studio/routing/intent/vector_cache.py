"""Vectors kept on disk by a hash of their text, for every workspace and version to share."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from studio.routing.intent.linear_algebra import Floats

_MAX_ROWS = 250_000
"""More than the inbox reads, or each pass over its messages would evict what the next one needs first."""


class VectorCache:
    """One encoder's flat vectors. One that is missing, unreadable or fails its checksum is computed again."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self, texts: Sequence[str]) -> dict[str, Floats]:
        found = {}
        with self._faults_ignored(), self._open() as database:
            for text in texts:
                key = _key(text)
                query = "SELECT CAST(vector AS BLOB), CAST(checksum AS INTEGER) FROM vectors WHERE key = ?"
                vector, checksum = database.execute(query, [key]).fetchone() or (None, None)
                if vector and checksum == zlib.crc32(key + vector):
                    found[text] = np.frombuffer(vector, np.float32)
        return found

    def write(self, vectors: Mapping[str, Floats]) -> None:
        rows = [(_key(text), vector.tobytes()) for text, vector in vectors.items()]
        with self._faults_ignored(), self._open() as database:
            database.executemany(
                "INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)",
                ((key, vector, zlib.crc32(key + vector)) for key, vector in rows),
            )
            database.execute(
                "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [_MAX_ROWS]
            )

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not self._path.exists():
            self._path.touch(0o600)  # A vector tells much of its text.
        with closing(sqlite3.connect(self._path, timeout=1)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB, checksum INTEGER)"
            )
            yield database

    @contextmanager
    def _faults_ignored(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            pass
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL):
                with suppress(OSError):  # The file is damaged, so start again.
                    self._path.unlink()


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
