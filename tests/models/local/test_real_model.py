"""The example workspace on the real embedded model, which is downloaded on first use."""

import json

from studio.events import Options
from studio.workspace import Workspace

SMOL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"


async def ask(workspace, message):
    turn = workspace.turn(message, Options(llm=SMOL))
    pieces = [event.text async for event in turn if event.type == "text_delta"]
    assert turn.trace.finished.status == "ok", turn.trace.finished.error
    return turn.trace, pieces


def calls(trace):
    return [(one.call.name, one.status) for one in trace.first_step.calls]


async def test_a_call_is_made_and_its_result_is_streamed_as_the_reply(example):
    trace, pieces = await ask(Workspace(example), "What is the wifi password?")
    assert calls(trace) == [("get_house_guide", "ok")]
    assert "saltwater" in trace.finished.reply
    assert len(pieces) > 5
    assert "".join(pieces).strip() == trace.finished.reply


async def test_a_refused_call_is_not_reported_as_done(example):
    trace, _ = await ask(Workspace(example), "Please cancel my booking")
    assert calls(trace) == [("cancel_booking", "refused")]
    assert "could not" in trace.finished.reply


async def test_an_output_schema_holds_the_answer(workspace_of):
    output = 'output = { type = "array", minItems = 2, maxItems = 2, items = { enum = ["red", "blue"] } }'
    workspace = workspace_of({"colours.toml": f'route = "fallback"\ntemperature = 0\n{output}'})
    trace, _ = await ask(workspace, "Name two colours")
    assert len(trace.attempts) == 1
    assert set(json.loads(trace.finished.reply)) <= {"red", "blue"}
