"""The model seam of a watched turn, where an attempt can be made to fail and a failure can pause."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from studio.errors import ModelError
from studio.events import Spot
from studio.models.base import Chunk, Consent, ModelRequest, Models, Target
from studio.runtime.scope import Scope


class WatchedModels:
    def __init__(self, models: Models, scope: Scope) -> None:
        self._models, self._scope = models, scope

    def targets(self, request: ModelRequest) -> Sequence[Target]:
        return self._models.targets(request)

    async def stream(
        self, request: ModelRequest, target: Target, consent: Consent
    ) -> AsyncGenerator[Chunk, None]:
        scope = self._scope
        if scope.doomed[request.step] > 0:
            scope.doomed[request.step] -= 1
            raise ModelError("made to fail in the debugger")
        try:
            async with aclosing(self._models.stream(request, target, consent)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except ModelError as error:
            failure = f"{target.name}: {error}"
            spot = Spot(point="failure", step=request.step, index=request.round, failure=failure)
            await scope.offer(scope.pause(spot, request=lambda: request))
            raise
