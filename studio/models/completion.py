"""One attempt at one endpoint: fit the request to it, stream its answer, and adjust to what it rejects."""

import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing

from studio.errors import ModelError
from studio.messages import Message, Usage
from studio.models.context_window import room_in, tokens_in, trim
from studio.models.litellm.client import litellm_client
from studio.models.openai_format import OpenAIFormat, calls_as_text
from studio.models.protocol import Adjusted, Answer, Chunk, ModelRequest
from studio.models.provider_errors import ProviderError
from studio.models.providers import Endpoint
from studio.models.stream_accumulator import StreamAccumulator
from studio.system.subprocess_rpc import RpcMessage

_OPTIONAL = ("temperature", "response_format", "stream_options")
"""An answer is still worth having without these. A step checks its output against the schema itself."""


class CompletionCall:
    def __init__(
        self,
        endpoint: Endpoint,
        request: ModelRequest,
        timeout: float,
        redact: Callable[[str], str],
        began: float | None = None,
    ) -> None:
        """`began` is when the attempt did, if this is not its first completion."""
        self.endpoint, self.request, self.timeout, self.redact = endpoint, request, timeout, redact
        self.began = began
        self.dropped: dict[str, None] = {}
        self.messages: Sequence[Message] = request.messages
        if endpoint.context:
            self.messages = trim(request.messages, room_in(endpoint.context, request))

    async def stream(self) -> AsyncGenerator[Chunk, None]:
        litellm = litellm_client()
        await litellm.ready()
        deadline = (self.began or time.monotonic()) + self.timeout
        try:
            while True:
                spelling = OpenAIFormat(self.endpoint.provider, self.request.tools)
                assembly = StreamAccumulator(spelling.offered())
                call, has_begun = self._call(spelling), False
                yield self._adjusted()
                async with aclosing(litellm.stream(call, deadline - time.monotonic())) as notes:
                    async for note in notes:
                        if "delta" in note:
                            has_begun = True
                            for delta in assembly.add(note["delta"]):
                                yield delta
                        elif "dropped" in note:
                            yield self._drop(note["dropped"])
                        elif "end" in note:
                            for delta in assembly.finish():
                                yield delta
                            yield self._answer(note, assembly, spelling)
                            return
                failure = ProviderError(note["failure"], self.redact)
                if has_begun or not self._adjust_to(failure, call):
                    raise failure.error(self.endpoint, in_call=bool(assembly.tool_calls.calls))
        except TimeoutError:
            raise ModelError(f"no complete answer within model_timeout ({self.timeout:g} s)") from None

    def _call(self, spelling: OpenAIFormat) -> RpcMessage:
        endpoint, request = self.endpoint, self.request
        takes_calls = request.tools or endpoint.type == "openai"  # Others refuse calls to tools not on offer.
        call = {
            "model": f"{endpoint.type}/{endpoint.model}",
            "api_base": endpoint.api_base,
            "api_key": endpoint.key or ("none" if endpoint.api_base else None),
            "tools": spelling.tools() or None,
            "messages": spelling.messages(self.messages if takes_calls else calls_as_text(self.messages)),
            "temperature": request.temperature,
            "max_tokens": request.max_tokens,
            "response_format": self._response_format(),
            "stream_options": {"include_usage": True},
            "timeout": self.timeout + 5,  # Ours ends the attempt first.
        }
        return {name: value for name, value in call.items() if value is not None and name not in self.dropped}

    def _response_format(self) -> RpcMessage | None:
        """Hosted providers take only a schema of an object, and most stop calling tools when given one."""
        schema = self.request.output
        if (
            not schema
            or self.request.tools
            or not (schema.get("type") == "object" or self.endpoint.any_schema)
        ):
            return None
        return {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}

    def _adjusted(self) -> Adjusted:
        return Adjusted(tuple(self.dropped), len(self.request.messages) - len(self.messages))

    def _drop(self, names: list[str]) -> Adjusted:
        if "tools" in names:
            raise ModelError("this model cannot call tools, and the step has some; choose another model")
        self.dropped |= dict.fromkeys(names)
        return self._adjusted()

    def _adjust_to(self, failure: ProviderError, call: RpcMessage) -> bool:
        """Change the request so that it may be accepted, if the refusal shows how."""
        if failure.is_too_long:
            before, self.messages = self.messages, trim(self.messages, tokens_in(self.messages) // 2)
            return len(self.messages) < len(before)
        blamed = [name for name in _OPTIONAL if name in call and failure.blames(name)]
        self.dropped |= dict.fromkeys(blamed)
        return bool(blamed)

    def _answer(self, note: RpcMessage, assembly: StreamAccumulator, spelling: OpenAIFormat) -> Answer:
        if note["end"] is None:
            raise ModelError("the stream ended with no answer; check the provider's type and api_base")
        if note["end"] == "content_filter":
            raise ModelError("the provider's content filter stopped the answer")
        used_ids = {call.id for message in self.request.messages for call in message.tool_calls}
        message = assembly.message(self.endpoint.provider, spelling.real_name, used_ids)
        usage = Usage(**note["usage"]) if note["usage"] else None
        return Answer(message, usage, note["cost"], truncated=note["end"] == "length")
