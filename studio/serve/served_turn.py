"""Runs one request's turn, logs it, and sends the client its answer."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass

from starlette.types import Receive, Scope, Send

from studio import Conversation, Hooks, Supervisor, Turn, Workspace, events as ev
from studio.errors import InputError, ModelError, StoreError, describe
from studio.library.library import Library
from studio.messages import Usage
from studio.serve.api_errors import NO_RETRY, ApiError
from studio.serve.chat_request import ChatRequest
from studio.serve.chat_response import ChatResponse, SseWriter
from studio.serve.conversations import Conversations, ending_of
from studio.serve.preflight import stores_messages
from studio.serve.reply_filter import ReplyFilter, StreamAborted, gave_reply
from studio.serve.retries import RetryGuard
from studio.serve.settings import Settings
from studio.sessions.sql.matching import Ending
from studio.sessions.sql.writer import ConversationBusyError
from studio.text import one_line

log = logging.getLogger("studio.serve")
KEEP_ALIVE_SECONDS = 15.0


class _Policy(Supervisor, Hooks):
    """The server's part in a turn: which tools may run, and which failed attempts are tried again."""

    def __init__(self, approved: tuple[str, ...], guard: RetryGuard) -> None:
        super().__init__()
        self.approved, self.guard = approved, guard
        self.failure: Exception | None = None

    async def approve(self, request: ev.ApprovalRequested) -> ev.Approval:
        return "once" if request.call.name in self.approved and not request.command else "refuse"

    def may_retry(self, error: ModelError) -> bool:
        """Until a tool has run the client can retry, and its retries would multiply ours."""
        return self.guard.tool_started or not (error.rate_limited or self.guard.is_retry)

    async def tool_starting(self, invocation: object) -> None:
        try:
            await self.guard.before_tool()
        except (ApiError, StoreError) as error:
            self.failure = error
            raise


