"""The real models of one version of a workspace."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path

from studio.errors import ModelError
from studio.library.config import Config
from studio.library.secrets import Secrets
from studio.models.completion import CompletionCall
from studio.models.dry_run import DRY_RUN, dry_run
from studio.models.litellm.client import litellm_client
from studio.models.local.files import LOCAL, stored
from studio.models.local.server import embedded
from studio.models.model_info import model_info
from studio.models.protocol import Chunk, Consent, ModelRequest, Models, Target, refuse_download
from studio.models.providers import FURTHER_TIERS, TIERS, endpoint_of

NOT_DOWNLOADED = "not downloaded"


def warm_up() -> None:
    """Start loading litellm, in another process, so that the first turn need not wait. Returns at once."""
    litellm_client()


class LiveModels(Models):
    def __init__(self, config: Config, keys: Secrets, root: Path = Path()) -> None:
        """A model's file is named relative to `root`."""
        self.config, self.keys, self.root = config, keys, root

    def targets(self, request: ModelRequest) -> Sequence[Target]:
        may_download = request.allow_download
        targets: dict[str, Target] = {}
        for name in self.config.expand(request.llm):
            for target in self._members(name, may_download):
                if target.name not in targets or targets[target.name].skip:
                    targets[target.name] = target
        return list(targets.values())

    def _members(self, name: str, may_download: bool) -> list[Target]:
        if name in TIERS:
            members = [self._target(member) for member in TIERS[name]]
            members += [item for item in map(self._target, FURTHER_TIERS[name]) if not item.skip]
            has_key = any(not (member.skip or "").startswith("no key") for member in members)
            return members if has_key else [*members, *self._members("local", may_download)]
        # With one member of `local` here, nobody is asked about another and no connection is opened.
        if name == "local":
            has_one = any(stored(member, self.root) for member in LOCAL)
            return [self._target(member, may_download and not has_one) for member in LOCAL]
        return [self._target(name, may_download)]

    def _target(self, name: str, may_download: bool = False) -> Target:
        try:
            if self.is_embedded(name):
                if stored(name, self.root) is None:
                    return Target(
                        name, embedded(name, self.root).cooldown_reason if may_download else NOT_DOWNLOADED
                    )
            elif name != DRY_RUN:
                endpoint_of(name, self.config, self.keys)
        except ModelError as error:
            return Target(name, str(error))
        return Target(name)

    def is_embedded(self, name: str) -> bool:
        return name.startswith("local/") and ("local" not in self.config.providers or name in LOCAL)

    async def warm_up(self, llm: str) -> None:
        """Wait for litellm, and for an embedded model that would answer first. Nothing is downloaded."""
        targets = self.targets(ModelRequest(llm, (), allow_download=False))
        if names := [target.name for target in targets if not target.skip and target.name != DRY_RUN]:
            await litellm_client().ready()
        if names and self.is_embedded(names[0]):
            with suppress(ModelError):  # The call itself reports it.
                async for _ in embedded(names[0], self.root).prepare(names[0], self.root, refuse_download):
                    pass

    async def stream(
        self, request: ModelRequest, target: Target, consent: Consent
    ) -> AsyncGenerator[Chunk, None]:
        if target.name == DRY_RUN:
            for chunk in dry_run(request):
                yield chunk
            return
        is_embedded = self.is_embedded(target.name)
        source = (
            self._embedded(request, target.name, consent)
            if is_embedded
            else self._hosted(request, target.name)
        )
        async with aclosing(source) as chunks:
            async for chunk in chunks:
                yield chunk

    def _hosted(self, request: ModelRequest, name: str) -> AsyncGenerator[Chunk, None]:
        endpoint = replace(
            endpoint_of(name, self.config, self.keys), context=model_info(name, self.config).context
        )
        return CompletionCall(endpoint, request, self.config.limits.model_timeout, self.keys.redact).stream()

    async def _embedded(
        self, request: ModelRequest, name: str, consent: Consent
    ) -> AsyncGenerator[Chunk, None]:
        model = embedded(name, self.root)
        async with aclosing(model.prepare(name, self.root, consent)) as states:
            async for state in states:
                warm_up()
                yield state
        assert model.server
        await litellm_client().ready()
        timeout = self.config.limits.model_timeout
        async with aclosing(model.server.stream(request, timeout, self.keys.redact)) as chunks:
            async for chunk in chunks:
                yield chunk
