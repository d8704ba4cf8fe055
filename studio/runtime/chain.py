"""A turn's steps: step one, then whatever follows it, each as soon as its sources are settled."""

import asyncio
from graphlib import CycleError, TopologicalSorter

from studio import events as ev
from studio.errors import StudioError
from studio.library.schema import Complexity
from studio.library.skill import Skill
from studio.planning.compose import Setting, compose
from studio.planning.prompt import Inputs
from studio.routing.preconditions import failed_precondition
from studio.routing.route import Query, Route
from studio.runtime.conditions import in_words, unmet
from studio.runtime.scope import Scope
from studio.runtime.step import Step
from studio.trace import StepTrace

NO_SKILL_STEP = "(chat)"


class Chain:
    def __init__(self, scope: Scope, query: Query, route: Route, setting: Setting) -> None:
        self.scope, self.query, self.route, self.setting = scope, query, route, setting
        self.first = route.skills[0] if route.skills else NO_SKILL_STEP
        self.step_of = dict.fromkeys(route.skills, self.first)
        """The step in which each skill runs. A skill has only one."""
        self.later = self._find_later()
        self._settled = {name: asyncio.Event() for name in (self.first, *self.later)}
        self._failed: dict[str, str] = {}
        """For each step that failed or depends on one that did, the one that did."""
        self._depths = {self.first: 0}

    def _find_later(self) -> dict[str, Skill]:
        later, frontier = {}, list(self.route.skills)
        for name in frontier:
            for skill in self.scope.library.followers.get(name, ()):
                if skill.name not in self.step_of:
                    self.step_of[skill.name] = skill.name
                    later[skill.name] = skill
                    frontier += [] if self.scope.library.first_error(skill) else [skill.name]
        try:
            order = TopologicalSorter(
                {name: self._sources(skill) for name, skill in later.items()}
            ).static_order()
            return {name: later[name] for name in order if name in later}
        except CycleError:  # Its skills are invalid, and are skipped without waiting.
            return later

    def _sources(self, skill: Skill) -> dict[str, str]:
        """The steps that the skill waits for, each with the name that `after` gives it."""
        return {self.step_of[name]: name for name in skill.spec.after if name in self.step_of}

    async def run(self) -> None:
        nodes = [
            ev.ChainNode(step=name, after=tuple(self._sources(skill)), when=in_words(skill.spec.when))
            for name, skill in self.later.items()
        ]
        self.scope.emit(ev.ChainPlanned(nodes=(ev.ChainNode(step=self.first), *nodes)))
        inputs = Inputs(self.query.message, self.scope.context)
        await self._run_step(self.first, self.route.skills, self.route.complexity, inputs, self.query.message)
        async with asyncio.TaskGroup() as group:
            for skill in self.later.values():
                group.create_task(self._follow(skill))

    def repliers(self) -> list[str]:
        """The finished steps whose output is the reply."""
        steps, skills = self.scope.trace.steps, self.scope.library.skills
        done = {
            name: step for name, step in self.step_of.items() if step in steps and steps[step].status == "ok"
        }
        chosen = sorted({step for name, step in done.items() if skills[name].spec.reply})
        return chosen or [name for name in (self.first,) if name in steps and steps[name].status == "ok"]

    async def _follow(self, skill: Skill) -> None:
        if error := self.scope.library.first_error(skill):
            self._failed[skill.name] = skill.name
            return self._skip(skill, f"it is invalid: {error.path}:{error.line}: {error.message}")
        sources = self._sources(skill)
        for source in sources:
            await self._settled[source].wait()
        if failed := next((self._failed[source] for source in sources if source in self._failed), None):
            self._failed[skill.name] = failed
            return self._skip(skill, f"{failed} failed")
        steps = self.scope.trace.steps
        finished = {name: steps[step] for step, name in sources.items() if steps[step].status == "ok"}
        depth = 1 + max((self._depths[step.name] for step in finished.values()), default=0)
        if reason := self._obstacle(skill, list(finished.values()), depth):
            return self._skip(skill, reason)
        self._depths[skill.name] = depth
        inputs = self._inputs(skill, finished)
        await self._run_step(
            skill.name, (skill.name,), skill.spec.complexity, inputs, self._handover(skill, inputs)
        )
        return None

    def _obstacle(self, skill: Skill, finished: list[StepTrace], depth: int) -> str | None:
        limits = self.scope.limits
        if not finished:
            return f"{' and '.join(self._sources(skill))} did not run"
        if failed := failed_precondition(skill, self.query, self.scope.library.config):
            return failed
        if skill.spec.when and all(reasons := [unmet(skill.spec.when, source) for source in finished]):
            return reasons[0]
        if depth > limits.chain_depth:
            return f"depth {depth} is past chain_depth ({limits.chain_depth})"
        if len(self._depths) >= limits.turn_steps:
            return f"the turn has reached turn_steps ({limits.turn_steps})"
        return None

    def _inputs(self, skill: Skill, finished: dict[str, StepTrace]) -> Inputs:
        is_join = len(set(skill.spec.after)) > 1
        previous = "\n\n".join(
            f"[{name}]\n{step.text}" if is_join else step.text for name, step in finished.items()
        )
        steps = self.scope.trace.steps
        outputs = {
            name: steps[step].text for name, step in self.step_of.items() if steps[step].status == "ok"
        }
        return Inputs(self.query.message, self.scope.context, previous, tuple(finished), outputs)

    def _handover(self, skill: Skill, inputs: Inputs) -> str:
        """The step's user message: the original one, and the previous output unless the prompt has it."""
        named = {one.name for part in self.scope.library.needed_by(skill) for one in part.placeholders}
        if named & {"previous_output", "triggering_event"}:
            return inputs.message
        return f"{inputs.message}\n\nOutput of the previous step ({', '.join(inputs.sources)}):\n{inputs.previous_output}"

    async def _run_step(
        self, name: str, skills: tuple[str, ...], complexity: Complexity, inputs: Inputs, input: str
    ) -> None:
        try:
            plan = compose(self.scope.library, skills, complexity, self.setting, inputs)
        except StudioError as error:
            self.scope.emit(ev.StepFinished(step=name, status="failed", error=str(error)))
        else:
            await Step(self.scope, name, plan, input, self._depths[name]).run()
        if self.scope.trace.steps[name].status == "failed":
            self._failed[name] = name
        self._settled[name].set()

    def _skip(self, skill: Skill, reason: str) -> None:
        self.scope.emit(ev.StepSkipped(step=skill.name, reason=reason))
        self._settled[skill.name].set()
