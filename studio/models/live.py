"""The real models of one version of a workspace."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

from studio.errors import ModelError
from studio.library.config import Config
from studio.library.keys import Keys
from studio.models.base import Chunk, Consent, ModelRequest, Target
from studio.models.dry_run import DRY_RUN, dry_run
from studio.models.facts import facts_of
from studio.models.providers import FURTHER_TIERS, TIERS, endpoint_of


def warm_up() -> None:
    """Start loading litellm, in another process, so that the first turn need not wait. Returns at once."""
    from studio.models.gateway import gateway

    gateway()


class LiveModels:
    def __init__(self, config: Config, keys: Keys, root: Path = Path()) -> None:
        """A model's file is named relative to `root`."""
        self.config, self.keys, self.root = config, keys, root

    def targets(self, request: ModelRequest) -> Sequence[Target]:
        targets = (target for name in self.config.expand(request.llm) for target in self._targets(name))
        return list({target.name: target for target in targets}.values())

    def _targets(self, name: str) -> Iterator[Target]:
        if name in TIERS:
            members = [self._hosted(member) for member in TIERS[name]]
            members += [one for one in map(self._hosted, FURTHER_TIERS[name]) if not one.skip]
            yield from members
            if all(member.skip for member in members):
                yield from self._targets("local")
        elif name == DRY_RUN:
            yield Target(name)
        elif name == "local":
            yield Target(name, "the embedded model is not available")
        else:
            yield self._hosted(name)

    def _hosted(self, name: str) -> Target:
        try:
            endpoint_of(name, self.config, self.keys)
        except ModelError as error:
            return Target(name, str(error))
        return Target(name)

    async def ready(self, llm: str) -> None:
        """Wait for litellm if this chain will need it, so that a short deadline is spent on the model alone."""
        from studio.models.gateway import gateway

        if any(not one.skip and one.name != DRY_RUN for one in self.targets(ModelRequest(llm, ()))):
            await gateway().ready()

    async def stream(
        self, request: ModelRequest, target: Target, consent: Consent
    ) -> AsyncGenerator[Chunk, None]:
        if target.name == DRY_RUN:
            for chunk in dry_run(request):
                yield chunk
            return
        from studio.models.completion import Completion

        endpoint = endpoint_of(target.name, self.config, self.keys)
        endpoint = replace(endpoint, context=facts_of(target.name, self.config).context)
        completion = Completion(endpoint, request, self.config.limits.model_timeout, self.keys.redact)
        async with aclosing(completion.stream()) as chunks:
            async for chunk in chunks:
                yield chunk
