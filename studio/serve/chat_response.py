"""Writing a reply in OpenAI's formats: one JSON object, or a stream of events."""

import asyncio
import json
import time
from typing import Any

from starlette.types import Send

from studio.serve.api_errors import ApiError

_JSON = {"content-type": "application/json"}
_EVENTS = {"content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no"}


class JsonReply:
    def __init__(self, send: Send, session: str, agent: str, release: str) -> None:
        self._send = send
        self._about = {
            "id": f"chatcmpl-{session}",
            "created": int(time.time()),
            "model": agent,
            "system_fingerprint": release,
        }
        self._headers = {"x-request-id": session, "x-studio-release": release}
        self._text: list[str] = []

    async def text(self, text: str) -> None:
        self._text.append(text)

    async def keep_alive(self) -> None:
        """Nothing can be sent before the status is known."""

    async def finish(self, reason: str, usage: dict[str, int] | None) -> None:
        message = {"role": "assistant", "content": "".join(self._text)}
        choice = {"index": 0, "message": message, "finish_reason": reason}
        await self._whole(
            200, {}, {**self._about, "object": "chat.completion", "choices": [choice], "usage": usage}
        )

    async def fail(self, refusal: ApiError) -> None:
        await self._whole(refusal.status, refusal.headers, refusal.body())

    async def _whole(self, status: int, headers: dict[str, str], value: dict[str, Any]) -> None:
        body = json.dumps(value).encode()
        await self._start(status, {**_JSON, "content-length": str(len(body)), **headers})
        await self._send({"type": "http.response.body", "body": body})

    async def _start(self, status: int, headers: dict[str, str]) -> None:
        encoded = [(name.encode(), value.encode()) for name, value in (self._headers | headers).items()]
        await self._send({"type": "http.response.start", "status": status, "headers": encoded})


class StreamedReply(JsonReply):
    """The status goes out with the first text, so that an earlier failure is an ordinary error with its headers."""

    def __init__(self, send: Send, session: str, agent: str, release: str) -> None:
        super().__init__(send, session, agent, release)
        self._is_open = False
        self._writing = asyncio.Lock()

    async def text(self, text: str) -> None:
        await self._write(self._delta({"content": text}))

    async def keep_alive(self) -> None:
        await self._write(": keep-alive\n\n")

    async def finish(self, reason: str, usage: dict[str, int] | None) -> None:
        counts = self._chunk(choices=[], usage=usage) if usage else ""
        await self._write(f"{self._delta({}, reason)}{counts}data: [DONE]\n\n", more=False)

    async def fail(self, refusal: ApiError) -> None:
        if self._is_open:
            await self._write(f"data: {json.dumps(refusal.body())}\n\n", more=False)
        else:
            await super().fail(refusal)

    def _delta(self, delta: dict[str, str], reason: str | None = None) -> str:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": reason}])

    def _chunk(self, **fields: Any) -> str:
        return f"data: {json.dumps({**self._about, 'object': 'chat.completion.chunk', **fields})}\n\n"

    async def _write(self, text: str, *, more: bool = True) -> None:
        async with self._writing:
            if not self._is_open:
                self._is_open, text = True, self._delta({"role": "assistant", "content": ""}) + text
                await self._start(200, _EVENTS)
            await self._send({"type": "http.response.body", "body": text.encode(), "more_body": more})
