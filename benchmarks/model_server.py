"""A model on loopback whose every reply has 200 pieces: `python -m benchmarks.model_server`.

Each piece is written to the socket by itself, in turn with those of the other replies, with no pause.
The bytes are prepared once, so that the server takes little of the machine from what is being measured.
"""

import asyncio
import json
import re
from contextlib import suppress

from tests.support.wire import Reply, anthropic_events, openai_chunks

PIECES = 200
TEXT = " ".join(f"word{number}" for number in range(PIECES))
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


def _writes(events: list[str]) -> list[bytes]:
    *first, last = (b"%x\r\n%b\r\n" % (len(event) + 2, event.encode() + b"\n\n") for event in events)
    return [_HEAD, *first, last + b"0\r\n\r\n"]


_REPLY = Reply(TEXT, usage=(100, PIECES))
_OPENAI = _writes([*(f"data: {json.dumps(chunk)}" for chunk in openai_chunks(_REPLY)), "data: [DONE]"])
_ANTHROPIC = _writes(
    [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in anthropic_events(_REPLY)]
)


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(ConnectionError, asyncio.IncompleteReadError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            length = re.search(rb"(?i)content-length: *(\d+)", head)
            await reader.readexactly(int(length[1]) if length else 0)
            for data in _ANTHROPIC if b"/messages" in head.partition(b"\r\n")[0] else _OPENAI:
                writer.write(data)
                await asyncio.sleep(0)
    writer.close()


async def main() -> None:
    server = await asyncio.start_server(_answer, "127.0.0.1", 0, backlog=2048)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
