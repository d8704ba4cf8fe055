"""A file that only grows, by whole lines, from one writer at a time. What cannot be written waits in memory."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import FileIO
from pathlib import Path

from studio.errors import InputError, describe
from studio.system import storage


class AppendLog:
    """The bytes of a session file, including those that could not be written yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.write_error: str | None = None
        """Why the last write failed."""
        self._stored = 0
        """How much of the file has been read or written through this object."""
        self._unsaved = bytearray()
        self._file: FileIO | None = None

    def __len__(self) -> int:
        return self._stored + len(self._unsaved)

    @property
    def is_lost(self) -> bool:
        """Whether the file was deleted or cut short by something else."""
        return self._size_on_disk() < self._stored

    def restart(self) -> None:
        self._stored, self._unsaved = 0, bytearray()

    def read(self, start: int, end: int) -> bytes:
        stored = b""
        if start < self._stored:
            with self.path.open("rb") as file:
                file.seek(start)
                stored = file.read(min(end, self._stored) - start)
        return stored + self._unsaved[max(start - self._stored, 0) : max(end - self._stored, 0)]

    def new_lines(self) -> Iterator[tuple[int, bytes]]:
        """Each line that others have added, and where it starts."""
        if self._unsaved or self._size_on_disk() <= self._stored:
            return
        with self.path.open("rb") as file:
            file.seek(self._stored)
            for line in file:
                if not line.endswith(b"\n") and self._file is None and self._has_writer():
                    return
                yield self._stored, line
                self._stored += len(line)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer. If the file cannot be opened, `write_error` says why and `append` still works."""
        with ExitStack() as stack:
            try:
                storage.make_ignored_folder(self.path.parent)
                stack.enter_context(self._lock())
                self._file = stack.enter_context(self._open())
            except OSError as error:
                self.write_error = describe(error)
            try:
                yield
            finally:
                self._restore_if_deleted()
                self._file = None

    def append(self, lines: bytes) -> None:
        self._unsaved += lines
        if self._file:
            self._flush(self._file)

    def end_line(self) -> None:
        """Close a line that a dead writer left open, so that it takes no other with it."""
        if len(self) and self.read(len(self) - 1, len(self)) != b"\n":
            self.append(b"\n")

    def _flush(self, file: FileIO) -> None:
        try:
            if self.write_error and os.fstat(file.fileno()).st_size != self._stored:
                raise OSError(0, "another process has continued this session; fork it to keep these turns")
            while self._unsaved:
                written = file.write(self._unsaved)
                self._stored += written
                del self._unsaved[:written]
            self.write_error = None
        except OSError as error:
            self.write_error = describe(error)

    def _restore_if_deleted(self) -> None:
        """The open file still holds everything."""
        if self._file is None or os.fstat(self._file.fileno()).st_nlink:
            return
        self._file.seek(0)
        self._stored, self._unsaved = 0, bytearray(self._file.readall() + self._unsaved)
        try:
            self.write_error = "its file was replaced"
            storage.make_ignored_folder(self.path.parent)
            with self._open() as file:
                self._flush(file)
        except OSError as error:
            self.write_error = describe(error)

    def _open(self) -> FileIO:
        return FileIO(self.path, "a+", opener=lambda path, flags: os.open(path, flags, 0o600))

    def _size_on_disk(self) -> int:
        return os.path.getsize(self.path) if os.path.isfile(self.path) else 0

    @contextmanager
    def _lock(self) -> Iterator[None]:
        """The system frees it when its process dies, however that happens."""
        from filelock import FileLock, Timeout

        try:
            held = FileLock(
                self.path.parent / ".locks" / self.path.stem, mode=0o600, thread_local=False
            ).acquire(timeout=0.05)
        except Timeout:
            raise InputError(
                f"session {self.path.stem} is in the middle of a turn elsewhere; wait for it, or fork the session"
            ) from None
        with held:
            yield

    def _has_writer(self) -> bool:
        try:
            with self._lock():
                return False
        except InputError:
            return True
        except OSError:
            return False
