"""Running one scenario, on its recording or on real models."""

from collections.abc import Iterator
from dataclasses import replace

from studio import events as ev
from studio.checks.scenarios import expectations
from studio.checks.scenarios.attachments import attached_files
from studio.checks.scenarios.env import ScenarioEnv, options_of
from studio.checks.scenarios.files import ScenarioFile
from studio.checks.scenarios.llm_judge import judge
from studio.checks.scenarios.mock_tools import MockTools
from studio.checks.scenarios.outcomes import STAGES, Failure, Outcome, Stage
from studio.checks.scenarios.own_calls import afterwards_failures, is_recording_of, make_call, require_answers
from studio.checks.scenarios.rate_limit import RateLimitedModels
from studio.checks.scenarios.rule_expectations import rule_failures
from studio.checks.scenarios.simulated_user import next_message
from studio.checks.scenarios.whole_conversation import conversation_failures
from studio.conversation import Conversation, new_id
from studio.errors import ModelError, StudioError, describe
from studio.library.scenario import Expect, ExpectedCall, ScenarioTurn, SharedExpect, SimulatedUser
from studio.library.skill import digest
from studio.library.toml.spans import KeyPath
from studio.models.client import ModelClient
from studio.models.dry_run import DRY_RUN
from studio.replay.debug_edits import RecordedEdits
from studio.replay.divergence import first_divergence
from studio.replay.recorded import RecordedModels, RecordedTools
from studio.replay.recorded_nearby import RecordedNearby
from studio.replay.recording import RecordedCall, Recording
from studio.replay.recording_file import Ending, Judgement, RecordedTurn
from studio.runtime.turn import Turn
from studio.trace import TurnTrace, total_cost

_NOT_RECORDED = RecordedTurn(message="")
_STAGES: dict[str, Stage] = {"route": "route", "tools": "tool", "results": "tool", "guards": "reply"}


