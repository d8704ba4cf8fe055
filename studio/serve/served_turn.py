"""Runs one request's turn, logs it, and sends the client its answer."""

import asyncio
import logging
from contextlib import aclosing

from starlette.types import Receive, Scope, Send

from studio import events as ev
from studio.conversation import Conversation, new_id
from studio.errors import InputError, describe
from studio.library.library import Library
from studio.runtime.supervisor import Supervisor
from studio.serve.api_errors import NO_RETRY, ApiError
from studio.serve.chat_request import ChatRequest
from studio.serve.chat_response import Answer, EventStream
from studio.serve.reply_filter import ReplyFilter, StreamAborted
from studio.serve.settings import Settings
from studio.sessions.session import Session
from studio.text import one_line
from studio.workspace import Workspace

log = logging.getLogger("studio.serve")
KEEP_ALIVE_SECONDS = 15.0


class ServedTurn(Supervisor):
    """An ASGI response that runs a turn. As its supervisor, it approves the tools that `--approve` names."""

    def __init__(
        self, workspace: Workspace, library: Library, settings: Settings, request: ChatRequest
    ) -> None:
        super().__init__()
        self.settings, self.request, self.keys = settings, request, workspace.keys(library)
        self.id = new_id(random_bytes=8)  # Thousands of requests may start in one second.
        self.answer = Answer(request_id=self.id, agent=str(request.options.agent), release=library.version)
        history = [
            old.model_copy(update={"content": self.keys.redact(old.content)}) for old in request.history
        ]
        conversation = (
            Session(workspace.sessions_folder, history=history, new_id=self.id)
            if settings.log_sessions
            else Conversation(history, self.id)
        )
        try:
            self.turn = workspace.turn(
                request.message, request.options, conversation, supervisor=self, library=library
            )
        except InputError as error:
            raise ApiError(400, "invalid_request", one_line(str(error))) from None
        self.reply = ReplyFilter(early=request.stream and settings.stream_early)
        self._tool_started = False

    async def approve(self, request: ev.ApprovalRequested) -> ev.Approval:
        return "once" if request.call.name in self.settings.approve else "refuse"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stream = EventStream(send, self.answer) if self.request.stream else None
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(self._cancel_on_disconnect(receive)),
                group.create_task(_keep_alive(stream)),
            ]
            await self._run(stream)
            for task in tasks:
                task.cancel()
        is_streamed = stream and (stream.is_open or not self.answer.error)
        await (stream.finish() if stream and is_streamed else self.answer.response()(scope, receive, send))

    async def _run(self, stream: EventStream | None) -> None:
        try:
            async with aclosing(aiter(self.turn)) as events:
                async for event in events:
                    self._log(event)
                    if (text := self.reply.take(event)) and stream:
                        await stream.text(text)
        except StreamAborted:
            self._fail_by_trace()
        except Exception as error:
            log.error("%s %s", self.id, one_line(self.keys.redact(describe(error)), 1000))
            self._fail(500, "internal_error", "The server could not run the turn.")
        else:
            self._complete()

    async def _cancel_on_disconnect(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self.turn.cancel()

    def _log(self, event: ev.Event) -> None:
        if isinstance(event, ev.ToolStarted):
            self._tool_started = True
        elif isinstance(event, ev.Notice):
            log.warning("%s %s", self.id, one_line(event.text, 1000))
        elif isinstance(event, ev.ToolFinished) and event.status != "ok":
            log.warning("%s %s: %s", self.id, one_line(event.call.name), one_line(event.result))
        elif isinstance(event, ev.AttemptFinished) and event.status == "failed":
            log.warning("%s %s: %s", self.id, one_line(event.model), one_line(event.reason or "failed"))
        elif isinstance(event, ev.TurnFinished):
            skills = "+".join(route.skills if (route := self.turn.trace.route) else ()) or "-"
            line = (
                f"{self.id} {self.answer.agent} {skills} {event.status} {event.at:.2f}s {event.error or ''}"
            )
            log.log(logging.ERROR if event.error else logging.INFO, "%s", one_line(line, 1000))

    def _complete(self) -> None:
        self.answer.text = self.reply.released.getvalue()
        self.answer.finish_reason = "length" if self.reply.truncated else "stop"
        usages = [attempt.usage for attempt in self.turn.trace.attempts if attempt.usage]
        counts = {
            "prompt_tokens": sum(usage.input_tokens for usage in usages),
            "completion_tokens": sum(usage.output_tokens for usage in usages),
        }
        if self.request.wants_usage:
            self.answer.usage = counts | {"total_tokens": sum(counts.values())}

    def _fail_by_trace(self) -> None:
        trace = self.turn.trace
        if trace.route and not trace.route.skills and not trace.steps:
            return self._fail(422, "no_match", "This agent has no skill for that message.")
        return self._fail(502, "turn_failed", "The agent could not answer.")

    def _fail(self, status: int, code: str, message: str) -> None:
        warning, headers = (" A tool has run, so do not retry.", NO_RETRY) if self._tool_started else ("", {})
        self.answer.error = ApiError(status, code, f"{message}{warning} Request {self.id}.", headers)


async def _keep_alive(stream: EventStream | None) -> None:
    """Proxies close a connection that stays silent through a long chain."""
    while stream:
        await asyncio.sleep(KEEP_ALIVE_SECONDS)
        await stream.write(": keep-alive\n\n")
