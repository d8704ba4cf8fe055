"""Which models of a chain can answer, and how to mend the rest."""

from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from studio.errors import ModelError
from studio.messages import Message
from studio.models.dry_run import DRY_RUN
from studio.models.live import LiveModels
from studio.models.local.files import LOCAL, choose, stored
from studio.models.protocol import DownloadOffer, ModelRequest, Preparing, Target
from studio.models.provider_variables import cloud_of
from studio.models.providers import endpoint_of


@dataclass
class AvailabilityCheck:
    """Opens no connection, unless told to `download` missing models or to `call` each for a few tokens."""

    models: LiveModels
    show: Callable[[Preparing], None]
    download: bool
    call: bool
    _tried: dict[str, tuple[bool, str]] = field(default_factory=dict)

    async def of_chain(self, llm: str) -> dict[str, Any]:
        request = ModelRequest(llm, ())
        for target in self.models.targets(request):
            is_wanted = self.download if self._is_missing(target.name) else self.call
            is_usable = not target.skip and target in self.models.targets(request)  # A download changes that.
            if is_wanted and is_usable and target.name not in self._tried:
                self._tried[target.name] = await self._try(target)
        if self.download and llm in LOCAL and not self._is_missing(llm):
            choose(llm)  # Asking for a member by name is how `local` is changed.
        targets, members = self.models.targets(request), []
        for target in targets:
            usable, detail = self._tried.get(target.name) or (not target.skip, self._describe(target))
            members.append({"name": target.name, "usable": usable, "detail": detail})
        return {
            "llm": llm,
            "usable": any(member["usable"] for member in members),
            "members": members,
            "lacks_key": any(target.skip_code == "no_key" for target in targets),
        }

    def _is_missing(self, name: str) -> bool:
        return self.models.is_embedded(name) and stored(name, self.models.root) is None

    def _describe(self, target: Target) -> str:
        if target.skip_code == "not_downloaded":
            return f"{target.skip}; `studio doctor --download --llm {target.name}` fetches it"
        if target.skip or target.name == DRY_RUN:
            return target.skip or "calls no model"
        if self._is_missing(target.name):
            return "downloaded on first use, or now by `studio doctor --download`"
        if self.models.is_embedded(target.name):
            return "embedded, on this machine"
        endpoint = endpoint_of(target.name, self.models.config, self.models.keys)
        keyless = "signs in with the cloud's credentials" if cloud_of(endpoint.type) else "needs no key"
        detail = f"{endpoint.key_name} is set" if endpoint.key else keyless
        return f"{detail}; at {target.address}" if target.address else detail

    async def _try(self, target: Target) -> tuple[bool, str]:
        async def consent(offers: Sequence[DownloadOffer]) -> DownloadOffer:
            return offers[0]

        request = ModelRequest(target.name, (Message(role="user", content="Say OK."),), max_tokens=256)
        try:
            async with aclosing(self.models.stream(request, target, consent)) as chunks:
                async for chunk in chunks:
                    if isinstance(chunk, Preparing):
                        self.show(chunk)
        except ModelError as error:
            return False, str(error)
        return True, "answered"
