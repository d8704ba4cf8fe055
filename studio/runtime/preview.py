"""Routing a message and planning its first step, without running a turn or any workspace code."""

from studio.conversation import Conversation
from studio.events import Options
from studio.planning.compose import compose
from studio.routing.route import Route
from studio.routing.router import Router
from studio.runtime.context_values import present, preview_context, with_passages
from studio.runtime.discovery import Discovery, discovers
from studio.runtime.route_turn import (
    Preview,
    ask_to_load,
    check_request,
    first_inputs,
    plan_options_for,
    query_for,
    route_turn,
)
from studio.runtime.state_routing import StateRouting
from studio.runtime.turn_context import TurnContext
from studio.text import well_formed


class Previewer:
    """Makes the Preview of one message. Creating it raises InputError if a turn could not start."""

    def __init__(
        self, router: Router, message: str, options: Options, conversation: Conversation | None
    ) -> None:
        self._router, library, message = router, router.library, well_formed(message)
        check_request(library, message, options)
        self._context = with_passages(preview_context(library.config, options, conversation), router, message)
        self._query = query = query_for(library, message, options, self._context, conversation)
        self._options = plan_options_for(query, options, conversation)
        past = conversation or Conversation()
        state = past.next_state(options.sender)
        self._routing = StateRouting(library, query, state, past.latest)
        self._discovery = Discovery(library, query, state) if discovers(library, options) else None

    def local(self) -> Preview:
        """With no model call. In discover mode, that is the route before the model has loaded anything."""
        if self._discovery:
            return self._planned(self._discovery.route)
        return self._planned(self._routing.settle(self._router.route(self._routing.query)))

    async def with_model(self, ctx: TurnContext) -> Preview:
        if self._discovery:
            await ask_to_load(ctx, self._discovery, self.local().plan)
            return self.local()
        return self._planned(self._routing.settle(await route_turn(ctx, self._router, self._routing.query)))

    def _planned(self, route: Route) -> Preview:
        library = self._router.library
        inputs = first_inputs(library, self._query, route, present(self._context), self._discovery)
        plan = compose(library, route.skills, route.complexity, self._options, inputs)
        return Preview(route, plan, tuple(self._context))
