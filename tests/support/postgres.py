"""A real PostgreSQL server in a temporary folder, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

from tests.support.peers import free_port


def find_programs():
    """The folder of initdb and postgres, or None. Debian keeps them off the PATH."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    return next((Path(initdb).resolve().parent for initdb in found if initdb), None)


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.folder, self.port, self._numbers = programs, folder, free_port(), count()
        # PostgreSQL refuses to run as root.
        self._as_user = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
        if self._as_user:
            shutil.chown(folder, "nobody")
        options = ["--no-sync", "--auth=trust", "--username=studio", "--encoding=UTF8", "--locale=C"]
        subprocess.run(
            [programs / "initdb", *options, folder], check=True, capture_output=True, **self._as_user
        )

    def start(self):
        options = ["-D", self.folder, "-p", str(self.port), "-h", "127.0.0.1", "-k", "", "-F"]
        options += ["-c", "log_min_messages=log", "-c", "log_checkpoints=off"]
        self._process = subprocess.Popen(
            [self.programs / "postgres", *options], stderr=subprocess.PIPE, text=True, **self._as_user
        )
        assert any("ready to accept" in line for line in self._process.stderr), "PostgreSQL did not start"

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.communicate()

    def new_database(self):
        name, server = f"test_{next(self._numbers)}", f"postgresql://studio@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


@contextmanager
def running_postgres(programs):
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Postgres(programs, folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()
