import asyncio
import errno
import logging
import socket
from contextlib import asynccontextmanager

import uvicorn

from studio.serve import connections
from studio.serve.connections import IdleClosingProtocol, ThrottleOsErrors
from tests.support.peers import eventually

REQUEST = b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n"


@asynccontextmanager
async def listening(go_on):
    """A server that answers once `go_on` is set. Yields a function that connects and sends some bytes."""

    async def app(scope, receive, send):
        await go_on.wait()
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    writers = []

    async def connect(data=b""):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writers.append(writer)
        writer.write(data)
        return reader, writer

    config = uvicorn.Config(
        app, http=IdleClosingProtocol, lifespan="off", log_config=None, timeout_keep_alive=99
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(config)
        task = asyncio.create_task(server._serve([listener]))
        await eventually(lambda: server.started)
        async with asyncio.timeout(30):
            yield connect
        for writer in writers:
            writer.close()
        server.should_exit = True
        await task


async def test_a_connection_that_owes_its_headers_is_closed_and_a_slow_answer_is_not(monkeypatch):
    monkeypatch.setattr(connections, "HEADER_SECONDS", 0.3)
    async with listening(go_on := asyncio.Event()) as connect:
        (waiting, writer), (silent, _), (half, _) = [
            await connect(data) for data in (REQUEST, b"", REQUEST[:9])
        ]
        assert await silent.read() == await half.read() == b""

        go_on.set()
        assert b"204" in await waiting.readuntil(b"\r\n\r\n")
        writer.write(REQUEST[:9])
        assert await waiting.read() == b""


async def test_a_full_server_drops_its_oldest_silent_connection_for_a_new_one(monkeypatch):
    monkeypatch.setattr(connections, "HEADER_SECONDS", 99)
    monkeypatch.setattr(connections, "max_connections", lambda: 3)
    async with listening(go_on := asyncio.Event()) as connect:
        go_on.set()
        silent = [(await connect())[0] for _ in range(3)]
        assert b"204" in await (await connect(REQUEST))[0].readline()
        assert await silent[0].read() == b"" and not silent[2].at_eof()


def test_a_flood_of_failures_to_accept_is_logged_once():
    def record(error):
        return logging.LogRecord("asyncio", logging.ERROR, "", 0, "", (), (type(error), error, None))

    throttle, full = ThrottleOsErrors(), OSError(errno.EMFILE, "Too many open files")
    assert [throttle.filter(record(error)) for error in (full, full, ValueError())] == [True, False, True]
