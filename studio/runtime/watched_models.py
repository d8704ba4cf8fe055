"""The model seam of a watched turn, where an attempt can be made to fail and a failure can pause."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from studio.errors import ModelError
from studio.events import PausePoint
from studio.models.protocol import Chunk, Consent, ModelRequest, Models, Target
from studio.runtime.turn_context import TurnContext


class WatchedModels:
    def __init__(self, models: Models, ctx: TurnContext) -> None:
        self._models, self._ctx = models, ctx

    def targets(self, request: ModelRequest) -> Sequence[Target]:
        return self._models.targets(request)

    async def stream(
        self, request: ModelRequest, target: Target, consent: Consent
    ) -> AsyncGenerator[Chunk, None]:
        ctx = self._ctx
        if ctx.injected_failures[request.step] > 0:
            ctx.injected_failures[request.step] -= 1
            raise ModelError("made to fail in the debugger")
        try:
            async with aclosing(self._models.stream(request, target, consent)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except ModelError as error:
            failure = f"{target.name}: {error}"
            spot = PausePoint(point="failure", step=request.step, index=request.round, failure=failure)
            await ctx.offer(ctx.pause(spot, request=lambda: request))
            raise
