"""Which of a workspace's models can answer, and how to mend the rest."""

from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from studio.errors import ModelError
from studio.library.library import Library
from studio.messages import Message
from studio.models.dry_run import DRY_RUN
from studio.models.live import LiveModels
from studio.models.local.files import LOCAL, choose, stored
from studio.models.protocol import DownloadOffer, ModelRequest, Preparing, Target
from studio.models.provider_variables import cloud_of
from studio.models.providers import endpoint_of


@dataclass(frozen=True)
class ModelState:
    name: str
    usable: bool
    detail: str


def chains_of(library: Library) -> list[str]:
    """Every chain that an agent, an alias or a skill names."""
    config = library.config
    agents = (
        llm for agent in config.agents.values() for llm in (agent.llm, agent.complex_llm, agent.router_llm)
    )
    named = (
        *agents,
        *config.models,
        *(skill.spec.llm for skill in library.skills.values()),
    )
    return list(dict.fromkeys(filter(None, named)))


class AvailabilityCheck:
    """Opens no connection, unless told to `download` missing models or to `call` each for a few tokens."""

    def __init__(
        self, models: LiveModels, show: Callable[[Preparing], None], *, download: bool, call: bool
    ) -> None:
        self.models, self.show, self.download, self.call = models, show, download, call
        self._tried: dict[str, ModelState] = {}

    async def of_chain(self, llm: str) -> list[ModelState]:
        request = ModelRequest(llm, ())
        for name in [target.name for target in self.models.targets(request)]:
            # A download may have made it needless.
            is_open = any(now.name == name and not now.skip for now in self.models.targets(request))
            if (
                is_open
                and name not in self._tried
                and (self.download if self._is_missing(name) else self.call)
            ):
                self._tried[name] = await self._try(name)
        if self.download and llm in LOCAL and not self._is_missing(llm):
            choose(llm)  # Asking for a member by name is how `local` is changed.
        return [
            self._tried.get(target.name) or self._state(target) for target in self.models.targets(request)
        ]

    def _is_missing(self, name: str) -> bool:
        return self.models.is_embedded(name) and stored(name, self.models.root) is None

    def _state(self, target: Target) -> ModelState:
        name, models = target.name, self.models
        if target.skip_code == "not_downloaded":
            return ModelState(
                name, False, f"{target.skip}; `studio doctor --download --llm {name}` fetches it"
            )
        if target.skip or name == DRY_RUN:
            return ModelState(name, not target.skip, target.skip or "calls no model")
        if self._is_missing(name):
            return ModelState(name, True, "downloaded on first use, or now by `studio doctor --download`")
        if models.is_embedded(name):
            return ModelState(name, True, "embedded, on this machine")
        endpoint = endpoint_of(name, models.config, models.keys)
        keyless = "signs in with the cloud's credentials" if cloud_of(endpoint.type) else "needs no key"
        detail = f"{endpoint.key_name} is set" if endpoint.key else keyless
        return ModelState(name, True, f"{detail}; at {target.address}" if target.address else detail)

    async def _try(self, name: str) -> ModelState:
        async def consent(offers: Sequence[DownloadOffer]) -> DownloadOffer:
            return offers[0]

        request = ModelRequest(
            name, (Message(role="user", content="Say OK."),), max_tokens=256, purpose="other"
        )
        try:
            async with aclosing(self.models.stream(request, Target(name), consent)) as chunks:
                async for chunk in chunks:
                    if isinstance(chunk, Preparing):
                        self.show(chunk)
        except ModelError as error:
            return ModelState(name, False, str(error))
        return ModelState(name, True, "answered")
