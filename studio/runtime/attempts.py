"""Getting one answer from a fallback chain, attempt by attempt."""

import asyncio
from contextlib import aclosing
from functools import partial

from studio import events as ev
from studio.errors import ModelError, StudioError, describe
from studio.messages import Message
from studio.models.protocol import Adjusted, Answer, Delta, ModelRequest, Preparing, Target
from studio.runtime.turn_context import TurnContext

MAX_ANSWER_CHARS = 2_000_000
_LONGEST_BACK_OFF = 30.0


class ModelCaller:
    """Serves one step. A model that was skipped or failed is not tried again in the step's later rounds."""

    def __init__(self, ctx: TurnContext) -> None:
        self.ctx = ctx
        self._passed: dict[str, str] = {}

    async def ask(self, request: ModelRequest) -> Message:
        targets = [target for target in self.ctx.models.targets(request) if target.name not in self._passed]
        last = next((target for target in reversed(targets) if not target.skip), None)
        for target in targets:
            if target.skip:
                self._passed[target.name] = target.skip
                self.ctx.emit(_finished(request, target, status="skipped", reason=target.skip))
                continue
            try:
                return await self._with_retries(
                    request, target, self.ctx.limits.retries if target is last else 0
                )
            except ModelError as error:
                self._passed[target.name] = str(error)
        reasons = "".join(f"\n{name}: {reason}" for name, reason in self._passed.items())
        raise ModelError(
            f"no model answered. `studio doctor` says how to get one; dry-run needs none.{reasons}"
        )

    async def _with_retries(self, request: ModelRequest, target: Target, retries: int) -> Message:
        for retry in range(retries):
            try:
                return await self._attempt(request, target)
            except ModelError as error:
                if not error.retryable:
                    raise
                wait = 0.5 * 2**retry if error.retry_after is None else error.retry_after
                await asyncio.sleep(min(wait, _LONGEST_BACK_OFF))
        return await self._attempt(request, target)

    async def _attempt(self, request: ModelRequest, target: Target) -> Message:
        async with self.ctx.in_flight:
            limit = self.ctx.limits.turn_cost
            if limit is not None and (spent := self.ctx.trace.known_cost) > 0 and spent >= limit:
                raise StudioError(f"the turn has cost ${spent:.4f}, which reaches turn_cost (${limit:g})")
            return await _Attempt(self.ctx, request, target).run()


class _Attempt:
    def __init__(self, ctx: TurnContext, request: ModelRequest, target: Target) -> None:
        self.ctx, self.request, self.target = ctx, request, target
        self.adjusted = Adjusted()
        self.answer: Answer | None = None
        self.streamed: list[str] = []

    async def run(self) -> Message:
        request = self.request
        self.ctx.emit(
            ev.AttemptStarted(
                step=request.step,
                round=request.round,
                model=self.target.name,
                temperature=request.temperature,
                max_tokens=request.max_tokens,
            )
        )
        try:
            message = await self._read()
        except asyncio.CancelledError:
            self._finish("cancelled")
            raise
        except Exception as error:
            self._finish("failed", reason=describe(error))
            raise
        self._finish(
            "ok", message, "cut off at max_tokens" if self.answer and self.answer.truncated else None
        )
        return message

    async def _read(self) -> Message:
        ctx, step, size = self.ctx, self.request.step, 0
        held: dict[bool, str] = {}  # A key may be split between pieces.
        async with aclosing(
            ctx.models.stream(self.request, self.target, ctx.supervisor.allow_download)
        ) as chunks:
            async for chunk in chunks:
                match chunk:
                    case Delta(text, thinking):
                        if (size := size + len(text)) > MAX_ANSWER_CHARS:
                            raise ModelError(
                                f"the answer passed {MAX_ANSWER_CHARS:,} characters; set max_tokens"
                            )
                        self.streamed += () if thinking else (text,)
                        shown, held[thinking] = ctx.keys.redact_so_far(held.pop(thinking, "") + text)
                        self._show(shown, thinking)
                    case Preparing(activity, done, total):
                        ctx.emit(ev.ModelPreparing(step=step, activity=activity, done=done, total=total))
                    case Adjusted():
                        self.adjusted = chunk
                    case Answer():
                        self.answer = chunk
        for thinking, text in held.items():
            self._show(text, thinking)
        return _usable(self.answer)

    def _show(self, text: str, thinking: bool) -> None:
        if text:
            self.ctx.emit(ev.TextDelta(step=self.request.step, text=text, thinking=thinking))

    def _finish(self, status: ev.Status, message: Message | None = None, reason: str | None = None) -> None:
        finished = partial(
            _finished, self.request, self.target, status=status, reason=reason, message=message
        )
        answer = self.answer
        self.ctx.emit(
            finished(
                discarded="" if message else "".join(self.streamed),
                dropped=self.adjusted.dropped,
                trimmed=self.adjusted.trimmed,
                usage=answer and answer.usage,
                cost=answer and answer.cost,
                recorded=bool(answer and answer.recorded),
            )
        )


def _usable(answer: Answer | None) -> Message:
    if answer is None:
        raise ModelError("the stream ended with no answer")
    if answer.truncated and answer.message.tool_calls:
        raise ModelError(
            "the answer reached its token limit inside a tool call, so nothing ran; raise max_tokens"
        )
    if answer.truncated and not answer.message.content.strip():
        raise ModelError("the answer reached its token limit before any text; raise max_tokens")
    return answer.message


def _finished(request: ModelRequest, target: Target, **fields: object) -> ev.AttemptFinished:
    return ev.AttemptFinished.model_validate(
        {"step": request.step, "round": request.round, "model": target.name, **fields}
    )
