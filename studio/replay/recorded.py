"""Models and tools that answer from a recording. Nothing here calls a model or runs workspace code."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Container, Sequence
from typing import Any

from studio.errors import ModelError, ToolError
from studio.events import ROUTER_STEP
from studio.library.config import Config
from studio.messages import ToolCall, ToolSpec
from studio.models.protocol import Answer, Chunk, Consent, Delta, ModelRequest, Models, Target
from studio.replay.recording import RecordedAnswer, RecordedCall, Recording
from studio.tools.protocol import ToolContext, Toolset


class RecordedModels(Models):
    """Answers each step's requests with that step's recorded answers, in order."""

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


class RecordedTools(Toolset):
    """Answers a call that the recording holds, with the same name and arguments."""

    def __init__(
        self,
        recording: Recording,
        config: Config,
        *,
        steps: Container[str] | None = None,
        fixtures: bool = False,
        asks: bool = False,
    ) -> None:
        """It can be kept to some `steps`, or to what `fixtures` answered. With `asks`, approval is still needed."""
        self._specs, self._config, self._steps, self.asks = recording.tools, config, steps, asks
        self._verdicts = {check.guard: check for check in recording.guards}
        self._context = {entry.key: entry for entry in recording.context}
        self._calls: dict[tuple[str, str], dict[str, list[RecordedCall]]] = defaultdict(dict)
        self.source = "fixture" if fixtures else "recorded"
        for name, step in recording.steps.items():
            for made in step.calls:
                if made.fixture or not fixtures:
                    self._calls[made.call.identity].setdefault(name, []).append(made)

    async def describe(self, name: str) -> ToolSpec | None:
        """As recorded, under what studio.toml says today. A docstring cannot be read without running code."""
        if name not in self._specs:
            return None
        declared = self._config.tools.get(name)
        today = {"description": declared.description, "parameters": declared.parameters} if declared else {}
        return self._specs[name].changed(**{key: value for key, value in today.items() if value})

    def handles(self, name: str, arguments: dict[str, Any], step: str) -> bool:
        is_held = ToolCall.of(name, arguments).identity in self._calls
        return is_held and (self._steps is None or step in self._steps)

    async def call(self, name: str, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        """Equal calls get their results in order, this step's own if it has any, and then the last again."""
        by_step = self._calls[ToolCall.of(name, arguments).identity]
        calls = by_step.get(ctx.step) or next(iter(by_step.values()))[-1:]
        call = calls.pop(0) if len(calls) > 1 else calls[0]
        if call.status == "error":
            raise ToolError(call.error or call.result, result=call.result)
        return call.result

    def judges(self, guard: str, digest: str) -> bool:
        """A redacted recording has no digests, so its verdict stands for whatever text the turn has."""
        return guard in self._verdicts and self._verdicts[guard].text in (digest, "")

    async def guard(self, name: str, text: str, ctx: ToolContext) -> str | None:
        check = self._verdicts[name]
        return check.reason if check.hit else None

    def provides(self, key: str) -> bool:
        return key in self._context

    async def provide(self, key: str, ctx: ToolContext) -> Any:
        if error := self._context[key].error:
            raise ToolError(error)
        return self._context[key].value
