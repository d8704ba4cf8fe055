"""A conversation that is written to `sessions/<id>.jsonl` as it happens."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from studio import events as ev
from studio.conversation import Conversation
from studio.errors import InputError
from studio.text import unknown
from studio.trace import TurnTrace

FORMAT = 1


class Session(Conversation):
    def __init__(self, folder: Path, id: str | None = None) -> None:
        """A new session, which has no file until its first turn, or the stored one with this id."""
        super().__init__(id=id)
        self.path = folder / f"{self.id}.jsonl"
        self._offsets: list[int] = []
        self._size = 0
        self._file: BinaryIO | None = None
        if id is not None:
            if not re.fullmatch(r"[\w-]+", id) or not self.path.is_file():
                stored = [path.stem for path in folder.glob("*.jsonl")]
                raise InputError(unknown("session", id, stored, "`studio sessions` lists them"))
            self._read_on()

    def events(self, turn: int) -> list[ev.Event]:
        """The stored events of one turn, counted from 1."""
        start, end = [*self._offsets, self._size][turn - 1 : turn + 1]
        with self.path.open("rb") as file:
            file.seek(start)
            return [event for line in file.read(end - start).splitlines() if (event := _parse(line))]

    def trace(self, turn: int) -> TurnTrace:
        return self.latest if self.latest and turn == len(self.turns) else TurnTrace.of(self.events(turn))

    @contextmanager
    def turn(self) -> Iterator[None]:
        self.path.parent.mkdir(exist_ok=True)
        with super().turn(), self.path.open("ab", buffering=0) as self._file:
            self._read_on()
            if self._size == 0:
                self._write(json.dumps({"type": "session", "format": FORMAT, "id": self.id}))
            yield

    def record(self, event: ev.Event, line: str) -> None:
        if isinstance(event, ev.TurnStarted):
            self._offsets.append(self._size)
        super().record(event, line)
        if line:
            self._write(line)

    def _write(self, line: str) -> None:
        assert self._file
        self._size += self._file.write(f"{line}\n".encode())

    def _read_on(self) -> None:
        with self.path.open("rb") as file:
            file.seek(self._size)
            for line in file:
                if event := _parse(line):
                    if isinstance(event, ev.TurnStarted):
                        self._offsets.append(self._size)
                    self.apply(event)
                self._size += len(line)


def _parse(line: bytes) -> ev.Event | None:
    try:
        return ev.parse_event(line)
    except ValidationError:
        return None
