"""What each step of a chain is given: its skills, its context, its plan and its user message."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from studio import events as ev
from studio.conversation_state import PausedChain
from studio.errors import StudioError
from studio.messages import STAFF_DECIDED
from studio.planning.compose import PlanOptions, StepSkills, compose
from studio.planning.plan import Plan
from studio.planning.prompt import PromptInputs
from studio.routing.preconditions import failed_precondition
from studio.routing.route import Query
from studio.runtime.active_skills import ActiveSkills
from studio.runtime.context_values import context_keys_of, present, routable_keys
from studio.runtime.discovery import discovered_route, discovers
from studio.runtime.graph import ChainGraph
from studio.runtime.held_calls import CONFIRM_PART
from studio.runtime.step import Step, StepHooks
from studio.runtime.turn_context import TurnContext
from studio.runtime.turn_values import TurnValues


class StepBuilder:
    """Builds the steps of one chain, and plans step one again when its skills or its context change."""

    def __init__(
        self,
        ctx: TurnContext,
        query: Query,
        options: PlanOptions,
        values: TurnValues,
        hooks: Sequence[StepHooks],
        first: str = "",
        paused: PausedChain | None = None,
    ) -> None:
        self.ctx, self._query, self._options, self._values = ctx, query, options, values
        self._hooks = hooks
        self._active: ActiveSkills | None = ctx.active
        self.graph = ChainGraph(ctx.library, self._chain_starts(), first)
        self.paused = paused
        """The chain as an earlier turn left it, if this one goes on with it."""
        self.began = paused.turn if paused else ctx.number
        self.steps: dict[str, Step] = {}
        """The steps that have started."""
        self.plan_edits: dict[str, dict[str, object]] = {}
        """What hooks ask of steps that have not started."""
        self._before = {step for step, _, _ in ctx.tracker.writes}
        """The steps that set a value before this chain began."""
        self._planned_for: object = None

    @property
    def message(self) -> str:
        return self._active.message if self._active else self._query.message

    async def prepare(self) -> None:
        """Search the documents that the chain's steps could read."""
        await self._values.search_documents(
            [*self.skills_of(self.graph.first), *self.graph.later], self.message
        )

    def skills_of(self, name: str) -> tuple[str, ...]:
        return self._step_skills(name).names

    def has_output(self, name: str) -> bool:
        step = self.steps.get(name)
        return step is not None and step.output is not None and not step.is_waiting

    def as_paused(self) -> PausedChain:
        """The chain as it stands, for a later turn to go on from."""
        earlier = self.paused or PausedChain(turn=self.began, first="", skills=(), message="")
        outputs = {name: step.output if self.has_output(name) else None for name, step in self.steps.items()}
        succeeded = {name: tuple(sorted(step.executor.succeeded)) for name, step in self.steps.items()}
        later = {name: step for name, step in self.steps.items() if name in self.graph.later}
        return earlier.changed(
            first=self.graph.first,
            skills=self._needed_skills(),
            message=self.message,
            has_later_steps=bool(self.graph.later),
            outputs=earlier.outputs | outputs,
            succeeded=earlier.succeeded | succeeded,
            messages=earlier.messages
            | {name: step.messages for name, step in later.items() if step.is_waiting},
        )

    def sources_of(self, name: str) -> dict[str, Step]:
        """The step's sources that gave an output, by the names that its `after` gives them."""
        sources = self.graph.sources[name].items()
        return {label: self.steps[step] for step, label in sources if self.has_output(step)}

    def depth_of(self, name: str) -> int:
        return max((step.depth + 1 for step in self.sources_of(name).values()), default=0)

    def failed_precondition(self, name: str) -> str | None:
        """Why a later step may not run with the context that it would have."""
        query = replace(
            self._query, context=routable_keys(self._values.after(self._settled_by(name)).values())
        )
        return failed_precondition(self.ctx.library.named[name], query, self.ctx.library.config)

    def variables(self, name: str) -> dict[str, Any]:
        """What a CEL condition reads, besides `previous`."""
        context = {
            key: entry.value for key, entry in self._context_of(name).items() if entry.value is not None
        }
        return {
            "steps": {skill: step.value for skill, step in self._earlier(name).items()},
            "context": to_jsonable_python(context, fallback=str),
            "message": self.message,
        }

    def build(self, name: str) -> Step:
        """The step as it would start now. Raises StudioError if it cannot be composed."""
        if name == self.graph.first and self.ctx.tracker.writes:
            self._follow_context()
            self._follow_skills()
        context = present(self._context_of(name).values())
        plan, message = self._compose(name, context)
        step = Step(self.ctx, name, plan, message, context, self.depth_of(name), self._hooks)
        step.plan = plan.changed(**self.plan_edits.get(name, {}))
        step.executor.message = self.message
        step.gives_reply = self._gives_reply(name)
        step.after_call = partial(self._after_call, step)
        step.executor.gate.values, step.executor.gate.paused_chain = self._context_of(name), self.as_paused
        if self.paused:
            step.opening = self.paused.messages.get(name, ())
            step.executor.succeeded.update(self.paused.succeeded.get(name, ()))
        return step

    def context_keys(self) -> frozenset[str]:
        """The keys that have a value, as the steps so far and the debugger have left them."""
        return routable_keys(self._values.after(self._settled_by(*self.steps)).values())

    def _follow_context(self) -> None:
        if self._active:
            with self.ctx.tracker.changed_by(self._active):
                self._active.set_context(self.context_keys())

    async def _after_call(self, step: Step, tool: str | None) -> Plan | None:
        """Step one's new plan, if the call has changed it. `tool` is the call's, if that succeeded."""
        active = self._active
        context = present(self._context_of(step.name).values())
        step.executor.context, step.executor.gate.values = context, self._context_of(step.name)
        if active is None:
            return None
        if tool:
            with self.ctx.tracker.changed_by(active):
                active.tool_succeeded(tool)
        if step.name != self.graph.first:
            return None
        self._follow_context()
        if self._planned_for == self._planning_inputs(context):
            return None
        if discovers(self.ctx.library, self.ctx.options):
            self.ctx.emit(ev.Routed(route=discovered_route(active)))
        self._follow_skills()
        await self.prepare()
        step.executor.context = context = present(self._context_of(step.name).values())
        step.executor.message = self.message
        step.gives_reply = self._gives_reply(step.name)
        plan, _ = self._compose(step.name, context)
        is_same = (plan.prompt, plan.skills, plan.tools) == (
            step.composed.prompt,
            step.composed.skills,
            step.composed.tools,
        )
        return None if is_same else plan

    def _follow_skills(self) -> None:
        """Plan the chain again for the skills that step one has now."""
        before = self.graph.nodes()
        self.graph = ChainGraph(self.ctx.library, self._chain_starts(), self.graph.first)
        for node in before:
            if node.step not in self.graph.sources:
                self.ctx.emit(ev.StepSkipped(step=node.step, reason="the skill that it follows has left"))
        if self.graph.nodes() != before:
            self.ctx.emit(ev.ChainPlanned(nodes=self.graph.nodes()))

    def _planning_inputs(self, context: dict[str, Any]) -> object:
        assert self._active
        return [member.skill for member in self._active.members()], self._active.prompt_inputs(context)

    def _needed_skills(self) -> tuple[str, ...]:
        """Those that start the chain, and those whose tools step one has called."""
        first = self.steps.get(self.graph.first)
        called = {call.name for message in (first.messages if first else ()) for call in message.tool_calls}
        skills = self.ctx.library.skills
        users = [name for name in self.skills_of(self.graph.first) if called & set(skills[name].spec.tools)]
        return tuple(dict.fromkeys([*self._chain_starts(), *users]))

    def _chain_starts(self) -> tuple[str, ...]:
        return self._active.chain_starts() if self._active else ()

    def _step_skills(self, name: str) -> StepSkills:
        if name != self.graph.first:
            return StepSkills.of([name], self.ctx.library.named[name].spec.complexity)
        return self._active.step_skills() if self._active else StepSkills.of([])

    def _gives_reply(self, name: str) -> bool:
        return name in (self.graph.repliers or {self.graph.first})

    def _settled_by(self, *steps: str) -> Iterator[str]:
        yield from self._before
        for step in steps:
            yield from (step, *self.graph.upstream(step))

    def _context_of(self, name: str) -> dict[str, ev.ContextValue]:
        return self._values.readable(self._settled_by(name))

    def _compose(self, name: str, context: dict[str, Any]) -> tuple[Plan, str]:
        """The step's plan, and its user message: the turn's, with the previous output unless the prompt has it."""
        library, skills = self.ctx.library, self._step_skills(name)
        self._require_context(name, skills)
        if name == self.graph.first:
            inputs = PromptInputs(self.message, context)
            if self._active:
                inputs, self._planned_for = (
                    self._active.prompt_inputs(context),
                    self._planning_inputs(context),
                )
            decision = self.ctx.decision
            plan = compose(library, skills, self._options, inputs)
            if decision and decision.verdict == "unclear":
                fragments = (*plan.fragments, CONFIRM_PART)
                plan = plan.changed(offers_confirm=True, say=None, fragments=fragments)
            return plan, STAFF_DECIDED.content if self.ctx.options.staff else self._query.message
        skill, sources, message = self.graph.later[name], self.sources_of(name), self.message
        is_join = len(set(skill.spec.after)) > 1
        previous = "\n\n".join(
            f"[{label}]\n{step.output}" if is_join else str(step.output) for label, step in sources.items()
        )
        outputs = {label: str(step.output) for label, step in self._earlier(name).items()}
        inputs = PromptInputs(message, context, previous, tuple(sources), outputs)
        named = {placeholder.name for part in library.needed_by(skill) for placeholder in part.placeholders}
        if not named & {"previous_output", "triggering_event"}:
            message += f"\n\nOutput of the previous step ({', '.join(sources)}):\n{previous}"
        return compose(library, skills, self._options, inputs), message

    def _require_context(self, name: str, skills: StepSkills) -> None:
        errors = {key: entry.error for key, entry in self._context_of(name).items() if entry.error}
        if not errors:
            return
        # What a skill that is merely at hand would read must not fail a message for another.
        at_hand = {
            member.skill for member in skills.active[1:] if member.origin == "kept" and not member.joined
        }
        needed = [self.ctx.library.named[skill] for skill in skills.names if skill not in at_hand]
        for key in context_keys_of(self.ctx, needed):
            if key in errors:
                raise StudioError(f"it needs context {key}, whose handler failed: {errors[key]}")

    def _earlier(self, name: str) -> dict[str, Step]:
        """By skill. A parallel branch is left out even if it has finished, or a race would decide the prompt."""
        done = set(filter(self.has_output, self.graph.upstream(name)))
        return {skill: self.steps[step] for skill, step in self.graph.step_of.items() if step in done}
