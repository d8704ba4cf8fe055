"""How a turn comes to its reply: guards, staff, a decision on held calls, and the chains that the message starts."""

from collections.abc import Sequence
from dataclasses import replace

from studio import events as ev
from studio.conversation_state import PausedChain
from studio.grounding import ungrounded
from studio.planning.compose import PlanOptions
from studio.routing.route import Query, Route
from studio.routing.router import Router
from studio.runtime.activation import activate_skills, reactivate_skills
from studio.runtime.chain import Chain
from studio.runtime.context_values import resolve_context, routable_keys
from studio.runtime.discovery import discovers
from studio.runtime.graph import NO_SKILL_STEP
from studio.runtime.guards import first_hit
from studio.runtime.held_calls import CONFIRM_STEP, DONE, NOT_DONE, Decision
from studio.runtime.hooks import Hooks
from studio.runtime.route_turn import plan_options_for
from studio.runtime.step_builder import StepBuilder
from studio.runtime.turn_context import TurnContext
from studio.runtime.turn_values import TurnValues


class Answering:
    """The work of one turn, between its first event and its last."""

    def __init__(self, ctx: TurnContext, router: Router, query: Query, hooks: Sequence[Hooks]) -> None:
        self._ctx, self._router, self._query, self._hooks = ctx, router, query, hooks
        self._options: PlanOptions
        self._values: TurnValues
        """These two are set once the skills are chosen, and every chain of the turn shares them."""
        self._chains: list[Chain] = []
        self._fixed_reply: str | None = None
        """A guard's or the staff's words, which no step gave."""
        self._is_checked = False

    async def run(self) -> None:
        ctx = self._ctx
        staff = ctx.options.staff
        if staff and ctx.decision is None:
            self._fixed_reply = ctx.secrets.redact(staff.text)
            if staff.kind == "hand-back":
                ctx.tracker.replace(
                    ctx.conversation.state.changed(handed_off=None), "staff have handed it back"
                )
            return
        hit = None if staff else await first_hit(ctx, "message", ctx.message)
        if hit:
            self._fixed_reply = hit.say
        elif staff or not ctx.conversation.state.handed_off:
            try:
                await self._run_chains()
            except Exception:  # The steps that finished may still give a reply.
                await self._check_reply()
                raise
            await self._check_reply()

    def reply(self) -> tuple[str, tuple[str, ...]]:
        """The reply, and the steps that gave it. Nothing is given that the guards have not seen."""
        if self._fixed_reply is not None or not self._is_checked:
            return self._fixed_reply or "", ()
        outputs = self._outputs()
        return "\n\n".join(filter(None, outputs.values())), tuple(outputs)

    async def _run_chains(self) -> None:
        ctx, decision = self._ctx, self._ctx.decision
        found = await self._resolve_context()
        self._query = replace(self._query, context=routable_keys(found))
        await self._choose_skills()
        for hooks in self._hooks:  # Only from here on, so that no pause can count against router_timeout.
            ctx.models = hooks.wrap_models(ctx, ctx.models)
        self._options = plan_options_for(self._query, ctx.options, ctx.conversation)
        self._values = TurnValues(ctx, self._router, found)
        if decision:
            await self._settle(decision)
        else:
            await self._run_chain(self._first_step())
        while self._takes_up_request():
            await self._run_chain()
        if decision:
            self._say_outcome(decision)

    async def _resolve_context(self) -> list[ev.ContextValue]:
        ctx = self._ctx
        found = [] if ctx.options.skip_routing else await resolve_context(ctx)
        ctx.emit(ev.ContextResolved(values=tuple(found)))
        for failed in (entry for entry in found if entry.error):
            ctx.emit(ev.Notice(text=f"context {failed.key} has no value: {failed.error}"))
        return found

    async def _choose_skills(self) -> None:
        ctx, decision = self._ctx, self._ctx.decision
        if decision and decision.is_clear:
            ctx.emit(ev.Routed(route=reactivate_skills(ctx, self._router, self._query, decision.chain)))
        elif ctx.options.skip_routing:
            ctx.emit(ev.Routed(route=Route(skills=(), tier="none")))
        else:
            await activate_skills(ctx, self._router, self._query, self._hooks)

    async def _settle(self, decision: Decision) -> None:
        """Go on with the chain that waited. An unclear answer goes to a model first, which may take it for a yes."""
        paused = decision.chain
        if decision.is_clear:
            await self._run_chain(paused.first, paused)
        elif paused.has_later_steps:
            await self._run_chain(CONFIRM_STEP)
            if decision.ends(CONFIRM_STEP):
                reactivate_skills(self._ctx, self._router, self._query, paused)
                await self._run_chain(paused.first, paused)
        else:
            await self._run_chain(self._first_step())  # The step that reads the answer makes the calls too.

    def _say_outcome(self, decision: Decision) -> None:
        """If no step gave a reply after the decision, say whether the calls were made."""
        if decision.untaken or not self._chains[-1].has_finished or self._outputs():
            return
        decided = {held.call.id for held in decision.calls}
        statuses = {made.status for made in self._ctx.conversation.calls if made.call.id in decided}
        self._fixed_reply = DONE if statuses == {"ok"} else NOT_DONE

    def _first_step(self) -> str:
        """The name of step one. Empty if it is named after its leading skill."""
        return NO_SKILL_STEP if discovers(self._ctx.library, self._ctx.options) else ""

    async def _run_chain(self, first: str = "", paused: PausedChain | None = None) -> None:
        builder = StepBuilder(self._ctx, self._query, self._options, self._values, self._hooks, first, paused)
        self._chains.append(Chain(builder, self._hooks))
        await self._chains[-1].run()

    def _takes_up_request(self) -> bool:
        """Whether the waiting request gets a chain of its own, because a later step of the last one got its key."""
        ctx, chain = self._ctx, self._chains[-1]
        if ctx.active is None or ctx.conversation.state.waiting is None or not chain.has_finished:
            return False
        with ctx.tracker.changed_by(ctx.active):
            return ctx.active.take_up_request(chain.builder.context_keys())

    def _outputs(self) -> dict[str, str]:
        outputs: dict[str, str] = {}
        for chain in self._chains:
            outputs |= chain.replies()
        return outputs

    async def _check_reply(self) -> None:
        ctx = self._ctx
        guards = ctx.library.config.guards_of(ctx.agent, "reply").values()
        outputs = self._outputs() if guards else {}
        if any(outputs.values()):
            invented = self._ungrounded(outputs) if any(guard.grounded for guard in guards) else []
            hit = await first_hit(ctx, "reply", "\n\n".join(filter(None, outputs.values())), invented)
            self._fixed_reply = hit.say if hit else None
        self._is_checked = True

    def _ungrounded(self, outputs: dict[str, str]) -> list[str]:
        """The facts that the replying models wrote, and were not sent."""
        trace = self._ctx.conversation.latest
        assert trace
        written = {name for name in outputs if not trace.steps[name].is_dry_run}
        facts = []
        for chain in self._chains:
            for step in (step for name, step in chain.steps.items() if name in written):
                facts += [fact.text for fact in ungrounded(step.written, step.sources())]
        return facts
