"""The child process of `LitellmClient`, and the only code that imports litellm."""

import asyncio
import gc
import re
from collections.abc import AsyncIterator, Callable
from copy import deepcopy
from functools import lru_cache, partial
from typing import Any

from studio.system.subprocess_rpc import RpcMessage, attach_to_parent

_DELTA = ("content", "reasoning_content", "thinking_blocks", "reasoning_items", "tool_calls", "refusal")
_UNREACHABLE = {"ConnectError", "ClientConnectorError", "ClientConnectorDNSError", "ConnectionRefusedError"}
_DROPPED = re.compile(r"Connection error|disconnected|Stream ended|payload is not completed", re.IGNORECASE)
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

    def handle(message: RpcMessage) -> None:
        """A message with a call starts it, and one without ends it."""
        if "call" in message:
            tasks[message["id"]] = loop.create_task(_serve(message["id"], message["call"], send))
        elif task := tasks.pop(message["id"], None):
            task.cancel()

    def receive(message: RpcMessage) -> None:
        loop.call_soon_threadsafe(handle, message)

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
    litellm.disable_streaming_logging = True
    return litellm


async def _serve(id: int, call: RpcMessage, send: Callable[[RpcMessage], None]) -> None:
    """Chunks that are ready together go in one message. The last message has `end`: null, or the failure."""
    batch: list[RpcMessage] = []

    def flush(**more: Any) -> None:
        if batch or more:
            send({"id": id, "chunks": batch, **more})
            batch.clear()

    try:
        async for chunk in _complete(call):
            if not batch:
                asyncio.get_running_loop().call_soon(flush)
            batch.append(chunk)
    except Exception as error:
        flush(end=_failure(error))
    else:
        flush(end=None)


async def _complete(call: RpcMessage) -> AsyncIterator[RpcMessage]:
    kind, _, model = call["model"].partition("/")
    unsupported = _unsupported(kind, model, call.get("temperature"), call.get("reasoning_effort"))
    if dropped := [name for name in unsupported if name in call]:
        yield {"dropped": dropped}
    stream = await _litellm().acompletion(**call, stream=True, drop_params=True, max_retries=0, num_retries=0)
    finish, usage = None, None
    try:
        async for chunk in stream:
            usage = getattr(chunk, "usage", None) or usage
            for choice in chunk.choices[:1]:
                finish = choice.finish_reason or finish
                fields = vars(choice.delta) | (choice.delta.model_extra or {})
                if delta := {name: _plain(value) for name in _DELTA if (value := fields.get(name))}:
                    yield {"choices": [{"delta": delta}]}
    except BaseException:
        await stream.aclose()
        raise
    if stream.received_finish_reason or stream.intermittent_finish_reason:  # Otherwise litellm made one up.
        yield {"choices": [{"finish_reason": finish}], "usage": _plain(usage)}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(child) for child in value]
    return value.model_dump(exclude_none=True) if hasattr(value, "model_dump") else value


@lru_cache(maxsize=1024)
def _unsupported(kind: str, model: str, temperature: float | None, effort: str | None) -> list[str]:
    """litellm does not say what it drops, but a parameter that changes nothing in the request was dropped."""
    translate = partial(
        _litellm().utils.get_optional_params, model, custom_llm_provider=kind, drop_params=True
    )
    bare, probes = translate(), {"temperature": temperature, "reasoning_effort": effort, **_PROBES}
    return [name for name, value in probes.items() if translate(**{name: deepcopy(value)}) == bare]


def _failure(error: BaseException) -> RpcMessage:
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    kinds = {type(cause).__name__ for cause in causes}
    body, status = str(getattr(error, "original_exception", None) or error), getattr(error, "status_code", 0)
    status = status if isinstance(status, int) else 0
    signs = {
        "certificate": "CERTIFICATE_VERIFY_FAILED" in body,
        "proxy": any("Proxy" in kind for kind in kinds),
        "unreachable": kinds & _UNREACHABLE or "Cannot connect to host" in body,
        "too_long": "ContextWindowExceededError" in kinds,
        "dropped": status >= 500 and _DROPPED.search(body),
        "broke_off": "MidStreamFallbackError" in kinds and status >= 500,
    }
    headers = getattr(error, "litellm_response_headers", None) or {}
    cause_name = next((name for name, sign in signs.items() if sign), "status")
    return {
        "cause": cause_name,
        "body": body[:20_000],
        "status": 0 if cause_name in ("certificate", "proxy") else status,
        "headers": {name: headers[name] for name in ("retry-after", "retry-after-ms") if name in headers},
    }
