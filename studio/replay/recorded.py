"""A recording behind the model seam and the tool seam. Nothing here calls a model or runs workspace code."""

import json
from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence
from typing import Any

from studio.errors import ModelError, ToolError
from studio.events import Approval, ApprovalRequested
from studio.library.config import Config
from studio.messages import ToolCall, ToolSpec
from studio.models.protocol import ROUTER_STEP, Answer, Chunk, Consent, Delta, ModelRequest, Target
from studio.replay.recording import RecordedAnswer, RecordedCall, Recording
from studio.runtime.executor import RecordedResult
from studio.runtime.supervisor import Supervisor
from studio.tools.protocol import ToolContext


class RecordedModels:
    def __init__(self, recording: Recording) -> None:
        self._answers = {name: step.answers for name, step in recording.steps.items()}
        self._answers[ROUTER_STEP] = recording.router

    def answer(self, request: ModelRequest) -> RecordedAnswer | None:
        answers = self._answers.get(request.step, ())
        return answers[request.round] if request.round < len(answers) else None

    def targets(self, request: ModelRequest) -> Sequence[Target]:
        answer = self.answer(request)
        return [Target(answer.model if answer else "recording")]

    async def stream(
        self, request: ModelRequest, target: Target, consent: Consent
    ) -> AsyncGenerator[Chunk, None]:
        if (answer := self.answer(request)) is None:
            raise ModelError("it holds no answer to this request")
        if answer.text:
            yield Delta(answer.text)
        yield Answer(answer.message, answer.usage, answer.cost, recorded=True)


class RecordedTools:
    def __init__(self, recording: Recording, config: Config) -> None:
        self._specs, self._config = recording.tools, config
        self._context = {entry.key: entry for entry in recording.context}
        self._calls: dict[tuple[str, str], dict[str, list[RecordedCall]]] = defaultdict(dict)
        for name, step in recording.steps.items():
            for call in step.calls:
                self._calls[_identity(call)].setdefault(name, []).append(call)

    def holds(self, call: ToolCall) -> bool:
        return _identity(call) in self._calls

    async def describe(self, name: str) -> ToolSpec:
        """As recorded, under what studio.toml says today. A docstring cannot be read without running code."""
        if name not in self._specs:
            raise ToolError("it is not in the recording")
        declared = self._config.tools.get(name)
        today = declared.model_dump(include={"description", "parameters"}) if declared else {}
        return self._specs[name].model_copy(update={key: value for key, value in today.items() if value})

    async def call(self, name: str, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        """Equal calls get their results in order, this step's own if it has any, and then the last again."""
        by_step = self._calls.get((name, json.dumps(arguments, sort_keys=True)))
        if not by_step:
            raise ToolError("the recording holds no result for this call")
        calls = by_step.get(ctx.step) or next(iter(by_step.values()))[-1:]
        call = calls.pop(0) if len(calls) > 1 else calls[0]
        return RecordedResult(call.status, call.result)

    def provides(self, key: str) -> bool:
        return key in self._context

    def found(self, key: str) -> bool:
        return key in self._context and not self._context[key].error

    async def provide(self, key: str, ctx: ToolContext) -> Any:
        if error := self._context[key].error:
            raise ToolError(error)
        return self._context[key].value


class RecordedApprovals(Supervisor):
    """Approves the calls that ran when they were recorded, since none will run now."""

    def __init__(self, tools: RecordedTools) -> None:
        super().__init__(download=False)
        self._tools = tools

    async def approve(self, request: ApprovalRequested) -> Approval:
        return "once" if self._tools.holds(request.call) else "refuse"


def _identity(call: ToolCall | RecordedCall) -> tuple[str, str]:
    """The same for two calls that differ only in spacing or the order of keys."""
    try:
        return call.name, json.dumps(json.loads(call.arguments.strip() or "{}"), sort_keys=True)
    except (ValueError, RecursionError):
        return call.name, call.arguments
