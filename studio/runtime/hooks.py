"""The points at which a turn lets other code wait, look and intervene. The debugger is built on them."""

from studio.models.protocol import Models
from studio.runtime.activation import RouteHooks
from studio.runtime.chain import ChainHooks
from studio.runtime.step import StepHooks
from studio.runtime.turn_context import TurnContext


class Hooks(RouteHooks, ChainHooks, StepHooks):
    """Give one to `Turn.watch`. The turn awaits each method, and each does nothing unless it is overridden.

    Each base class is declared beside the code that calls it."""

    def wrap_models(self, ctx: TurnContext, models: Models) -> Models:
        """The models that the steps use."""
        return models
