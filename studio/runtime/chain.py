"""Scheduling a turn's steps: step one, then those that follow it, each as soon as its sources have settled."""

import asyncio
from collections.abc import Sequence
from functools import partial
from graphlib import TopologicalSorter

from studio import events as ev
from studio.errors import StudioError
from studio.runtime.conditions import reads_json, unmet_reason
from studio.runtime.step import Step
from studio.runtime.step_builder import StepBuilder


class ChainHooks:
    """The part of `Hooks` that sees steps before they start."""

    async def before_steps(self, chain: "Chain", names: tuple[str, ...]) -> None:
        """These steps' sources have settled. None of them is started or skipped until this returns."""


class Chain:
    """Decides which steps run and when, and which of them give the reply."""

    def __init__(self, builder: StepBuilder, hooks: Sequence[ChainHooks]) -> None:
        self.builder, self.ctx, self.steps = builder, builder.ctx, builder.steps
        self._hooks = hooks
        self.skip_reasons: dict[str, str] = {}
        """The steps that hooks have asked to skip."""
        self._failed: dict[str, str] = {}
        """For each step that failed or depends on one that did, the one that did."""
        self._waiting: dict[str, str] = {}
        """Likewise for each step that waits for a person, or depends on one that does."""
        self._restored: set[str] = set()
        """The steps that finished in an earlier turn."""

    @property
    def has_finished(self) -> bool:
        return not (self._failed or self._waiting)

    async def run(self) -> None:
        try:
            await self._run_steps()
        finally:
            self._update_held_calls()

    async def _run_steps(self) -> None:
        builder, first = self.builder, self.builder.graph.first
        await builder.prepare()
        self.ctx.emit(ev.ChainPlanned(nodes=builder.graph.nodes()))
        await self._run_in_order({first: []})
        if self.ctx.decision and self.ctx.decision.ends(first):
            return
        # Step one may have loaded a skill that has later steps, so only now are they known.
        later = {
            name: sources.keys() - {first} for name, sources in builder.graph.sources.items() if name != first
        }
        if later:
            await self._run_in_order({name: sorted(sources) for name, sources in later.items()})
        if (
            self.has_finished
            and not (self.replies() or builder.paused)
            and self.steps
            and builder.graph.repliers
        ):
            raise StudioError(
                f"every step with reply = true was skipped, and the output of {first} is internal; "
                "add a reply step for this case"
            )

    def replies(self) -> dict[str, str]:
        """The outputs that make up the reply, by step. Step one's counts unless it is JSON for later ones."""
        waiting = {name: step.output for name, step in self.steps.items() if step.is_waiting and step.output}
        return self._answers() | dict(sorted(waiting.items()))

    def _answers(self) -> dict[str, str]:
        graph = self.builder.graph

        def has_output(name: str) -> bool:
            return self.builder.has_output(name) and name not in self._restored

        repliers = sorted(graph.repliers, key=lambda name: (name != graph.first, name))
        chosen = {name: str(self.steps[name].output) for name in repliers if has_output(name)}
        if chosen or not has_output(graph.first):
            return chosen
        first = self.steps[graph.first]
        followers = [skill for name, skill in graph.later.items() if graph.first in graph.sources[name]]
        is_json = first.plan.output is not None or any(reads_json(skill.spec.when) for skill in followers)
        is_internal = repliers and (is_json or self._waiting)
        return {} if is_internal else {graph.first: str(first.output)}

    def skip_reason(self, name: str) -> str | None:
        """Why the step would be skipped now. Raises StudioError if its condition cannot be evaluated."""
        if self._is_over(name):
            return "it did not finish in an earlier turn"
        if name in self.skip_reasons or name == self.builder.graph.first:
            return self.skip_reasons.get(name)
        return self._lacks_input(name) or self._unmet_condition(name) or self._passed_limit(name)

    async def _run_in_order(self, sources: dict[str, list[str]]) -> None:
        order = TopologicalSorter(sources)
        order.prepare()
        settled: asyncio.Queue[str] = asyncio.Queue()
        async with asyncio.TaskGroup() as group:
            while order.is_active():
                ready = sorted(order.get_ready())
                runnable = tuple(
                    name for name in ready if not (self._failed_source(name) or self._is_over(name))
                )
                for hooks in self._hooks:
                    await hooks.before_steps(self, runnable)
                for name in ready:
                    step = self._admit(name)
                    if step:
                        task = group.create_task(step.run())
                        task.add_done_callback(partial(lambda name, _: settled.put_nowait(name), name))
                    else:
                        settled.put_nowait(name)
                name = await settled.get()
                if name in self.steps and self.steps[name].output is None:
                    self._failed[name] = name
                elif self._has_held_call(name):
                    self._waiting[name] = name
                order.done(name)

    def _admit(self, name: str) -> Step | None:
        """The step, ready to run, or None once an event says why there is none."""
        try:
            if self._restore(name) or self._waits(name):
                return None
            reason = self.skip_reason(name)
            if reason is None:
                self.steps[name] = self.builder.build(name)
                return self.steps[name]
            failed = self._failed_source(name)
            if failed:
                self._failed[name] = failed
            self.ctx.emit(ev.StepSkipped(step=name, reason=reason))
        except StudioError as error:
            self._failed[name] = name
            self.ctx.emit(ev.StepFinished(step=name, status="failed", error=str(error)))
        return None

    def _is_over(self, name: str) -> bool:
        """Whether the step started in an earlier turn, and has no decided call to go on with."""
        paused, decision = self.builder.paused, self.ctx.decision
        has_started = paused is not None and name in paused.outputs and name not in self.steps
        return has_started and not (decision and decision.is_for(name))

    def _restore(self, name: str) -> bool:
        paused = self.builder.paused
        if paused is None or paused.outputs.get(name) is None or not self._is_over(name):
            return False
        self.steps[name] = self.builder.build(name)
        self.steps[name].output = paused.outputs[name]
        self._restored.add(name)
        self.ctx.emit(
            ev.StepSkipped(step=name, reason=f"it has run since turn {paused.turn}, and does not run again")
        )
        return True

    def _waits(self, name: str) -> bool:
        sources = self.builder.graph.sources[name]
        waiting = next((self._waiting[source] for source in sources if source in self._waiting), None)
        if waiting is None and self._is_over(name) and self._has_held_call(name):
            waiting = name
        if waiting:
            self._waiting[name] = waiting
            self.ctx.emit(ev.StepSkipped(step=name, reason=f"a call of {waiting} waits for a person"))
        return waiting is not None

    def _has_held_call(self, name: str) -> bool:
        held = self.ctx.conversation.state.held
        is_own = any(call.step == name and call.chain.turn == self.builder.began for call in held)
        return is_own or (name in self.steps and self.steps[name].is_waiting)

    def _update_held_calls(self) -> None:
        """Steps that ran beside a held call may have finished since it was stored."""
        state, began = self.ctx.conversation.state, self.builder.began
        if any(call.chain.turn == began for call in state.held):
            chain = self.builder.as_paused()
            held = tuple(
                call.changed(chain=chain) if call.chain.turn == began else call for call in state.held
            )
            self.ctx.tracker.replace(state.changed(held=held))

    def _lacks_input(self, name: str) -> str | None:
        library = self.ctx.library
        error = library.first_error(library.named[name])
        if error:
            return f"it is invalid: {error.brief}"
        failed = self._failed_source(name)
        if failed:
            return (
                f"{failed} is invalid"
                if failed in library.named.keys() - library.skills
                else f"{failed} failed"
            )
        if not self.builder.sources_of(name):
            return f"{' and '.join(self.builder.graph.sources[name])} did not run"
        return self.builder.failed_precondition(name)

    def _unmet_condition(self, name: str) -> str | None:
        when = self.ctx.library.named[name].spec.when
        if when is None:
            return None
        return unmet_reason(when, self.builder.sources_of(name).values(), self.builder.variables(name))

    def _passed_limit(self, name: str) -> str | None:
        depth, limits = self.builder.depth_of(name), self.ctx.limits
        if depth > limits.chain_depth:
            return f"depth {depth} is past chain_depth ({limits.chain_depth})"
        if len(self.steps) >= limits.turn_steps:
            return f"the turn has reached turn_steps ({limits.turn_steps})"
        return None

    def _failed_source(self, name: str) -> str | None:
        """The failed or invalid step that stops this one."""
        graph = self.builder.graph
        if name != graph.first and name not in self.ctx.library.skills:
            return name
        return next((self._failed[step] for step in graph.sources[name] if step in self._failed), None)
