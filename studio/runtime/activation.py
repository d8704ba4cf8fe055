"""The start of a turn: routing its message, and finding the skills that step one begins with."""

from collections.abc import Sequence

from studio import events as ev
from studio.conversation_state import PausedChain
from studio.library.skill import complexity_of
from studio.routing.route import Query, Route, Verdict
from studio.routing.router import Router
from studio.runtime.active_skills import ActiveSkills
from studio.runtime.conversation_route import ConversationRoute
from studio.runtime.discovery import discovered_route, discovers, named_route
from studio.runtime.route_turn import route_turn
from studio.runtime.turn_context import TurnContext


class RouteHooks:
    """The part of `Hooks` that may change the route."""

    async def after_route(self, ctx: TurnContext, query: Query, route: Route) -> Route:
        return route


async def activate_skills(
    ctx: TurnContext, router: Router, query: Query, watchers: Sequence[RouteHooks]
) -> None:
    """Sets `ctx.active`. Raises StudioError if no skill matched, and the agent may not answer without one."""
    before, has_router = ctx.conversation.state, not discovers(ctx.library, ctx.options)
    if has_router:
        routing = ConversationRoute(ctx.library, query, before, ctx.number)
        route = routing.settle(await route_turn(ctx, router, routing.query))
        active = ActiveSkills(router, query, before, route, ctx.number)
    else:
        active = ActiveSkills(router, query, before, named_route(router, query), ctx.number)
        route = discovered_route(active)
    ctx.emit(ev.Routed(route=route))
    ctx.tracker.replace(active.state)
    for hooks in watchers:
        edited = await hooks.after_route(ctx, query, route)
        if (edited.skills, edited.nearby) != (route.skills, route.nearby):
            state = before.changed(values=ctx.conversation.state.values)
            active = ActiveSkills(router, query, state, edited, ctx.number)
            ctx.tracker.replace(active.state)
        route = edited
    ctx.active = active
    if has_router:
        # A skill that is merely kept does not make every later message a match.
        is_matched = any(member.origin != "kept" or member.joined for member in active.members())
    else:
        is_matched = bool(active.members()) or active.step_skills().offers_skills
    if not (is_matched or ctx.decision):
        ctx.refuse_unmatched()


def reactivate_skills(ctx: TurnContext, router: Router, query: Query, paused: PausedChain) -> Route:
    """Sets `ctx.active` to the skills of a chain that had to wait. No router is asked, and preconditions still hold."""
    names = tuple(name for name in paused.skills if name in ctx.library.skills)
    reason = "made a call that had to wait"
    verdicts = (
        Verdict(skill=name, verdict="joined" if index else "primary", reason=reason)
        for index, name in enumerate(names)
    )
    complexity = complexity_of(ctx.library.skills[name] for name in names)
    route = Route(skills=names, tier="continuation", complexity=complexity, candidates=tuple(verdicts))
    ctx.active = ActiveSkills(router, query, ctx.conversation.state, route, ctx.number)
    ctx.active.message = paused.message
    ctx.tracker.replace(ctx.active.state)
    return route
