"""Runs a server so that nothing of it outlives the studio, even one killed with SIGKILL.

A script, started as the leader of a new process group: `python guard.py STUDIO_PID PROGRAM [ARGUMENT...]`.
Closing its input is enough for a healthy server, but not for one that hangs, or for its children.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

_POLL, _GRACE = 0.25, 2.0


def _follow(studio: int) -> None:
    while os.getppid() == studio:
        time.sleep(_POLL)
    os.killpg(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE)
    os.killpg(os.getpid(), signal.SIGKILL)


def _run(studio: int, command: list[str]) -> str:
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        return f"cannot run {command[0]}: {error.strerror}"
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # It is meant for the server, whose end is awaited below.
    os.closerange(0, 2)
    threading.Thread(target=_follow, args=(studio,), daemon=True).start()
    status = server.wait()
    return f"exited with status {status}" if status >= 0 else f"killed by signal {-status}"


if __name__ == "__main__":
    outcome = _run(int(sys.argv[1]), sys.argv[2:])
    with suppress(OSError):
        print(f"({outcome})", file=sys.stderr, flush=True)
    os.killpg(os.getpid(), signal.SIGKILL)
