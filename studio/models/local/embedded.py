"""The embedded models of this process: each downloaded with consent, and served by a child from first use."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path

from studio.errors import ModelError
from studio.models.local.files import LOCAL, choose, chosen, home_of, look_up, stored
from studio.models.local.server import LlamaServer
from studio.models.protocol import Consent
from studio.system.daemon_threads import changes_during, in_background, in_daemon_thread
from studio.system.downloads import Download, DownloadError, DownloadOffer
from studio.system.progress import Preparing

_TICK = 0.1
_AFTER_FAILURE = 300.0
_AFTER_REFUSAL = 3600.0
_HOW = "`studio doctor --download` fetches it"


class EmbeddedModel:
    """Shared by every turn, thread and event loop, so that a model is asked about, fetched and loaded once."""

    def __init__(self) -> None:
        self.server: LlamaServer | None = None
        self._busy = threading.Lock()
        self._state: Preparing | None = None
        self._cooldown = ("", 0.0)
        self._approved: Download | None = None
        """Set when it was chosen in place of another member of `local`, so that nobody is asked twice."""

    @property
    def cooldown_reason(self) -> str | None:
        """Why its download is not worth asking about again just now."""
        reason, until = self._cooldown
        return reason if time.monotonic() < until else None

    async def prepare(
        self, name: str, root: Path, consent: Consent, *, for_local: bool = False
    ) -> AsyncGenerator[Preparing, None]:
        """When this ends, `server` has started or failed to. With `for_local`, another member may be chosen."""
        while not self._busy.acquire(blocking=False):
            if self._state:
                yield self._state
            await asyncio.sleep(_TICK)
        stop = threading.Event()
        try:
            if stored(name, root) is None:
                download, self._approved = self._approved, None
                async for state in self._fetch(
                    name, download or await self._ask(name, root, consent, for_local), stop
                ):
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
        async for state in changes_during(server.started, lambda: server.state):
            yield state

    async def _ask(self, name: str, root: Path, consent: Consent, for_local: bool) -> Download:
        """This model's download, once it is allowed. Raises ModelError if it is not, or another is chosen."""
        if self.cooldown_reason:
            raise ModelError(self.cooldown_reason)
        picked = chosen() if for_local else None
        if picked in (None, name):
            later = [*LOCAL][[*LOCAL].index(name) + 1 :] if for_local and not picked else []
            found = await in_daemon_thread(lambda: _look_up_all(name, later, root))
            offers = [DownloadOffer(item.repo, item.size, LOCAL.get(key, "")) for key, item in found.items()]
            if not (answer := await consent(offers)):
                reason = f"its download was {'not allowed' if answer is None else 'declined'}; {_HOW}"
                if answer is False:
                    _cool_down([*found], root, reason, _AFTER_REFUSAL)
                    _forget_choice(name)
                raise ModelError(reason)
            picked = f"local/{answer.repo}"
            if picked in LOCAL and not any(stored(member, root) for member in LOCAL):
                choose(picked)
            if picked == name:
                return found[name]
            embedded(picked, root)._approved = found[picked]
        raise ModelError(f"{picked} was chosen instead")

    async def _fetch(
        self, name: str, download: Download, stop: threading.Event
    ) -> AsyncGenerator[Preparing, None]:
        def progress(done: int, total: int) -> None:
            if stop.is_set():
                raise DownloadError("the download was cancelled")
            self._state = Preparing(f"downloading {download.repo}", done, total)

        progress(0, download.size)
        fetching = in_background(lambda: download.run(progress))
        async for state in changes_during(fetching, lambda: self._state):
            yield state
        try:
            fetching.result()
        except DownloadError as error:
            if not error.transient:  # One that broke off stays the choice, and resumes at the next turn.
                _forget_choice(name)
            raise ModelError(str(error)) from error


def _look_up_all(name: str, alternatives: list[str], root: Path) -> dict[str, Download]:
    """The model's download, then those of the alternatives that the Hub has."""
    try:
        found = {name: look_up(name)}
    except DownloadError as error:
        # While the Hub is down, a lesser member must not get in first.
        _cool_down(
            [name, *(LOCAL if error.transient and name in LOCAL else ())], root, str(error), _AFTER_FAILURE
        )
        if not error.transient:
            _forget_choice(name)
        raise ModelError(str(error)) from error
    for other in alternatives:
        with suppress(DownloadError, ModelError):
            found[other] = look_up(other)
    return found


def _cool_down(names: list[str], root: Path, reason: str, seconds: float) -> None:
    for name in names:
        embedded(name, root)._cooldown = reason, time.monotonic() + seconds


def _forget_choice(name: str) -> None:
    if chosen() == name:
        choose(None)


_models: defaultdict[Path, EmbeddedModel] = defaultdict(EmbeddedModel)


def embedded(name: str, root: Path) -> EmbeddedModel:
    return _models[home_of(name, root)]