class ScenarioRun:
    """Plays a scenario's turns in one conversation, and checks each and then the whole."""

    def __init__(
        self,
        env: ScenarioEnv,
        file: ScenarioFile,
        recording: list[RecordedTurn],
        models: RateLimitedModels | None = None,
    ) -> None:
        """With no `models` the run is offline, and the recording answers."""
        assert file.scenario
        self.env, self.scenario, self.recording, self.models = env, file.scenario, recording, models
        self.outcome = Outcome(file, live=models is not None)
        self.fresh: list[RecordedTurn] = []
        """What a live run would record."""
        self.is_whole = False
        """Whether it ran to its end."""
        # Tools keep a run's world apart by this id, so no two runs may share one.
        self._conversation = Conversation(self.scenario.earlier, new_id(8))
        self._traces = self.outcome.traces if env.keep_events else []
        self._replays = models is None and self.scenario.needs_recording
        self.outcome.lacks_recording = self._replays and not recording

    async def run(self) -> Outcome:
        outcome = self.outcome
        try:
            setup = await self._set_up()
            if await self._scripted_turns() and await self._simulated_turns():
                await self._finish(setup)
        except StudioError as error:
            outcome.error = describe(error)
        outcome.notes = list(dict.fromkeys(outcome.notes))
        if outcome.status == "passed":
            outcome.events = []
            if self.scenario.known_failure:
                outcome.notes.append("it passes now, so its known_failure can go")
        return outcome

    async def _set_up(self) -> tuple[RecordedCall, ...]:
        if self._replays:
            return ()
        require_answers(self.scenario, self.env.library.config)
        made = []
        for call in self.scenario.setup:
            made.append(await self._call(call))
            if made[-1].status != "ok":
                raise StudioError(f"setup: {call.tool} failed: {made[-1].error}")
        return tuple(made)

    async def _scripted_turns(self) -> bool:
        for turn in self.scenario.turns:
            if not await self._checked_turn(turn):
                return False
        return True

    async def _simulated_turns(self) -> bool:
        user = self.scenario.user
        if user is None:
            return True
        if self.models is None:
            return await self._recorded_user(user)
        llm = user.llm or self.env.library.config.agent(self.scenario.agent).llm
        for _ in range(user.max_turns):
            message = await next_message(self._client(), llm, user.goal, self._conversation.history)
            if message is None:
                break
            if not await self._checked_turn(ScenarioTurn(message=message)):
                return False
            self.fresh[-1] = self.fresh[-1].changed(simulated=True)
            if self._conversation.turns[-1].status != "ok":
                break
        if not self._traces:
            raise StudioError(
                "the simulated user left without a word; reword its goal, or choose another llm"
            )
        return True

    async def _recorded_user(self, user: SimulatedUser) -> bool:
        if not self.recording:
            raise self._not_recorded("it")
        rest = self.recording[len(self.scenario.turns) :]
        if self.recording[-1].ending.goal != digest(user.goal):
            return self._stale("the user's goal", ("user", "goal"))
        if len(rest) > user.max_turns or not all(turn.simulated for turn in rest):
            return self._stale("the number of turns", ("user",))
        for recorded in rest:
            if not await self._checked_turn(ScenarioTurn(message=recorded.message)):
                return False
        return True

    async def _finish(self, setup: tuple[RecordedCall, ...]) -> None:
        """Judge the conversation as a whole."""
        scenario, outcome, expect = self.scenario, self.outcome, self.scenario.expect
        kept = Ending()
        if self._replays and len(self.recording) == len(self._traces):
            kept = self.recording[-1].ending
            is_same = len(kept.setup) == len(scenario.setup)
            if not (is_same and all(map(is_recording_of, kept.setup, scenario.setup))):
                self._stale("its setup", ("setup",))
                return
        afterwards = tuple([await self._afterwards(call, kept) for call in expect.afterwards])
        failures = [
            *afterwards_failures(expect.afterwards, afterwards),
            *conversation_failures(scenario, self._conversation, self._traces),
        ]
        took = None if self._replays else sum(outcome.seconds)
        try:
            judgement = await self._judgement(expect, scenario.judge, self._traces, kept.judgement)
            failures += _verdict_failures(expect, judgement, outcome.cost, took)
        finally:
            self._add(failures, 0)
        if self.models:
            goal = digest(scenario.user.goal) if scenario.user else None
            ending = Ending(goal=goal, setup=setup, afterwards=afterwards, judgement=judgement)
            self.fresh[-1] = self.fresh[-1].changed(ending=ending)
        self.is_whole = True
        if self.env.keep_events:
            outcome.recording = self.fresh or self.recording

    async def _afterwards(self, call: ExpectedCall, kept: Ending) -> RecordedCall:
        """A replay has changed nothing, so only the recording knows what the conversation left behind."""
        if not self._replays:
            return await self._call(call)
        for recorded in kept.afterwards:
            if is_recording_of(recorded, call):
                return recorded
        raise self._not_recorded(f"what {call.tool} returns afterwards")

    async def _call(self, call: ExpectedCall) -> RecordedCall:
        return await make_call(self.env, self.scenario, call, self._conversation)

    def _stale(self, what: str, key: KeyPath) -> bool:
        remedy = f"`studio test --record {self.outcome.file.name}` records it again"
        self._add([Failure("prompt", f"{what} changed since it was recorded; {remedy}", key)], 0)
        return False

    def _not_recorded(self, what: str) -> StudioError:
        return StudioError(
            f"{what} is not recorded; `studio test --record {self.outcome.file.name}` records it"
        )

    def _add(self, failures: list[Failure], number: int) -> None:
        failures.sort(key=lambda item: STAGES.index(item.stage))
        self.outcome.failures += [replace(failure, turn=number) for failure in dict.fromkeys(failures)]

    async def _checked_turn(self, turn: ScenarioTurn) -> bool:
        number = len(self._traces) + 1
        recorded = self.recording[number - 1] if number <= len(self.recording) else _NOT_RECORDED
        failures: list[Failure] = []
        try:
            return await self._turn(self.scenario.settled(turn), recorded, failures)
        except StudioError as error:
            raise StudioError(f"turn {number}: {describe(error)}") from error
        finally:
            self._add(failures, number)

    async def _turn(self, turn: ScenarioTurn, recorded: RecordedTurn, failures: list[Failure]) -> bool:
        """Run a turn and add its failures. False if the turns after it would prove nothing."""
        env, replaying = self.env, self.models is None and turn.llm != DRY_RUN
        offline, config = self.models is None, env.library.config
        answers, results = self._replayers(recorded)
        tools = MockTools(self.scenario, turn, results, env.tools, offline)
        if self.models and (router_llm := config.agent(turn.agent).router_llm):
            # Or start-up would use up router_timeout, and change the route.
            await self.models.warm_up(router_llm)
        waited = self.models.waited if self.models else 0.0
        trace = await self._play(turn, tools, answers if replaying else None, recorded)
        took = max(0.0, trace.elapsed - (self.models.waited - waited if self.models else 0.0))
        cost = trace.cost
        self.outcome.seconds.append(took)
        self.outcome.cost = total_cost([self.outcome.cost, cost])
        self.outcome.notes += [*tools.notes, *(trace.route.notes if trace.route else ())]

        expect, any_mode = self._expected(turn), env.mode is not None
        failures += tools.failures
        failures += expectations.route_failures(expect, trace, any_mode=any_mode)
        failures += expectations.plan_failures(expect, trace, any_mode=any_mode)
        failures += expectations.forbidden_calls(expect, trace)
        if tools.failures or (replaying and not self._matches(recorded, trace, failures)):
            return False
        if error := unanswered(trace):
            raise StudioError(error)
        failures += expectations.chain_failures(expect, trace)
        failures += expectations.missing_calls(expect, trace)
        failures += rule_failures(expect, trace)
        failures += expectations.state_failures(expect, trace)
        failures += expectations.reply_failures(expect, trace)
        failures += expectations.invented_facts(expect, self._conversation, trace)
        if expect.only_calls:
            failures += expectations.other_calls(expect.calls, expect.may_call, trace)
        judgement = await self._judgement(expect, turn.judge, [trace], recorded.judgement)
        failures += _verdict_failures(expect, judgement, cost, None if replaying else took)
        if self.models:
            self.fresh.append(RecordedTurn.judged(trace, judgement))
        return True

    def _replayers(self, recorded: RecordedTurn) -> tuple[RecordedModels, RecordedTools]:
        kept = recorded.changed(guards=()) if self.models else recorded
        return RecordedModels(recorded), RecordedTools(kept, self.env.library.config, asks=True)

    async def _play(
        self, turn: ScenarioTurn, tools: MockTools, answers: RecordedModels | None, recorded: RecordedTurn
    ) -> TurnTrace:
        running = self.env.workspace.turn(
            turn.message,
            options_of(turn, self.env.mode),
            self._conversation,
            attachments=attached_files(turn, self.env.workspace.root, self.env.unsaved),
            supervisor=self.env.supervisor,
            approve=tools.approve,
            library=self.env.library,
            models=answers or self.models,
            toolsets=tools.toolsets(),
        )
        if answers:
            running.watch(RecordedNearby(recorded))
        if recorded.edits and (self.models is None or turn.llm == DRY_RUN):
            running.watch(RecordedEdits(recorded.edits))
        running.observe(self._keep)
        self.outcome.replies.append((await running.wait()).reply)
        return running.trace

    def _keep(self, turn: Turn, event: ev.Event) -> None:
        if isinstance(event, ev.TurnStarted) and self._conversation.latest:
            self._traces.append(self._conversation.latest)
            self.outcome.messages.append(event.message)
        if self.env.keep_events and not isinstance(event, ev.TRANSIENT):
            self.outcome.events.append(event)

    def _expected(self, turn: ScenarioTurn) -> Expect:
        """Which model answers is not the agent's doing when the caller has chosen it."""
        is_chosen = self.models and self.models.llm
        return turn.expect.model_copy(update={"model": None}) if is_chosen else turn.expect

    def _matches(self, recorded: RecordedTurn, trace: TurnTrace, failures: list[Failure]) -> bool:
        if recorded is _NOT_RECORDED:
            raise StudioError(
                f"it is not recorded; `studio test --record {self.outcome.file.name}` records it, "
                f'and with llm = "{DRY_RUN}" a check of the route alone needs no recording'
            )
        if (change := first_divergence(recorded, Recording.of(trace))) is None:
            return True
        if not (change.kind == "route" and any(failure.stage == "route" for failure in failures)):
            stage, headline = _STAGES.get(change.kind, "prompt"), f"{change.headline} (- recorded, + now)"
            if change.kind not in ("message", "results"):
                headline += "\nif that is meant, `studio test --accept` updates the recording with no model"
            failures.append(Failure(stage, headline, diff="\n".join(change.lines)))
        return False

    async def _judgement(
        self, expect: SharedExpect, llm: str | None, traces: list[TurnTrace], kept: Judgement | None
    ) -> Judgement | None:
        if not (expect.rubric and llm and traces[-1].finished and traces[-1].finished.status == "ok"):
            return None
        if self.models is None:
            if kept and (kept.rubric, kept.judge) == (expect.rubric, llm):
                return kept
            remedy = f"`studio test --record {self.outcome.file.name}` asks the judge"
            raise StudioError(f"this rubric has no recorded verdict; {remedy}")
        try:
            return await judge(self._client(), llm, expect.rubric, *traces)
        except ModelError as error:
            raise StudioError(f"the judge ({llm}) did not decide: {error}") from error

    def _client(self) -> ModelClient:
        assert self.models
        return replace(
            self.env.workspace.model_client(self.env.library, self.env.supervisor), models=self.models
        )


def _verdict_failures(
    expect: SharedExpect, judgement: Judgement | None, cost: float | None, took: float | None
) -> Iterator[Failure]:
    yield from expectations.bound_failures(expect, cost, took)
    if judgement and not judgement.passed:
        message = f"{judgement.judge} says that the reply misses its rubric: {judgement.reason}"
        yield Failure("reply", message, ("expect", "rubric"))
    if expect.max_cost is not None and cost is None:
        raise StudioError("max_cost cannot be checked, since the model's price is unknown; remove it")


def unanswered(trace: TurnTrace) -> str | None:
    """The error of a step that no model answered. That says nothing of the skills."""
    for step in trace.steps.values():
        last = step.attempts[-1].finished if step.attempts else None
        if step.finished and step.finished.error and last and last.status != "ok" and last.usage is None:
            return step.finished.error
    return None
