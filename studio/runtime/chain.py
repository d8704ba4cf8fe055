"""A turn's steps: step one, then whatever follows it, each as soon as its sources are settled."""

import asyncio
from functools import partial
from graphlib import TopologicalSorter

from studio import events as ev
from studio.debug.edits import edited_output
from studio.debug.pause import EditableField
from studio.errors import StudioError
from studio.planning.compose import PlanOptions, compose
from studio.planning.plan import Plan
from studio.planning.prompt import PromptInputs
from studio.routing.preconditions import failed_precondition
from studio.routing.route import Query, Route
from studio.runtime.conditions import unmet_reason
from studio.runtime.graph import ChainGraph
from studio.runtime.step import Step
from studio.runtime.turn_context import TurnContext
from studio.trace import StepTrace


class Chain:
    def __init__(self, ctx: TurnContext, query: Query, route: Route, plan_options: PlanOptions) -> None:
        self.ctx, self.query, self.route, self.plan_options = ctx, query, route, plan_options
        self.graph = ChainGraph(ctx.library, route.skills)
        self._traces = ctx.trace.steps
        self._failed: dict[str, str] = {}
        """For each step that failed or depends on one that did, the one that did."""
        self._depths: dict[str, int] = {}
        self._paused_at: dict[str, Step] = {}
        self._passed_over: set[str] = set()

    async def run(self) -> None:
        self.ctx.emit(ev.ChainPlanned(nodes=self.graph.nodes()))
        order = TopologicalSorter(self.graph.sources)
        order.prepare()
        settled: asyncio.Queue[str] = asyncio.Queue()
        async with asyncio.TaskGroup() as group:
            while order.is_active():
                ready = order.get_ready()
                if self.ctx.watchers:
                    await self._offer_pauses(ready)
                for name in ready:
                    if step := self._admit(name):
                        task = group.create_task(step.run(self._depths[name]))
                        task.add_done_callback(partial(lambda name, _: settled.put_nowait(name), name))
                    else:
                        settled.put_nowait(name)
                if self._traces[name := await settled.get()].status not in ("ok", "skipped"):
                    self._failed[name] = name
                order.done(name)

    def repliers(self) -> list[str]:
        """The finished steps whose output is the reply."""
        done = {name for name, step in self._traces.items() if step.status == "ok"}
        skills = self.ctx.library.skills
        chosen = {
            step for name, step in self.graph.step_of.items() if step in done and skills[name].spec.reply
        }
        return sorted(chosen or done & {self.graph.first})

    def _admit(self, name: str) -> Step | None:
        """The step, ready to run, or None once the trace says why there is none."""
        if reason := self._obstacle(name):
            if culprit := self._culprit(name):
                self._failed[name] = culprit
            self.ctx.emit(ev.StepSkipped(step=name, reason=reason))
            return None
        self._depths[name] = self._depth(name)
        try:
            if step := self._paused_at.get(name):
                step.recompose()
            return step or Step(self.ctx, name, partial(self._compose, name))
        except StudioError as error:
            self.ctx.emit(ev.StepFinished(step=name, status="failed", error=str(error)))
            return None

    def _finished(self, name: str) -> dict[str, StepTrace]:
        """The step's sources that gave an output, by the names that its `after` gives them."""
        sources = self.graph.sources[name].items()
        return {label: self._traces[step] for step, label in sources if self._traces[step].status == "ok"}

    def _depth(self, name: str) -> int:
        return max((self._depths[step.name] + 1 for step in self._finished(name).values()), default=0)

    def _culprit(self, name: str) -> str | None:
        """The failed or invalid step that stops this one."""
        if name != self.graph.first and name not in self.ctx.library.skills:
            return name
        return next((self._failed[step] for step in self.graph.sources[name] if step in self._failed), None)

    def _obstacle(self, name: str) -> str | None:
        library, limits = self.ctx.library, self.ctx.limits
        if name in self._passed_over:
            return "skipped in the debugger"
        if (skill := self.graph.later.get(name)) is None:
            return None
        if error := library.first_error(skill):
            return f"it is invalid: {error.brief}"
        if culprit := self._culprit(name):
            return f"{culprit} {'failed' if culprit in library.skills else 'is invalid'}"
        if not (finished := self._finished(name).values()):
            return f"{' and '.join(self.graph.sources[name])} did not run"
        if failed := failed_precondition(skill, self.query, library.config):
            return failed
        if skill.spec.when and all(reasons := [unmet_reason(skill.spec.when, source) for source in finished]):
            return reasons[0]
        if (depth := self._depth(name)) > limits.chain_depth:
            return f"depth {depth} is past chain_depth ({limits.chain_depth})"
        if len(self._depths) >= limits.turn_steps:
            return f"the turn has reached turn_steps ({limits.turn_steps})"
        return None

    def _compose(self, name: str) -> tuple[Plan, str]:
        """The step's plan, and its user message: the turn's, with the previous output unless the prompt has it."""
        library, message = self.ctx.library, self.query.message
        if (skill := self.graph.later.get(name)) is None:
            inputs = PromptInputs(message, self.ctx.context)
            return compose(
                library, self.route.skills, self.route.complexity, self.plan_options, inputs
            ), message
        finished, is_join = self._finished(name), len(set(skill.spec.after)) > 1
        previous = "\n\n".join(
            f"[{label}]\n{step.text}" if is_join else step.text for label, step in finished.items()
        )
        named = {placeholder.name for part in library.needed_by(skill) for placeholder in part.placeholders}
        inputs = PromptInputs(message, self.ctx.context, previous, tuple(finished), self._outputs(name))
        if not named & {"previous_output", "triggering_event"}:
            message += f"\n\nOutput of the previous step ({', '.join(finished)}):\n{previous}"
        return compose(library, (name,), skill.spec.complexity, self.plan_options, inputs), message

    def _outputs(self, name: str) -> dict[str, str]:
        """By skill. A parallel branch is left out even if it has finished, or a race would decide the prompt."""
        done = {step for step in self.graph.upstream(name) if self._traces[step].status == "ok"}
        return {skill: self._traces[step].text for skill, step in self.graph.step_of.items() if step in done}

    async def _offer_pauses(self, ready: tuple[str, ...]) -> None:
        """Siblings are started or skipped only after this, so an edited output decides for all of them."""
        waiting = [name for name in ready if not self._culprit(name)]
        while name := next((name for name in waiting if self.ctx.stops_at(*self._place(name))), None):
            waiting.remove(name)
            await self._pause_before(name)

    def _place(self, name: str) -> tuple[ev.PausePoint, tuple[str, ...], bool]:
        skills = self.route.skills if name == self.graph.first else (name,)
        return ev.PausePoint(point="step", step=name), skills, self._obstacle(name) is None

    async def _pause_before(self, name: str) -> None:
        try:
            step = self._paused_at[name] = Step(self.ctx, name, partial(self._compose, name))
        except StudioError:
            return  # `_admit` meets it again, and reports it.
        await step.look_ahead()
        spot, skills, will_run = self._place(name)
        outputs = [
            EditableField(
                "output", source.name, partial(getattr, source, "text"), partial(_checked_output, source)
            )
            for source in self._finished(name).values()
        ]
        skip = EditableField("skip", name, str, lambda _: self._passed_over.add(name))
        pause = self.ctx.pause(spot, [*outputs, *step.values(), skip], step.request)
        pause.forecast, pause.after_edit = partial(self._obstacle, name), step.recompose
        pause.upcoming = lambda: step.opening(self._depth(name))
        await self.ctx.offer(pause, skills, will_run)


def _checked_output(source: StepTrace, text: str) -> str:
    """The trace takes it from the Edited event, and later steps read the trace."""
    assert source.started
    return edited_output(text, source.started.plan)
