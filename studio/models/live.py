"""The real models of one version of a workspace."""

from collections.abc import AsyncGenerator, Sequence

from studio.library.config import Config
from studio.library.keys import Keys
from studio.models.base import Chunk, Consent, ModelRequest, Target
from studio.models.dry_run import DRY_RUN, dry_run


class LiveModels:
    def __init__(self, config: Config, keys: Keys) -> None:
        self.config = config
        self.keys = keys

    def targets(self, request: ModelRequest) -> Sequence[Target]:
        names = self.config.expand(request.llm)
        return [Target(name, None if name == DRY_RUN else "no provider is connected") for name in names]

    async def stream(
        self, request: ModelRequest, target: Target, consent: Consent
    ) -> AsyncGenerator[Chunk, None]:
        for chunk in dry_run(request):
            yield chunk
