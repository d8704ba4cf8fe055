"""Starting the programs and servers that tests talk to, and waiting for them."""

import asyncio
import json
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn


def awkward(
    *arguments,
    name="awkward",
    tools=("pid", "echo", "hang", "die", "environment", "spawn", "picture", "noise"),
):
    """The table of studio.toml for tests/support/awkward_server.py."""
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("awkward_server.py")), *arguments]
    return f"[mcp.{name}]\ncommand = {json.dumps(command)}\ntools = {json.dumps(tools)}\n"


async def eventually(condition):
    async with asyncio.timeout(40):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@asynccontextmanager
async def serving(app, port=0):
    """An ASGI app on loopback, in this event loop. Yields its address."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        task = asyncio.create_task(server._serve([listener]))  # serve() would take over the signals.
        await eventually(lambda: server.started or task.done())
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await task
