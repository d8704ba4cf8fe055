"""The calls that a scenario makes itself: `setup` before the conversation, and `afterwards` once it has ended."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from studio.checks.scenarios.call_matching import fits, format_call
from studio.checks.scenarios.env import ScenarioEnv, options_of
from studio.checks.scenarios.mock_tools import MockTools
from studio.checks.scenarios.outcomes import Failure
from studio.conversation import Conversation
from studio.errors import StudioError
from studio.library.config import Config
from studio.library.json_data.fields import has_fields
from studio.library.json_data.values import as_text
from studio.library.scenario import ExpectedCall, FinalCall, Scenario, ScenarioTurn
from studio.library.tool_table import Tool
from studio.messages import ToolCall
from studio.replay.recorded import RecordedTools
from studio.replay.recording import RecordedCall, Recording
from studio.text import fold, one_line


def arguments_for(call: ExpectedCall) -> dict[str, Any]:
    return dict(to_jsonable_python(call.arguments))


def is_recording_of(recorded: RecordedCall, call: ExpectedCall) -> bool:
    return recorded.call.identity == ToolCall.of(call.tool, arguments_for(call)).identity


def require_answers(scenario: Scenario, config: Config) -> None:
    """Raise StudioError for a call that could not be made, before any model is paid for."""
    for call in (*scenario.setup, *scenario.expect.afterwards):
        is_fixed = config.tools.get(call.tool, Tool()).returns is not None
        has_fixture = any(fits(fixture, call.tool, arguments_for(call)) for fixture in scenario.fixtures)
        if not (is_fixed or has_fixture or call.tool in scenario.live_tools):
            raise StudioError(f'the scenario itself calls {call.tool}; add "{call.tool}" to live_tools')


async def make_call(
    env: ScenarioEnv, scenario: Scenario, call: ExpectedCall, conversation: Conversation
) -> RecordedCall:
    """Call the tool in the run's session, outside any agent's permission. A recording never answers."""
    turn = scenario.settled(ScenarioTurn())
    nothing = RecordedTools(Recording(message=""), env.library.config)
    toolsets = MockTools(scenario, turn, nothing, env.tools, offline=False).toolsets()
    arguments = as_text(arguments_for(call))
    made = await env.workspace.run_tool(
        call.tool, arguments, options_of(turn), conversation, library=env.library, toolsets=toolsets
    )
    if made.detail or not made.ran:
        raise StudioError(f"the scenario's own call of {call.tool} failed: {made.detail or made.result}")
    recorded = RecordedCall(name=call.tool, arguments=arguments, result=made.result)
    return recorded if made.status == "ok" else recorded.changed(status="error", error=made.error)


def afterwards_failures(wanted: Sequence[FinalCall], made: Sequence[RecordedCall]) -> Iterator[Failure]:
    for index, (call, result) in enumerate(zip(wanted, made, strict=True)):
        if _holds(call, result):
            continue
        if call.error:
            should = "fail"
        elif call.returns is None:
            should = "succeed"
        else:
            should = f"return {as_text(to_jsonable_python(call.returns))}"
        name = format_call(call.tool, arguments_for(call))
        message = f"afterwards, expected {name} to {should}, got {one_line(result.result, 400)}"
        yield Failure("tool", message, ("expect", "afterwards", index))


def _holds(call: FinalCall, made: RecordedCall) -> bool:
    if call.error:
        return made.status == "error" and (call.error is True or fold(call.error) in fold(made.result))
    if made.status != "ok":
        return False
    wanted = to_jsonable_python(call.returns)
    if wanted is None or wanted == made.result:
        return True
    try:
        return has_fields(json.loads(made.result), wanted)
    except (ValueError, RecursionError):
        return False
