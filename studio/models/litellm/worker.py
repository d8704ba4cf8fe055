"""The gateway's child process: the only code that imports litellm."""

import asyncio
import gc
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache, partial
from typing import Any

from studio.system.subprocess_rpc import RpcMessage, attach_to_parent

_DELTA = ("content", "reasoning_content", "thinking_blocks", "reasoning_items", "tool_calls", "refusal")
_PROBES: RpcMessage = {
    "max_tokens": 100,
    "tools": [{"type": "function", "function": {"name": "probe", "parameters": {"type": "object"}}}],
    "response_format": {
        "type": "json_schema",
        "json_schema": {"name": "probe", "schema": {"type": "object"}},
    },
}


def main() -> None:
    loop = asyncio.new_event_loop()
    tasks: dict[int, asyncio.Task[None]] = {}

    def obey(note: RpcMessage) -> None:
        """A note with a call starts it, and one without ends it."""
        if "call" in note:
            tasks[note["id"]] = loop.create_task(_serve(note["id"], note["call"], send))
        elif task := tasks.pop(note["id"], None):
            task.cancel()

    def receive(note: RpcMessage) -> None:
        loop.call_soon_threadsafe(obey, note)

    send = attach_to_parent(receive)
    gc.disable()  # Nothing that an import makes is garbage.
    _litellm()
    gc.freeze()
    gc.enable()
    send({"id": -1})
    loop.run_forever()


@lru_cache
def _litellm() -> Any:
    import litellm
    import openai.resources.chat  # noqa: F401  Otherwise the first call pays for it, out of its own timeout.

    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    litellm.acompletion  # noqa: B018  Loaded on first use.
    _skip_bookkeeping()
    return litellm


def _skip_bookkeeping() -> None:
    """Over a third of a call's CPU goes on pricing it for success callbacks. We have none, and `_cost` prices it."""
    from litellm.litellm_core_utils.litellm_logging import Logging

    async def nothing(*_: Any, **__: Any) -> None:
        pass

    logging: Any = Logging
    logging.dispatch_success_handlers, logging.response_cost_calculator = nothing, lambda *_, **__: None


async def _serve(id: int, call: RpcMessage, send: Callable[[RpcMessage], None]) -> None:
    try:
        async for note in _complete(call):
            send({"id": id, **note})
    except Exception as error:
        send({"id": id, "failure": _failure(error)})


async def _complete(call: RpcMessage) -> AsyncIterator[RpcMessage]:
    kind, _, model = call["model"].partition("/")
    unsupported = _unsupported(kind, model, call.get("temperature"))
    if dropped := [name for name in unsupported if name in call]:
        yield {"dropped": dropped}
    stream = await _litellm().acompletion(**call, stream=True, drop_params=True, max_retries=0, num_retries=0)
    finish, usage = None, None
    try:
        whole = await _unstreamed(stream)
        async for chunk in whole or stream:
            usage = getattr(chunk, "usage", None) or usage
            for choice in chunk.choices[:1]:
                finish = choice.finish_reason or finish
                if delta := {
                    name: _plain(one) for name in _DELTA if (one := getattr(choice.delta, name, None))
                }:
                    yield {"delta": delta}
    except BaseException:
        await stream.aclose()
        raise
    has_ended = whole or stream.received_finish_reason or stream.intermittent_finish_reason
    yield {
        "end": finish if has_ended else None,
        "usage": usage and {"input_tokens": usage.prompt_tokens, "output_tokens": usage.completion_tokens},
        "cost": usage and _cost(kind, model, usage),
    }


async def _unstreamed(stream: Any) -> AsyncIterator[Any] | None:
    """The answer of an OpenAI-compatible server that ignores `stream`, which litellm would read as empty."""
    response = getattr(stream.completion_stream, "response", None)
    if response is None or "application/json" not in response.headers.get("content-type", ""):
        return None
    try:
        body = json.loads(await response.aread())
        choice = body["choices"][0]
        delta = choice["message"]
    except (ValueError, LookupError, TypeError):  # It may be a mislabelled stream, and can still be read.
        return None

    async def once() -> AsyncIterator[Any]:
        choices = [{"delta": delta, "finish_reason": choice.get("finish_reason") or "stop"}]
        yield _litellm().ModelResponseStream(choices=choices, usage=body.get("usage"))

    return once()


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(child) for child in value]
    return value.model_dump(exclude_none=True) if hasattr(value, "model_dump") else value


@lru_cache(maxsize=1024)
def _unsupported(kind: str, model: str, temperature: float | None) -> list[str]:
    """litellm does not say what it drops, but a parameter that changes nothing in the request was dropped."""
    translate = partial(
        _litellm().utils.get_optional_params, model, custom_llm_provider=kind, drop_params=True
    )
    bare, probes = translate(), {"temperature": temperature, **_PROBES}
    return [name for name, value in probes.items() if translate(**{name: deepcopy(value)}) == bare]


def _cost(kind: str, model: str, usage: Any) -> float | None:
    """litellm prices some unlisted models at zero, so only a listed price counts."""
    prices = _litellm().model_cost
    if "input_cost_per_token" in (prices.get(f"{kind}/{model}") or prices.get(model) or {}):
        with suppress(Exception):
            return float(sum(_litellm().cost_per_token(model, custom_llm_provider=kind, usage_object=usage)))
    return None


def _failure(error: BaseException) -> RpcMessage:
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    headers = getattr(error, "litellm_response_headers", None) or {}
    return {
        "kinds": [type(cause).__name__ for cause in causes],
        "status": getattr(error, "status_code", None),
        "message": str(getattr(error, "original_exception", None) or error)[:20_000],
        "retry_after": headers.get("retry-after"),
    }
