"""Connecting the SDK's client to a child process or an address."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client import Transport
from mcp.client.streamable_http import streamable_http_client
from mcp.types import LoggingMessageNotification, ToolListChangedNotification

from studio.library.json_schemas import as_text
from studio.tools.mcp import orphan_guard
from studio.tools.mcp.launch_config import LaunchConfig

_LONGEST_LINE = 65_536
_HTTP_REMEDIES = {401: "; check token_env", 403: "; check token_env", 404: "; check url"}

# With no handler, Python would print the SDK's tracebacks over the screen.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


@asynccontextmanager
async def connect(
    launch: LaunchConfig, log: Callable[[str], None], ended: Callable[[], None], changed: Callable[[], None]
) -> AsyncIterator[Client]:
    """`ended` is called when a child has gone, and `changed` when the server's list of tools has."""

    async def receive(message: Any) -> None:
        if isinstance(message, ToolListChangedNotification):
            changed()
        elif isinstance(message, LoggingMessageNotification):
            log(f"{message.params.level}: {as_text(message.params.data)}")
        elif isinstance(message, Exception):
            log("it sent something that is not MCP; a stdio server must print to standard error only")

    transport = _over_http(launch, log) if launch.url else _over_stdio(launch, log, ended)
    async with Client(transport, message_handler=receive, cache=None) as client:
        yield client


@asynccontextmanager
async def _over_stdio(launch: LaunchConfig, log: Callable[[str], None], ended: Callable[[], None]) -> Any:
    command = launch.arguments()
    if os.name == "posix":  # On Windows the SDK's job object does the same.
        command = [sys.executable, "-I", "-S", orphan_guard.__file__, str(os.getpid()), *command]
    # The SDK adds only HOME, PATH and the like to this environment, so no key reaches a child unasked.
    child = StdioServerParameters(
        command=command[0], args=command[1:], env=launch.environment, cwd=launch.folder
    )
    reading, writing = os.pipe()
    arguments = (reading, log, ended, asyncio.get_running_loop())
    threading.Thread(target=_read_errors, args=arguments, daemon=True).start()
    async with AsyncExitStack() as stack:
        with open(writing, "w") as errors:
            streams = await stack.enter_async_context(stdio_client(child, errlog=errors))
        yield streams


def _read_errors(
    pipe: int, log: Callable[[str], None], ended: Callable[[], None], loop: asyncio.AbstractEventLoop
) -> None:
    with open(pipe, encoding="utf-8", errors="replace") as lines:
        while line := lines.readline(_LONGEST_LINE):
            log(line)
    with suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(ended)


@asynccontextmanager
async def _over_http(launch: LaunchConfig, log: Callable[[str], None]) -> Any:
    async def note(response: httpx2.Response) -> None:
        if response.is_error and response.request.method == "POST":
            remedy = _HTTP_REMEDIES.get(response.status_code, "")
            log(f"HTTP {response.status_code} {response.reason_phrase}{remedy}")

    # Callers set the deadlines. Building a client reads certificates, which is slow.
    http = await asyncio.to_thread(
        httpx2.AsyncClient, headers=launch.headers, timeout=None, event_hooks={"response": [note]}
    )
    transport: Transport = streamable_http_client(
        str(launch.url), http_client=http, keep_open_on_network_error=True
    )
    async with http, transport as streams:
        yield streams
