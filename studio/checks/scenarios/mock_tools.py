"""Tools, context and approvals under test. Nothing runs for real unless the scenario names it as live."""

from typing import Any

from pydantic_core import to_jsonable_python

from studio.checks.scenarios.call_matching import arguments_of, fits, format_call
from studio.checks.scenarios.outcomes import Failure
from studio.errors import ToolError
from studio.events import Approval, ApprovalRequested
from studio.library.config import Config, Tool
from studio.library.json_schemas import as_text
from studio.library.scenario import Scenario, ScenarioTurn
from studio.messages import ToolCall, ToolSpec
from studio.replay.recorded import RecordedTools
from studio.replay.recording import Recording
from studio.runtime.supervisor import Deputy, Supervisor
from studio.tools.protocol import ToolContext, Tools

_MISSING_HERE = (ImportError, KeyError, OSError)
"""What loading tools.py raises on a machine that lacks the backend's package, key or service."""


class ScriptedApprovals(Deputy):
    def __init__(self, turn: ScenarioTurn, supervisor: Supervisor) -> None:
        super().__init__(supervisor)
        self.turn = turn

    async def approve(self, request: ApprovalRequested) -> Approval:
        name, arguments = request.call.name, arguments_of(request.call)
        return "once" if any(fits(item, name, arguments) for item in self.turn.approve) else "refuse"


class MockTools:
    """One turn's tools. Offline the recording comes before a live tool, and on real models after it."""

    def __init__(
        self,
        scenario: Scenario,
        turn: ScenarioTurn,
        recording: Recording,
        config: Config,
        live: Tools,
        *,
        offline: bool,
    ) -> None:
        self.scenario, self.turn, self.recording, self.config = scenario, turn, recording, config
        self.live, self.recorded, self.offline = live, RecordedTools(recording, config), offline
        self.failures: list[Failure] = []
        self.notes: list[str] = []

    async def describe(self, name: str) -> ToolSpec:
        """A handler's module is loaded, since its signature is part of the request. Offline, no server starts."""
        declared, is_recorded = self.config.tools.get(name, Tool()), name in self.recording.tools
        if self.offline and not declared.is_own:
            return await self.recorded.describe(name) if is_recorded else ToolSpec(name=name)
        try:
            return await self.live.describe(name)
        except ToolError as error:
            if not is_recorded or (declared.is_own and not isinstance(error.__cause__, _MISSING_HERE)):
                self.failures.append(Failure("tool", f"{name} cannot be used: {error}"))
                raise
            self.notes.append(f"{name} is described as recorded, since it does not load here: {error}")
            return await self.recorded.describe(name)

    async def call(self, name: str, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        if fixture := next(
            (fixture for fixture in self.turn.fixtures if fits(fixture, name, arguments)), None
        ):
            if fixture.error is not None:
                raise ToolError(fixture.error)
            return fixture.returns
        if (fixed := self.config.tools.get(name, Tool()).returns) is not None:
            return fixed
        is_recorded = self.recorded.holds(ToolCall(id="", name=name, arguments=as_text(arguments)))
        if name in self.scenario.live_tools and not (self.offline and is_recorded):
            return await self.live.call(name, arguments, ctx)
        if is_recorded:
            return await self.recorded.call(name, arguments, ctx)
        remedy = f'add [[fixtures]] with tool = "{name}", or let it run with live_tools = ["{name}"]'
        self.failures.append(
            Failure("tool", f"{format_call(name, arguments)} has no fixture or recording; {remedy}")
        )
        raise ToolError("this tool is not available under test")

    def provides(self, key: str) -> bool:
        return self.live.provides(key) or self.recorded.provides(key)

    async def provide(self, key: str, ctx: ToolContext) -> Any:
        is_recorded = self.recorded.provides(key)
        if key in self.scenario.live_context and not (self.offline and is_recorded):
            return await self.live.provide(key, ctx)
        if is_recorded:
            return await self.recorded.provide(key, ctx)
        if (sample := self.config.context[key].sample) is not None:
            return to_jsonable_python(sample)
        remedy = (
            f'set it under [context] (false for none), or let its handler run with live_context = ["{key}"]'
        )
        self.failures.append(Failure("route", f"context {key} has no value, sample or recording; {remedy}"))
        raise ToolError("its handler does not run under test")
