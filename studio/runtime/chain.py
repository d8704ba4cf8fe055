"""Running a turn's steps: step one, then those that follow it, each as soon as its sources have settled."""

import asyncio
from collections.abc import Iterable
from functools import partial
from graphlib import TopologicalSorter

from studio import events as ev
from studio.errors import StudioError
from studio.planning.compose import PlanOptions, compose
from studio.planning.plan import Plan
from studio.planning.prompt import PromptInputs
from studio.routing.preconditions import failed_precondition
from studio.routing.route import Query, Route
from studio.runtime.conditions import reads_json, unmet_reason
from studio.runtime.context_values import context_keys_of, present
from studio.runtime.graph import ChainGraph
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
        self.context = {entry.key: entry for entry in context}
        self.graph = ChainGraph(ctx.library, route.skills)
        self.steps: dict[str, Step] = {}
        """The steps that have started."""
        self.plan_edits: dict[str, dict[str, object]] = {}
        self.skip_reasons: dict[str, str] = {}
        """With `plan_edits`, what hooks ask of steps that have not started."""
        self._failed: dict[str, str] = {}
        """For each step that failed or depends on one that did, the one that did."""

    async def run(self) -> None:
        self.ctx.emit(ev.ChainPlanned(nodes=self.graph.nodes()))
        order = TopologicalSorter(self.graph.sources)
        order.prepare()
        settled: asyncio.Queue[str] = asyncio.Queue()
        async with asyncio.TaskGroup() as group:
            while order.is_active():
                ready = order.get_ready()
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
        if self.graph.repliers and not (self._failed or self.replies()):
            raise StudioError(
                f"every step with reply = true was skipped, and the output of {self.graph.first} is internal; "
                "add a reply step for this case"
            )

    def replies(self) -> dict[str, str]:
        """The outputs that make up the reply, by step. Step one's counts unless it is JSON for later steps."""
        done = {name: step.output for name, step in sorted(self.steps.items()) if step.output is not None}
        graph, first = self.graph, self.graph.first
        if chosen := {name: output for name, output in done.items() if name in graph.repliers}:
            return chosen
        is_read = any(
            reads_json(skill.spec.when) for name, skill in graph.later.items() if first in graph.sources[name]
        )
        if first not in done or (graph.repliers and (is_read or self.steps[first].plan.output is not None)):
            return {}
        return {first: done[first]}

    def sources_of(self, name: str) -> dict[str, Step]:
        """The step's sources that gave an output, by the names that its `after` gives them."""
        sources = self.graph.sources[name].items()
        return {label: self.steps[step] for step, label in sources if self._has_output(step)}

    def skills_of(self, name: str) -> tuple[str, ...]:
        return self.route.skills if name == self.graph.first else (name,)

    def skip_reason(self, name: str) -> str | None:
        """Why the step would be skipped now. Raises StudioError if its condition cannot be evaluated."""
        library, limits = self.ctx.library, self.ctx.limits
        if name in self.skip_reasons or (skill := self.graph.later.get(name)) is None:
            return self.skip_reasons.get(name)
        if error := library.first_error(skill):
            return f"it is invalid: {error.brief}"
        if failed := self._failed_source(name):
            return f"{failed} {'failed' if failed in library.skills else 'is invalid'}"
        if not (sources := self.sources_of(name).values()):
            return f"{' and '.join(self.graph.sources[name])} did not run"
        if failed := failed_precondition(skill, self.query, library.config):
            return failed
        if skill.spec.when and (unmet := unmet_reason(skill.spec.when, sources)):
            return unmet
        if (depth := self._depth(name)) > limits.chain_depth:
            return f"depth {depth} is past chain_depth ({limits.chain_depth})"
        if len(self.steps) >= limits.turn_steps:
            return f"the turn has reached turn_steps ({limits.turn_steps})"
        return None

    def build_step(self, name: str) -> Step:
        """The step as it would start now. Raises StudioError if it cannot be composed."""
        skills = [self.ctx.library.named[skill] for skill in self.skills_of(name)]
        for key in context_keys_of(self.ctx, skills):
            if key in self.context and self.context[key].error:
                raise StudioError(f"it needs context {key}, whose handler failed: {self.context[key].error}")
        plan, message = self._compose(name)
        plan = plan.model_copy(update=self.plan_edits.get(name))
        step = Step(self.ctx, name, plan, message, present(self.context.values()), self._depth(name))
        step.gives_reply = name in (self.graph.repliers or {self.graph.first})
        return step

    def _admit(self, name: str) -> Step | None:
        """The step, ready to run, or None once an event says why there is none."""
        try:
            if reason := self.skip_reason(name):
                if failed := self._failed_source(name):
                    self._failed[name] = failed
                self.ctx.emit(ev.StepSkipped(step=name, reason=reason))
                return None
            self.steps[name] = self.build_step(name)
        except StudioError as error:
            self._failed[name] = name
            self.ctx.emit(ev.StepFinished(step=name, status="failed", error=str(error)))
        return self.steps.get(name)

    def _has_output(self, name: str) -> bool:
        return name in self.steps and self.steps[name].output is not None

    def _depth(self, name: str) -> int:
        return max((step.depth + 1 for step in self.sources_of(name).values()), default=0)

    def _failed_source(self, name: str) -> str | None:
        """The failed or invalid step that stops this one."""
        if name != self.graph.first and name not in self.ctx.library.skills:
            return name
        return next((self._failed[step] for step in self.graph.sources[name] if step in self._failed), None)

    def _compose(self, name: str) -> tuple[Plan, str]:
        """The step's plan, and its user message: the turn's, with the previous output unless the prompt has it."""
        library, message, context = self.ctx.library, self.query.message, present(self.context.values())
        if (skill := self.graph.later.get(name)) is None:
            inputs = PromptInputs(message, context)
            return compose(library, self.route.skills, self.route.complexity, self.options, inputs), message
        sources, is_join = self.sources_of(name), len(set(skill.spec.after)) > 1
        previous = "\n\n".join(
            f"[{label}]\n{step.output}" if is_join else str(step.output) for label, step in sources.items()
        )
        named = {placeholder.name for part in library.needed_by(skill) for placeholder in part.placeholders}
        inputs = PromptInputs(message, context, previous, tuple(sources), self._outputs(name))
        if not named & {"previous_output", "triggering_event"}:
            message += f"\n\nOutput of the previous step ({', '.join(sources)}):\n{previous}"
        return compose(library, (name,), skill.spec.complexity, self.options, inputs), message

    def _outputs(self, name: str) -> dict[str, str]:
        """By skill. A parallel branch is left out even if it has finished, or a race would decide the prompt."""
        done = set(filter(self._has_output, self.graph.upstream(name)))
        return {
            skill: str(self.steps[step].output) for skill, step in self.graph.step_of.items() if step in done
        }
