"""Running a turn's steps: step one, then those that follow it, each as soon as its sources have settled."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

from pydantic_core import to_jsonable_python

from studio import events as ev
from studio.errors import StudioError
from studio.library.skill import complexity_of
from studio.messages import Message
from studio.planning.compose import PlanOptions, compose
from studio.planning.plan import Plan
from studio.planning.prompt import PromptInputs
from studio.routing.preconditions import clash, failed_precondition
from studio.routing.route import Query, Route
from studio.runtime.conditions import reads_json, unmet_reason
from studio.runtime.context_values import context_keys_of, given_context, present, routable_keys
from studio.runtime.graph import NO_SKILL_STEP, ChainGraph
from studio.runtime.route_turn import first_inputs
from studio.runtime.step import Step
from studio.runtime.turn_context import TurnContext


class Chain:
    """Schedules the steps of one turn, and decides which of them run and which give the reply."""

    def __init__(
        self,
        ctx: TurnContext,
        query: Query,
        route: Route,
        options: PlanOptions,
        context: Iterable[ev.ContextValue],
    ) -> None:
        self.ctx, self.query, self.route, self.options = ctx, query, route, options
        self.context = self.waiting_context = list(context)
        """The second has the passages for the waiting message."""
        self.waiting = None if ctx.options.skip_routing or ctx.discovery else ctx.conversation.state.waiting
        later = self.waiting.later.values() if self.waiting else ()
        resumed: list[tuple[str, ...]] = [(name,) for name in later if name not in route.skills]
        resumed += [self.waiting.skills] if self.waiting else []
        self.graph = ChainGraph(ctx.library, route.skills, resumed, NO_SKILL_STEP if ctx.discovery else "")
        self.steps: dict[str, Step] = {}
        """The steps that have started."""
        self.plan_edits: dict[str, dict[str, object]] = {}
        self.skip_reasons: dict[str, str] = {}
        """With `plan_edits`, what hooks ask of steps that have not started."""
        self._failed: dict[str, str] = {}
        """For each step that failed or depends on one that did, the one that did."""

    async def run(self) -> None:
        try:
            await self._run_steps()
        finally:
            resumed = (step for name, step in self.steps.items() if self._follows_resumed(name))
            if not (self.replies() or any(step.executor.has_started for step in resumed)):
                self.ctx.tracker.undo_resume()

    async def _run_steps(self) -> None:
        widest = self._widest_graph()
        self.ctx.emit(ev.ChainPlanned(nodes=widest.nodes()))
        order = TopologicalSorter(widest.sources)
        order.prepare()
        settled: asyncio.Queue[str] = asyncio.Queue()
        async with asyncio.TaskGroup() as group:
            while order.is_active():
                ready = list(order.get_ready())
                for name in [name for name in ready if name not in self.graph.sources]:
                    self.ctx.emit(ev.StepSkipped(step=name, reason="it follows no skill that was loaded"))
                    settled.put_nowait(name)
                    ready.remove(name)
                for hooks in self.ctx.hooks:
                    await hooks.before_steps(
                        self, tuple(name for name in ready if not self._failed_source(name))
                    )
                for name in ready:
                    if step := self._admit(name):
                        task = group.create_task(step.run())
                        task.add_done_callback(partial(lambda name, _: settled.put_nowait(name), name))
                    else:
                        settled.put_nowait(name)
                if (name := await settled.get()) in self.steps and self.steps[name].output is None:
                    self._failed[name] = name
                order.done(name)
        if not (self._failed or self.replies()) and self.steps and self.graph.repliers:
            raise StudioError(
                f"every step with reply = true was skipped, and the output of {self.graph.first} is internal; "
                "add a reply step for this case"
            )

    def replies(self) -> dict[str, str]:
        """The outputs that make up the reply, by step. The leading step's counts unless it is JSON for later ones."""
        graph = self.graph
        lead = next((name for name in reversed(graph.resumed) if name in self.steps), graph.first)
        in_order = sorted(graph.repliers, key=lambda name: (name != lead, name))
        repliers = [name for name in in_order if graph.lead_of(name) == lead]
        if chosen := {name: str(self.steps[name].output) for name in repliers if self._has_output(name)}:
            return chosen
        is_read = any(
            reads_json(skill.spec.when) for name, skill in graph.later.items() if lead in graph.sources[name]
        )
        if not self._has_output(lead) or (repliers and (is_read or self.steps[lead].plan.output is not None)):
            return {}
        return {lead: str(self.steps[lead].output)}

    def sources_of(self, name: str) -> dict[str, Step]:
        """The step's sources that gave an output, by the names that its `after` gives them."""
        sources = self.graph.sources[name].items()
        return {label: self.steps[step] for step, label in sources if self._has_output(step)}

    def skills_of(self, name: str) -> tuple[str, ...]:
        """A step that answers a waiting message has the `always` skills, as step one would have had."""
        if name == self.graph.first:
            return self.route.skills
        if name not in self.graph.resumed:
            return (name,)
        skills, own = self.ctx.library.skills, self.graph.resumed[name]
        always = (
            other
            for other, skill in skills.items()
            if skill.spec.routing == "always"
            and (other in self.route.skills or skill.spec.requires)
            and not (self._barred(other, name) or any(clash(skill, skills[member]) for member in own))
        )
        return (*own, *always)

    def context_of(self, name: str) -> dict[str, ev.ContextValue]:
        """The turn's context, with what was set by the steps that lead to this one. The caller's values stand."""
        values = self.waiting_context if self._follows_resumed(name) else self.context
        context, options = {entry.key: entry for entry in values}, self.ctx.options
        for step, key, value in self.ctx.tracker.writes:
            if key not in options.context and (not step or step in self.graph.upstream(name)):
                cleared = given_context(self.ctx.library.config, options).get(key, ev.ContextValue(key=key))
                context[key] = (
                    cleared if value is None else ev.ContextValue(key=key, value=value, source="conversation")
                )
        return context

    def skip_reason(self, name: str) -> str | None:
        """Why the step would be skipped now. Raises StudioError if its condition cannot be evaluated."""
        library, limits = self.ctx.library, self.ctx.limits
        if name in self.skip_reasons or name == self.graph.first:
            return self.skip_reasons.get(name)
        skill = library.named[name]
        if error := library.first_error(skill):
            return f"it is invalid: {error.brief}"
        if failed := self._failed_source(name):
            return f"{failed} {'failed' if failed in library.skills else 'is invalid'}"
        if not (sources := self.sources_of(name).values()):
            return f"{' and '.join(self.graph.sources[name])} did not run"
        if name in self.graph.resumed:
            if reason := self._not_resumed(name):
                return reason
        elif failed := self._barred(name, name):
            return failed
        if (
            name in self.graph.later
            and skill.spec.when
            and (unmet := unmet_reason(skill.spec.when, sources, self._variables(name)))
        ):
            return unmet
        if (depth := self._depth(name)) > limits.chain_depth:
            return f"depth {depth} is past chain_depth ({limits.chain_depth})"
        if len(self.steps) >= limits.turn_steps:
            return f"the turn has reached turn_steps ({limits.turn_steps})"
        return None

    def build_step(self, name: str) -> Step:
        """The step as it would start now. Raises StudioError if it cannot be composed."""
        context = self.context_of(name)
        if errors := {key: entry.error for key, entry in context.items() if entry.error}:
            skills = [self.ctx.library.named[skill] for skill in self.skills_of(name)]
            for key in context_keys_of(self.ctx, skills):
                if key in errors:
                    raise StudioError(f"it needs context {key}, whose handler failed: {errors[key]}")
        plan, message = self._compose(name, values := present(context.values()))
        step = Step(self.ctx, name, plan, message, values, self._depth(name))
        if edits := self.plan_edits.get(name):
            step.plan = plan.changed(**edits)
        step.executor.message = self._message_of(name)
        if self.ctx.discovery and name == self.graph.first:
            step.replan = self._replan
        step.gives_reply = name in (self.graph.repliers or {self.graph.first, *self.graph.resumed})
        if step.executor.message != self.query.message:  # Or it would miss what the user has just said.
            answer = (
                self.steps[self.graph.first].output if self.graph.lead_of(name) != self.graph.first else ""
            )
            said = (
                Message(role="user", content=self.query.message),
                Message(role="assistant", content=answer or ""),
            )
            step.earlier = tuple(message for message in said if message.content)
        return step

    def _widest_graph(self) -> ChainGraph:
        """In discover mode, the graph as it would be if the model loaded every skill that it may."""
        if not (discovery := self.ctx.discovery):
            return self.graph
        library = self.ctx.library
        followed = (name for name in discovery.loadable if name in library.followers)
        return ChainGraph(library, (*self.route.skills, *followed), first=self.graph.first)

    def _replan(self) -> Plan | None:
        """Step one's new plan, if the model has loaded a skill since the last."""
        ctx, first = self.ctx, self.graph.first
        if not ctx.discovery or ctx.discovery.route is self.route:
            return None
        self.route = ctx.discovery.route
        self.graph = ChainGraph(ctx.library, self.route.skills, first=first)
        ctx.emit(ev.Routed(route=self.route))
        ctx.tracker.replace(ctx.conversation.state.changed(loaded=ctx.discovery.carried))
        rebuilt = self.build_step(first)
        self.steps[first].gives_reply = rebuilt.gives_reply
        return rebuilt.composed

    def _admit(self, name: str) -> Step | None:
        """The step, ready to run, or None once an event says why there is none."""
        try:
            if reason := self.skip_reason(name):
                if failed := self._failed_source(name):
                    self._failed[name] = failed
                self.ctx.emit(ev.StepSkipped(step=name, reason=reason))
                return None
            step = self.steps[name] = self.build_step(name)
            if skills := self.graph.resumed.get(name):
                self.ctx.tracker.resume(skills, step.executor.context)
        except StudioError as error:
            self._failed[name] = name
            self.ctx.emit(ev.StepFinished(step=name, status="failed", error=str(error)))
        return self.steps.get(name)

    def _barred(self, skill: str, step: str) -> str | None:
        query = self.query
        if self.ctx.tracker.writes:
            query = replace(query, context=routable_keys(self.context_of(step).values()))
        return failed_precondition(self.ctx.library.named[skill], query, self.ctx.library.config)

    def _not_resumed(self, name: str) -> str | None:
        """Why the step is not given the waiting message. A skill that gets a later key waits for its turn."""
        if not (waiting := self.ctx.conversation.state.waiting):
            return "the request no longer waits"
        if name in waiting.later.values():
            lacking = waiting.lacking(routable_keys(self.context_of(name).values()))
            if not lacking or next(iter(lacking.values())) != name:
                return f"{next(iter(lacking))} comes first" if lacking else "the request lacks nothing"
        failed = next(filter(None, (self._barred(skill, name) for skill in self.graph.resumed[name])), None)
        return failed and f"it {failed}, so the request waits"

    def _follows_resumed(self, name: str) -> bool:
        return self.graph.lead_of(name) in self.graph.resumed

    def _message_of(self, name: str) -> str:
        # It may have been reworded at a pause.
        self.waiting = self.ctx.conversation.state.waiting or self.waiting
        return self.waiting.message if self.waiting and self._follows_resumed(name) else self.query.message

    def _has_output(self, name: str) -> bool:
        return name in self.steps and self.steps[name].output is not None

    def _depth(self, name: str) -> int:
        return max((step.depth + 1 for step in self.sources_of(name).values()), default=0)

    def _failed_source(self, name: str) -> str | None:
        """The failed or invalid step that stops this one."""
        if name != self.graph.first and name not in self.ctx.library.skills:
            return name
        return next((self._failed[step] for step in self.graph.sources[name] if step in self._failed), None)

    def _compose(self, name: str, context: dict[str, Any]) -> tuple[Plan, str]:
        """The step's plan, and its user message: the turn's, with the previous output unless the prompt has it."""
        library, message = self.ctx.library, self._message_of(name)
        if (skill := self.graph.later.get(name)) is None:
            query, names = replace(self.query, message=message), self.skills_of(name)
            inputs = first_inputs(library, query, self.route, context, self.ctx.discovery)
            skills = [library.skills[skill] for skill in names]
            complexity = self.route.complexity if name == self.graph.first else complexity_of(skills)
            return compose(library, names, complexity, self.options, inputs), message
        sources, is_join = self.sources_of(name), len(set(skill.spec.after)) > 1
        previous = "\n\n".join(
            f"[{label}]\n{step.output}" if is_join else str(step.output) for label, step in sources.items()
        )
        outputs = {label: str(step.output) for label, step in self._earlier(name).items()}
        named = {placeholder.name for part in library.needed_by(skill) for placeholder in part.placeholders}
        inputs = PromptInputs(message, context, previous, tuple(sources), outputs)
        if not named & {"previous_output", "triggering_event"}:
            message += f"\n\nOutput of the previous step ({', '.join(sources)}):\n{previous}"
        return compose(library, (name,), skill.spec.complexity, self.options, inputs), message

    def _variables(self, name: str) -> dict[str, Any]:
        """What a CEL condition reads, besides `previous`."""
        context = {
            key: entry.value for key, entry in self.context_of(name).items() if entry.value is not None
        }
        steps = {skill: step.value for skill, step in self._earlier(name).items()}
        return {
            "steps": steps,
            "context": to_jsonable_python(context, fallback=str),
            "message": self._message_of(name),
        }

    def _earlier(self, name: str) -> dict[str, Step]:
        """By skill. A parallel branch is left out even if it has finished, or a race would decide the prompt."""
        done = set(filter(self._has_output, self.graph.upstream(name)))
        return {skill: self.steps[step] for skill, step in self.graph.step_of.items() if step in done}
