"""Routing a message and planning its first step, without running a turn or any workspace code."""

from contextlib import suppress
from dataclasses import dataclass

from studio.conversation import Conversation
from studio.errors import ToolError
from studio.events import ROUTER_STEP, ContextValue, Options
from studio.library.json_data.values import violation
from studio.messages import Message
from studio.models.protocol import ModelRequest
from studio.planning.catalog import LOAD_SKILL
from studio.planning.compose import compose
from studio.planning.plan import Plan
from studio.routing.route import Route
from studio.routing.router import Router
from studio.runtime.active_skills import ActiveSkills
from studio.runtime.context_values import present, preview_context, with_passages
from studio.runtime.conversation_route import ConversationRoute
from studio.runtime.discovery import discovered_route, discovers, named_route
from studio.runtime.route_turn import check_request, plan_options_for, query_for, route_turn
from studio.runtime.skill_loader import LOADER
from studio.runtime.turn_context import TurnContext
from studio.text import well_formed


@dataclass(frozen=True)
class Preview:
    """What step one of a turn would be."""

    route: Route
    plan: Plan
    context: tuple[ContextValue, ...]


class Previewer:
    """Makes the Preview of one message. Creating it raises InputError if a turn could not start."""

    def __init__(
        self, router: Router, message: str, options: Options, conversation: Conversation | None
    ) -> None:
        self._router, library, message = router, router.library, well_formed(message)
        check_request(library, message, options)
        context = preview_context(library.config, options, conversation)
        self._query = query = query_for(library, message, options, context, conversation)
        self._context = with_passages(context, router, message, query.history)
        self._options = plan_options_for(query, options, conversation)
        past = conversation or Conversation()
        self._state, self._turn = past.next_state(options.sender), len(past.turns) + 1
        self._routing = ConversationRoute(library, query, self._state, self._turn)
        self._discovers = discovers(library, options)

    def local(self) -> Preview:
        """With no model call. In discover mode, that is the route before the model has loaded anything."""
        if self._discovers:
            return self._planned(self._active(named_route(self._router, self._query)))
        return self._planned(self._active(self._routing.settle(self._router.route(self._routing.query))))

    async def with_model(self, ctx: TurnContext) -> Preview:
        if self._discovers:
            active = self._active(named_route(self._router, self._query))
            await _ask_to_load(ctx, active, self._planned(active).plan)
        else:
            active = self._active(
                self._routing.settle(await route_turn(ctx, self._router, self._routing.query))
            )
        return self._planned(active)

    def _active(self, route: Route) -> ActiveSkills:
        return ActiveSkills(self._router, self._query, self._state, route, self._turn)

    def _planned(self, active: ActiveSkills) -> Preview:
        inputs = active.prompt_inputs(present(self._context))
        plan = compose(active.library, active.step_skills(), self._options, inputs)
        route = discovered_route(active) if self._discovers else active.route
        return Preview(route, plan, tuple(self._context))


async def _ask_to_load(ctx: TurnContext, active: ActiveSkills, plan: Plan) -> None:
    """Make a turn's first model call with only the loader on offer, and load the skills that it names."""
    if not plan.offers_skills or active.route.tier == "hint":
        return
    system = Message(role="system", content=ctx.secrets.redact(plan.prompt))
    messages = (system, *active.query.history, Message(role="user", content=ctx.message))
    request = ModelRequest.of(plan, messages, (LOADER,), step=ROUTER_STEP)
    for call in (await ctx.model_client().complete(request)).tool_calls:
        arguments = call.parsed_arguments
        if call.name == LOAD_SKILL and not violation(arguments, LOADER.parameters):
            with suppress(ToolError):
                active.load(arguments["skill"], arguments.get("args"))
