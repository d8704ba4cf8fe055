"""litellm, reached in a process of its own.

Its import takes seconds and would hold the interpreter's lock in a thread. It also reads keys from the
environment, prints, and ties its connections to one event loop. A child keeps all that from the screen
and from a host program. One child serves every workspace and event loop of this process.
"""

import asyncio
import os
import re
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import count

from studio.errors import ModelError
from studio.system.daemon_threads import promise
from studio.system.subprocess_rpc import ChildProcess, RpcMessage

_WITHHELD = re.compile(
    r"_(API_KEY|API_TOKEN|AUTH_TOKEN|AD_TOKEN|API_BASE|BASE_URL)$|^(OPENAI|ANTHROPIC|LITELLM|HF)_"
)
_LISTS = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
_OFFLINE = {f"LITELLM_LOCAL_{name}": "True" for name in _LISTS} | {
    "LITELLM_MODE": "PRODUCTION",  # In any other mode it loads a .env.
    "HF_HUB_OFFLINE": "1",
}


class LitellmClient:
    def __init__(self) -> None:
        self._ids = count()
        self._listeners: dict[int, Callable[[RpcMessage], object]] = {}
        self._started: Future[None] = promise()
        env = {name: value for name, value in os.environ.items() if not _WITHHELD.search(name)}
        direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1,localhost"]))
        env |= {"no_proxy": direct, "NO_PROXY": direct}  # A proxy cannot reach a model on this machine.
        self.child = ChildProcess("studio.models.litellm.worker", self._receive, env | _OFFLINE)

    async def ready(self) -> None:
        if not self._started.done():
            await asyncio.wrap_future(self._started)

    async def stream(self, call: RpcMessage, timeout: float) -> AsyncGenerator[RpcMessage, None]:
        """The notes of one completion. The last has `end` or `failure`. Closing this hangs up on the provider."""
        loop, id = asyncio.get_running_loop(), next(self._ids)
        notes: asyncio.Queue[RpcMessage] = asyncio.Queue()
        self._listeners[id] = lambda note: loop.call_soon_threadsafe(notes.put_nowait, note)
        timer = loop.call_later(timeout, notes.put_nowait, {"late": True})
        try:
            self.child.send({"id": id, "call": call})
            note: RpcMessage = {} if self.child.alive else {"stopped": True}
            while "end" not in note and "failure" not in note:
                if "stopped" in note:
                    raise ModelError(
                        f"litellm's process stopped: {''.join(self.child.log[-1:])}", retryable=True
                    )
                note = await notes.get()
                if loop.time() >= timer.when() or "late" in note:
                    raise TimeoutError
                yield note
        finally:
            timer.cancel()
            del self._listeners[id]
            self.child.send({"id": id})

    def _receive(self, note: RpcMessage | None) -> None:
        if not self._started.done():
            self._started.set_result(None)
        listeners = list(self._listeners.values()) if note is None else [self._listeners.get(note["id"])]
        for listener in filter(None, listeners):
            with suppress(RuntimeError):  # Its event loop has closed.
                listener(note or {"stopped": True})


_lock = threading.Lock()
_gateway: LitellmClient | None = None


def litellm_client() -> LitellmClient:
    """The running gateway, started if need be. This does not wait for it."""
    global _gateway
    with _lock:
        if _gateway is None or not _gateway.child.alive:
            _gateway = LitellmClient()
        return _gateway
