"""Writing an answer in OpenAI's formats: one JSON object, or a stream of events."""

import asyncio
import json
import time
from typing import Any

from pydantic import BaseModel, Field
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Send

from studio.serve.api_errors import ApiError

_EVENTS = {"content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no"}


class ChatResponse(BaseModel):
    """All that a client is told about its turn. It is filled in as the turn runs."""

    request_id: str
    agent: str
    release: str
    created: int = Field(default_factory=lambda: int(time.time()))
    text: str = ""
    finish_reason: str = "stop"
    usage: dict[str, int] | None = None
    studio: dict[str, Any] = {}
    """Our addition to the format: the stored conversation's id, and what `--reveal` names."""
    error: ApiError | None = None

    def headers(self) -> dict[str, str]:
        conversation = self.studio.get("conversation")
        stored = {"x-studio-conversation": conversation} if conversation else {}
        return {"x-request-id": self.request_id, "x-studio-release": self.release, **stored}

    def body(self, kind: str, **fields: Any) -> dict[str, Any]:
        about = {"created": self.created, "model": self.agent, "system_fingerprint": self.release}
        fields |= {"studio": self.studio} if self.studio else {}
        return {"id": f"chatcmpl-{self.request_id}", "object": kind, **about, **fields}

    def response(self) -> JSONResponse:
        if self.error:
            return self.error.response(self.headers())
        message = {"role": "assistant", "content": self.text}
        choice = {"index": 0, "message": message, "finish_reason": self.finish_reason}
        body = self.body("chat.completion", choices=[choice], usage=self.usage)
        return JSONResponse(body, headers=self.headers())


class SseWriter:
    """Sends an answer as server-sent events. The status waits for the first write, so an early failure is a plain error."""

    def __init__(self, send: Send, answer: ChatResponse) -> None:
        self._send, self._answer, self._writing = send, answer, asyncio.Lock()
        self.is_open = False

    async def text(self, text: str) -> None:
        await self.write(self._delta({"content": text}))

    async def finish(self) -> None:
        answer = self._answer
        usage = self._chunk(choices=[], usage=answer.usage) if answer.usage else ""
        end = f"{self._delta({}, answer.finish_reason)}{usage}data: [DONE]\n\n"
        await self.write(f"data: {json.dumps(answer.error.body())}\n\n" if answer.error else end, more=False)

    def _delta(self, delta: dict[str, str], reason: str | None = None) -> str:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": reason}])

    def _chunk(self, **fields: Any) -> str:
        return f"data: {json.dumps(self._answer.body('chat.completion.chunk', **fields))}\n\n"

    async def write(self, text: str, *, more: bool = True) -> None:
        async with self._writing:
            if not self.is_open:
                self.is_open, text = True, self._delta({"role": "assistant", "content": ""}) + text
                headers = Headers(self._answer.headers() | _EVENTS).raw
                await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            await self._send({"type": "http.response.body", "body": text.encode(), "more_body": more})
