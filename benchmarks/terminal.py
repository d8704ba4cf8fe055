"""A program on a pseudo-terminal, timed as a person would see it."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from contextlib import suppress
from pathlib import Path
from typing import Self


class Terminal:
    patience = 180.0
    """Seconds that any wait may take."""

    def __init__(self, *command: str | Path, env: dict[str, str], size: tuple[int, int] = (180, 48)) -> None:
        self._fd, child = pty.openpty()
        self.resize(size)
        env = {
            name: value for name, value in env.items() if name not in ("COLUMNS", "LINES")
        }  # They fix a size.
        env |= {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        self.began = time.perf_counter()
        self.process = subprocess.Popen(
            command, stdin=child, stdout=child, stderr=child, env=env, start_new_session=True
        )
        os.close(child)
        self._seen = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self) -> None:
        """Close the terminal. It is not the program's controlling one, so no SIGHUP follows by itself."""
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1

    def resize(self, size: tuple[int, int]) -> None:
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))

    @property
    def seen(self) -> str:
        """What has been read since the last key."""
        return self._seen.decode(errors="replace")

    def wait_for_exit(self) -> int:
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while self._fd >= 0 and select.select([self._fd], [], [], self.patience)[0]:
                if not (data := os.read(self._fd, 1 << 16)):
                    break
                self._seen += data
        return self.process.wait(self.patience)

    def wait_for(self, text: str, timeout: float | None = None) -> float:
        """The moment at which the text is written, since the last key."""
        deadline = time.perf_counter() + (timeout or self.patience)
        while text.encode() not in self._seen:
            if not select.select([self._fd], [], [], max(deadline - time.perf_counter(), 0))[0]:
                raise TimeoutError(f"{text!r} never appeared after {self.seen[-300:]!r}")
            self._seen += os.read(self._fd, 1 << 16)
        return time.perf_counter()

    def rest(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            if select.select([self._fd], [], [], left)[0]:
                self._seen += os.read(self._fd, 1 << 16)

    def press(self, keys: str) -> float:
        self._seen = b""
        os.write(self._fd, keys.encode(errors="surrogateescape"))
        return time.perf_counter()

    def key_to_paint(self, count: int = 60) -> list[float]:
        """Milliseconds from each key to its echo, at ten keys a second. Every key is a letter not yet shown."""
        delays = []
        for index in range(count):
            letter = chr(0x410 + index % 64)
            pressed = self.press(letter)
            delays.append((self.wait_for(letter) - pressed) * 1000)
            self.rest(0.1)
            if index % 32 == 31:
                self.press("\x15")
                self.rest(0.1)
        self.press("\x15")
        self.rest(0.1)
        return delays

    @property
    def cpu_seconds(self) -> float:
        """Of all its threads so far, which a crowded machine changes far less than the clock. Linux only."""
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    @property
    def megabytes(self) -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) / 1024
