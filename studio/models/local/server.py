"""The embedded models of this process: each downloaded with consent, and served by a child from first use."""

import asyncio
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import Future
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any

from studio.errors import ModelError, describe
from studio.models.completion import CompletionCall
from studio.models.local.emulated_tools import EmulatedToolCalling
from studio.models.local.files import home_of, look_up, stored
from studio.models.local.long_results import fit_results
from studio.models.model_info import LOCAL_CONTEXT
from studio.models.protocol import Answer, Chunk, Consent, ModelRequest, Preparing
from studio.models.providers import Endpoint
from studio.system.daemon_threads import in_background, in_daemon_thread, promise
from studio.system.downloads import DownloadError
from studio.system.subprocess_rpc import ChildProcess, RpcMessage

_TINY = 1_000_000_000
"""A model with fewer parameters than this gets the simplest form of emulated tool calling."""
_TICK = 0.1
_AFTER_FAILURE = 300.0
_AFTER_REFUSAL = 3600.0
_HOW = "`studio doctor --download` fetches it"


class LlamaServer:
    def __init__(self, name: str, path: Path) -> None:
        self.path = path
        self.state = Preparing(f"loading {name.removeprefix('local/')}")
        self._loading, self._key = self.state, secrets.token_hex(16)
        self.started: Future[RpcMessage] = promise()
        self.child = ChildProcess("studio.models.local.worker", self._receive)
        self.child.send({"path": str(path), "key": self._key, "context": LOCAL_CONTEXT})

    def _receive(self, note: RpcMessage | None) -> None:
        if self.started.done():
            return
        if note is None or "failure" in note or "address" in note:
            self.started.set_result(note or {"failure": "its process stopped"})
        else:
            self.state = Preparing(**note) if note else self._loading

    def endpoint(self) -> Endpoint:
        note = self.started.result()
        if "failure" in note:
            self.child.stop()
            logged = [line.partition(" E ")[2] for line in self.child.log if " E " in line]
            reason = logged[0] if logged else note["failure"]
            raise ModelError(
                f"it did not load: {reason}; if {self.path} is damaged, delete it and fetch it again"
            )
        address = f"{note['address']}/v1"
        return Endpoint(
            "local", "openai", "embedded", address, self._key, context=note["context"], any_schema=True
        )

    @property
    def calls_tools(self) -> bool:
        """Whether the model's chat template has a place for tools."""
        return bool(self.started.result()["calls_tools"])

    async def stream(
        self, request: ModelRequest, timeout: float, redact: Callable[[str], str]
    ) -> AsyncGenerator[Chunk, None]:
        """Make one attempt at this model, with tool calling emulated if its template has none."""
        endpoint, description, began = self.endpoint(), self.started.result(), time.monotonic()
        fitted = await fit_results(request, description["context"], self._count_tokens)

        def complete(request: ModelRequest) -> AsyncGenerator[Chunk, None]:
            return CompletionCall(endpoint, request, timeout, redact, began).stream()

        source = (
            complete(fitted)
            if self.calls_tools
            else EmulatedToolCalling(complete, fitted, is_tiny=description["parameters"] < _TINY).stream()
        )
        async with aclosing(source) as chunks:
            async for chunk in chunks:
                yield replace(chunk, cost=0.0) if isinstance(chunk, Answer) else chunk

    async def _count_tokens(self, text: str) -> int:
        from studio.models.local.worker import ask_server

        url = f"{self.started.result()['address']}/tokenize"
        try:
            answer = await in_daemon_thread(lambda: ask_server(url, self._key, {"content": text}))
        except OSError as error:
            raise ModelError(f"its process stopped answering: {describe(error)}", retryable=True) from error
        return len(answer["tokens"])


class EmbeddedModel:
    """Shared by every turn, thread and event loop, so that a model is asked about, fetched and loaded once."""

    def __init__(self) -> None:
        self.server: LlamaServer | None = None
        self._busy = threading.Lock()
        self._state: Preparing | None = None
        self._setback = ("", 0.0)

    @property
    def cooldown_reason(self) -> str | None:
        """Why its download is not worth asking about again just now."""
        reason, until = self._setback
        return reason if time.monotonic() < until else None

    async def prepare(self, name: str, root: Path, consent: Consent) -> AsyncGenerator[Preparing, None]:
        """When this ends, `server` has started or failed to."""
        while not self._busy.acquire(blocking=False):
            if self._state:
                yield self._state
            await asyncio.sleep(_TICK)
        stop = threading.Event()
        try:
            if stored(name, root) is None:
                async for state in self._download(name, consent, stop):
                    yield state
            if self.server is None or not self.server.child.alive:
                path = stored(name, root)
                assert path
                self.server = LlamaServer(name, path)
            server = self.server
        finally:
            stop.set()
            self._state = None
            self._busy.release()
        async for state in _changes(server.started, lambda: server.state):
            yield state

    async def _download(
        self, name: str, consent: Consent, stop: threading.Event
    ) -> AsyncGenerator[Preparing, None]:
        if self.cooldown_reason:
            raise ModelError(self.cooldown_reason)
        try:
            download = await in_daemon_thread(lambda: look_up(name))
            if not (answer := await consent(download.repo, download.size)):
                reason = f"its download was {'not allowed' if answer is None else 'declined'}; {_HOW}"
                self._remember(reason, 0 if answer is None else _AFTER_REFUSAL)
                raise ModelError(reason)

            def progress(done: int, total: int) -> None:
                if stop.is_set():
                    raise DownloadError("the download was cancelled")
                self._state = Preparing(f"downloading {download.repo}", done, total)

            progress(0, download.size)
            fetching = in_background(lambda: download.run(progress))
            async for state in _changes(fetching, lambda: self._state):
                yield state
            fetching.result()
        except DownloadError as error:
            # A download that broke off can resume at once.
            self._remember(str(error), _AFTER_FAILURE if self._state is None else 0)
            raise ModelError(str(error)) from error

    def _remember(self, reason: str, seconds: float) -> None:
        self._setback = (reason, time.monotonic() + seconds)


async def _changes(
    work: Future[Any], state: Callable[[], Preparing | None]
) -> AsyncGenerator[Preparing, None]:
    shown = None
    while not work.done():
        if (now := state()) and now != shown:
            yield (shown := now)
        await asyncio.sleep(_TICK)


_models: defaultdict[Path, EmbeddedModel] = defaultdict(EmbeddedModel)


def embedded(name: str, root: Path) -> EmbeddedModel:
    return _models[home_of(name, root)]
