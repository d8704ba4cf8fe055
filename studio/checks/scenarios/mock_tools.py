"""The toolsets of a turn under test. Nothing runs for real unless the scenario names it as live."""

from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_jsonable_python

from studio.checks.scenarios.call_matching import fits, format_call
from studio.checks.scenarios.outcomes import Failure
from studio.errors import ToolError
from studio.events import Approval, ApprovalRequested
from studio.library.scenario import Scenario, ScenarioTurn
from studio.library.skill import digest
from studio.messages import ToolSpec
from studio.models.dry_run import DRY_RUN
from studio.replay.recorded import RecordedTools
from studio.tools.live import LiveTools
from studio.tools.protocol import ToolContext, Toolset

_MISSING_HERE = (ImportError, KeyError, OSError)
"""What loading tools.py raises on a machine that lacks the backend's package, key or service."""


@dataclass
class MockTools(Toolset):
    """A scenario's fixtures. It also describes the tools, and collects what the other toolsets lacked."""

    scenario: Scenario
    turn: ScenarioTurn
    recorded: RecordedTools
    live: LiveTools
    offline: bool
    failures: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    source = "fixture"

    def toolsets(self) -> list[Toolset]:
        """Offline the recording comes before a live tool, and on real models after it."""
        either = [self.recorded, _PermittedTools(self)]
        return [self, self.live.fixed(), *(either if self.offline else reversed(either)), _NoAnswer(self)]

    async def approve(self, request: ApprovalRequested) -> Approval:
        name, arguments = request.call.name, request.call.parsed_arguments
        if any(fits(call, name, arguments) for call in self.turn.approve):
            return "once"
        return "wait" if any(fits(call, name, arguments) for call in self.turn.leave_waiting) else "refuse"

    async def describe(self, name: str) -> ToolSpec:
        """A handler's module is loaded, since its signature is part of the request. Offline, no server starts."""
        declared, recorded = self.live.declared(name), await self.recorded.describe(name)
        if self.offline and not (declared.is_own or self.live.config.api_of(name)):
            return recorded or ToolSpec(name=name)
        try:
            return await self.live.describe(name)
        except ToolError as error:
            if not recorded or (declared.is_own and not isinstance(error.__cause__, _MISSING_HERE)):
                self.failures.append(Failure("tool", f"{name} cannot be used: {error}"))
                raise
            self.notes.append(f"{name} is described as recorded, since it does not load here: {error}")
            return recorded

    def handles(self, name: str, arguments: dict[str, Any], step: str) -> bool:
        return any(fits(fixture, name, arguments) for fixture in self.turn.fixtures)

    async def call(self, name: str, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        fixture = next(fixture for fixture in self.turn.fixtures if fits(fixture, name, arguments))
        if fixture.error is not None:
            raise ToolError(fixture.error)
        return fixture.returns

    def judges(self, guard: str, digest: str) -> bool:
        """On real models a guard is live: its handler runs here, and the engine asks about its rubric."""
        return self.offline or self.live.judges(guard, digest)

    async def guard(self, name: str, text: str, ctx: ToolContext) -> str | None:
        if not self.offline:
            return await self.live.guard(name, text, ctx)
        if self.recorded.judges(name, digest(text)):
            return await self.recorded.guard(name, text, ctx)
        if self.turn.llm == DRY_RUN:
            self.notes.append(f"guard {name} is left out of a dry run")
        else:
            remedy = "`studio test --record` asks it"
            self.failures.append(
                Failure("reply", f"guard {name} has no recorded verdict on this text; {remedy}")
            )
        return None


class _PermittedTools(Toolset):
    def __init__(self, mocks: MockTools) -> None:
        self.scenario, self.live = mocks.scenario, mocks.live

    def handles(self, name: str, arguments: dict[str, Any], step: str) -> bool:
        return name in self.scenario.live_tools and not self.live.runs_script(name)

    async def call(self, name: str, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        return await self.live.call(name, arguments, ctx)

    def provides(self, key: str) -> bool:
        return key in self.scenario.live_context and self.live.provides(key)

    async def provide(self, key: str, ctx: ToolContext) -> Any:
        return await self.live.provide(key, ctx)


class _NoAnswer(Toolset):
    """Takes whatever is left, and fails the scenario with the remedy. A context key's `sample` still counts."""

    source = "fixture"

    def __init__(self, mocks: MockTools) -> None:
        self.failures, self.live = mocks.failures, mocks.live

    def handles(self, name: str, arguments: dict[str, Any], step: str) -> bool:
        return True

    async def call(self, name: str, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        remedy = f'add [[fixtures]] with tool = "{name}"'
        if not self.live.runs_script(name):  # Only a person can let a script run.
            remedy += f', or let it run with live_tools = ["{name}"]'
        self.failures.append(
            Failure("tool", f"{format_call(name, arguments)} has no fixture or recording; {remedy}")
        )
        raise ToolError("this tool is not available under test")

    def provides(self, key: str) -> bool:
        return self.live.provides(key)

    async def provide(self, key: str, ctx: ToolContext) -> Any:
        if (sample := self.live.config.context[key].sample) is not None:
            return to_jsonable_python(sample)
        remedy = (
            f'set it under [context] (false for none), or let its handler run with live_context = ["{key}"]'
        )
        self.failures.append(Failure("route", f"context {key} has no value, sample or recording; {remedy}"))
        raise ToolError("its handler does not run under test")
