"""One request's turn, from its start to its last byte."""

import asyncio
import logging
from contextlib import aclosing

from starlette.types import Receive, Send

from studio import events as ev
from studio.conversation import Conversation, new_id
from studio.errors import InputError, describe
from studio.library.library import Library
from studio.runtime.supervisor import Supervisor
from studio.serve.api_errors import ApiError
from studio.serve.chat_request import ChatRequest
from studio.serve.chat_response import JsonReply, StreamedReply
from studio.serve.reply_filter import ReplyFilter, StreamAborted
from studio.serve.settings import Settings
from studio.sessions.session import Session
from studio.text import one_line
from studio.workspace import Workspace

log = logging.getLogger("studio.serve")
KEEP_ALIVE_SECONDS = 15.0


class _Policy(Supervisor):
    def __init__(self, approved: tuple[str, ...]) -> None:
        super().__init__()
        self.approved = approved

    async def approve(self, request: ev.ApprovalRequested) -> ev.Approval:
        return "once" if request.call.name in self.approved else "refuse"


class ServedTurn:
    def __init__(
        self, workspace: Workspace, library: Library, settings: Settings, asked: ChatRequest
    ) -> None:
        self.library, self.asked, self.keys = library, asked, workspace.keys(library)
        # Longer than a session's usual id, because thousands may start in one second.
        self.id = new_id(random_bytes=8)
        history = [
            message.model_copy(update={"content": self.keys.redact(message.content)})
            for message in asked.history
        ]
        conversation = (
            Session(workspace.root / "sessions", history=history, new_id=self.id)
            if settings.log_sessions
            else Conversation(history, self.id)
        )
        try:
            self.turn = workspace.turn(
                asked.message,
                asked.options,
                conversation,
                supervisor=_Policy(settings.approve),
                library=library,
            )
        except InputError as error:
            raise ApiError(400, "invalid_request", one_line(str(error))) from None
        self.reply = ReplyFilter(library, early=asked.stream and settings.stream_early)
        self._has_run_a_tool = self._has_left = False

    async def respond(self, receive: Receive, send: Send) -> None:
        wire = (StreamedReply if self.asked.stream else JsonReply)(
            send, self.id, str(self.asked.options.agent), self.library.version
        )
        refusal = await self._run(receive, wire)
        if self._has_left:
            return
        if refusal:
            await wire.fail(refusal)
        else:
            usage = self._usage() if self.asked.usage or not self.asked.stream else None
            await wire.finish("length" if self.reply.truncated else "stop", usage)

    async def _run(self, receive: Receive, wire: JsonReply) -> ApiError | None:
        beside = [
            asyncio.create_task(self._cancel_on_leaving(receive)),
            asyncio.create_task(_keep_alive(wire)),
        ]
        try:
            async with aclosing(self.turn.__aiter__()) as events:
                async for event in events:
                    self._note(event)
                    if text := self.reply.take(event):
                        await wire.text(text)
        except StreamAborted:
            self._log_outcome()
            return self._failure()
        except Exception as error:
            log.error("%s %s", self.id, one_line(self.keys.redact(describe(error)), 1000))
            return self._refusal(500, "internal_error", "The server could not run the turn.")
        finally:
            for task in beside:
                task.cancel()
        self._log_outcome()
        return None

    async def _cancel_on_leaving(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._has_left = True
        self.turn.cancel()

    def _note(self, event: ev.Event) -> None:
        if isinstance(event, ev.ToolStarted):
            self._has_run_a_tool = True
        elif isinstance(event, ev.Notice):
            log.warning("%s %s", self.id, one_line(event.text, 1000))
        elif isinstance(event, ev.ToolFinished) and event.status != "ok":
            log.warning("%s %s: %s", self.id, one_line(event.call.name), one_line(event.result))
        elif isinstance(event, ev.AttemptFinished) and event.status == "failed":
            log.warning("%s %s: %s", self.id, one_line(event.model), one_line(event.reason or "failed"))

    def _failure(self) -> ApiError:
        trace = self.turn.trace
        if trace.route and not trace.route.skills and not trace.steps:
            return self._refusal(422, "no_match", "This agent has no skill for that message.")
        return self._refusal(502, "turn_failed", "The agent could not answer.")

    def _refusal(self, status: int, code: str, message: str) -> ApiError:
        headers = {"x-should-retry": "false"} if self._has_run_a_tool else {}
        warning = " A tool has run, so do not retry." if self._has_run_a_tool else ""
        return ApiError(status, code, f"{message}{warning} Request {self.id}.", headers)

    def _usage(self) -> dict[str, int]:
        counted = [attempt.usage for attempt in self.turn.trace.attempts if attempt.usage]
        read, written = (
            sum(message.input_tokens for message in counted),
            sum(item.output_tokens for item in counted),
        )
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

    def _log_outcome(self) -> None:
        trace = self.turn.trace
        if finished := trace.finished:
            route = "+".join(trace.route.skills) if trace.route and trace.route.skills else "-"
            line = f"{self.id} {trace.started.agent} {route} {finished.status} {finished.at:.2f}s {finished.error or ''}"
            log.log(logging.ERROR if finished.error else logging.INFO, "%s", one_line(line, 1000))


async def _keep_alive(wire: JsonReply) -> None:
    """Proxies close a connection that stays silent through a long chain."""
    while True:
        await asyncio.sleep(KEEP_ALIVE_SECONDS)
        await wire.keep_alive()