@dataclass
class ServedTurn:
    """An ASGI response that runs a turn."""

    workspace: Workspace
    library: Library
    settings: Settings
    conversations: Conversations
    request: ChatRequest
    guard: RetryGuard

    def __post_init__(self) -> None:
        self.id, self.secrets = self.guard.request_id, self.workspace.secrets(self.library)
        self.answer = ChatResponse(
            request_id=self.id, agent=str(self.request.options.agent), release=self.library.version
        )
        agent = self.library.config.agents[self.answer.agent]
        # Whether such an answer loads no skill, and so is refused, is known only once it is written.
        may_be_refused = agent.mode == "discover" and agent.no_match == "fail"
        self.reply = ReplyFilter(self.request.stream and self.settings.stream_early and not may_be_refused)
        self.policy = _Policy(self.settings.approve, self.guard)
        self._turn: Turn | None = None
        self._client_left = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stream = SseWriter(send, self.answer) if self.request.stream else None
        async with asyncio.TaskGroup() as group:
            watching = group.create_task(self._cancel_on_disconnect(receive))
            keeping_alive = group.create_task(_keep_alive(stream))
            with self._errors_as_answer():
                await self._answer_once(stream)
            watching.cancel()
            keeping_alive.cancel()
        if stream and (stream.is_open or not self.answer.error):
            await stream.finish()
        else:
            await self.answer.response()(scope, receive, send)

    async def _answer_once(self, stream: SseWriter | None) -> None:
        async with self.guard.admit() as first:
            if first:
                vars(self.answer).update(first)
                if stream and first.text:
                    await stream.text(first.text)
                return
            with self._errors_as_answer():
                async with self._conversation() as conversation:
                    await self._run(conversation, stream)
            try:
                await self.guard.save(self.answer)
            except StoreError as error:  # The turn is done, so its client should still hear how it went.
                self._log(logging.ERROR, str(error))

    @asynccontextmanager
    async def _conversation(self) -> AsyncIterator[Conversation]:
        request, redact = self.request, self.secrets.redact
        history = [old.model_copy(update={"content": redact(old.content)}) for old in request.history]
        if request.options.skip_routing or not stores_messages(self.library, self.settings):
            yield Conversation(history, self.id)
            return
        async with self.conversations.open(request, history) as (conversation, has_whole_history):
            writer, self.answer.studio["conversation"] = conversation.store, conversation.id
            writer.request_id, writer.ending = self.id, self._ending if has_whole_history else None
            try:
                yield conversation
            finally:
                writer.ending = None  # The cache would keep this whole request alive.
                if writer.failure:
                    raise writer.failure

    def _ending(self) -> Ending:
        assert self._turn
        finished, steps = self._turn.trace.finished, self._turn.trace.steps.values()
        if finished and gave_reply(finished, [step.node for step in steps if step.node]):
            return ending_of(self.request, finished.reply, failed=False)
        sent = self.reply.released.getvalue() if self.request.stream else ""
        return ending_of(self.request, sent, failed=True)

    async def _run(self, conversation: Conversation, stream: SseWriter | None) -> None:
        request = self.request
        if request.options.skip_routing and self.library.config.agents[self.answer.agent].no_match == "fail":
            raise _no_match()  # Or anyone could talk to its model by imitating a background request.
        turn = self._turn = self.workspace.turn(
            request.message, request.options, conversation, supervisor=self.policy, library=self.library
        )
        turn.watch(self.policy)
        turn.observe(self._log_event)
        if self._client_left:
            turn.cancel()
        try:
            async with aclosing(aiter(turn)) as events:
                async for event in events:
                    if (text := self.reply.take(event)) and stream:
                        await stream.text(text)
        except StreamAborted:
            raise self.policy.failure or _failure_of(turn) from None
        self.answer.text = self.reply.released.getvalue()
        self.answer.finish_reason = "length" if self.reply.truncated else "stop"
        self.answer.usage = _usage_of(turn) if request.wants_usage else None
        self.answer.studio |= _revealed(turn, conversation, self.settings.reveal)

    async def _cancel_on_disconnect(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._client_left = not self.guard.outlives_client
        if self._client_left and self._turn:
            self._turn.cancel()

    @contextmanager
    def _errors_as_answer(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            self._fail(error)
        except ConversationBusyError:
            self._fail(ApiError(409, "conversation_busy", "This conversation is in the middle of a turn."))
        except InputError as error:
            self._fail(ApiError(400, "invalid_request", f"{one_line(str(error))}."))
        except Exception as error:
            self._log(logging.ERROR, self.secrets.redact(describe(error)))
            self._fail(
                ApiError(503, "store_unavailable", "The server cannot use its store.", {"retry-after": "1"})
                if isinstance(error, StoreError)
                else ApiError(500, "internal_error", "The server could not run the turn.")
            )

    def _fail(self, error: ApiError) -> None:
        if self.guard.tool_started:
            error.message += " A tool has run, so do not retry."
            error.headers = error.headers | NO_RETRY
        error.message += f" Request {self.id}."
        self.answer.error = error

    def _log_event(self, turn: Turn, event: ev.Event) -> None:
        match event:
            case ev.Notice():
                self._log(logging.WARNING, event.text)
            case ev.ToolFinished(call=call) if event.status != "ok":
                self._log(logging.WARNING, f"{one_line(call.name)}: {one_line(event.detail or event.result)}")
            case ev.AttemptFinished(status="failed"):
                self._log(logging.WARNING, f"{one_line(event.model)}: {one_line(event.reason or 'failed')}")
            case ev.TurnFinished():
                skills = "+".join(route.skills if (route := turn.trace.route) else ()) or "-"
                line = f"{self.answer.agent} {skills} {event.status} {event.at:.2f}s {event.error or ''}"
                self._log(logging.ERROR if event.error else logging.INFO, line)

    def _log(self, level: int, text: str) -> None:
        log.log(level, "%s %s", self.id, one_line(text, 1000))


def _no_match() -> ApiError:
    return ApiError(422, "no_match", "This agent has no skill for that message.")


def _failure_of(turn: Turn) -> ApiError:
    trace = turn.trace
    # In discover mode the model has answered before it is known that it loads no skill.
    last = [step.attempts[-1] for step in trace.steps.values() if step.attempts and not step.calls]
    is_unasked = not trace.steps or (bool(last) and last[0].status == "ok")
    if trace.route and not trace.route.skills and is_unasked:
        return _no_match()
    failed = (step for step in trace.steps.values() if step.status == "failed" and step.attempts)
    attempts = [
        attempt.finished for step in failed if step.attempts[-1].status != "ok" for attempt in step.attempts
    ]
    if waits := [attempt.retry_after or 1 for attempt in attempts if attempt and attempt.rate_limited]:
        wait = {"retry-after": str(math.ceil(min(*waits, 86_400)))}
        return ApiError(429, "rate_limit_exceeded", "The model's provider is limiting requests.", wait)
    return ApiError(502, "turn_failed", "The agent could not answer.")


def _usage_of(turn: Turn) -> dict[str, int]:
    usage = Usage.total(attempt.usage for attempt in turn.trace.attempts)
    read, written = usage.input_tokens, usage.output_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _revealed(turn: Turn, conversation: Conversation, reveal: tuple[str, ...]) -> dict[str, object]:
    """What `--reveal` adds to the answer, as it stands at the end of the turn."""
    values = {entry.key: entry.value for entry in turn.trace.context if entry.source != "conversation"}
    values |= {key: entry.value for key, entry in conversation.state.values.items()}
    values |= turn.trace.started.options.context
    context = {key: values.get(key) for name in reveal if (key := name.partition(".")[2])}
    skills = {"skills": list(conversation.previous_route or ())} if "skills" in reveal else {}
    return {**skills, **({"context": context} if context else {})}


async def _keep_alive(stream: SseWriter | None) -> None:
    """Proxies close a connection that stays silent through a long chain."""
    while stream:
        await asyncio.sleep(KEEP_ALIVE_SECONDS)
        await stream.write(": keep-alive\n\n")
