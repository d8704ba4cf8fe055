import asyncio
import json

import pytest

from studio import events as ev
from studio.conversation import Conversation
from studio.replay.recording import Recording
from studio.replay.replay import replay_session, replay_turn
from tests.support.chains import CHARGING, branching, charges, debug, files, run
from tests.support.files import write_files
from tests.support.scripted import Scripted, calls

SCRIPT = {"start": [calls("charge", amount=5), "paid"]}
START, NEXT = {"tools": "charge"}, {"after": "start"}


async def replayed(workspace, trace):
    recording = Recording.model_validate(json.loads(json.dumps(Recording.of(trace).compact())))
    return await replay_turn(workspace, recording, Conversation(), workspace.library())


async def test_a_replay_runs_no_workspace_code(workspace_of):
    config = CHARGING | {"context": {"user": {"handler": "tools:user"}}}
    made = files(config, start=START | {"requires": "user"})
    workspace = workspace_of(made | {"tools.py": made["tools.py"] + "\n    def user(): return 'Ann'"})
    trace = await run(workspace, SCRIPT)
    write_files(workspace.root, {"tools.py": "def charge(): ...\ndef user(): ...\nraise SystemExit"})
    again = await replayed(workspace, trace)
    assert (again.difference, again.trace.finished.reply, charges(workspace)) == (None, "paid", ["5"])
    assert again.trace.first_step.calls[0].source == "recorded"


@pytest.mark.parametrize(
    ("changed", "kind", "step", "line"),
    [
        ({"other": {"triggers": "go"}}, "route", None, "+ other"),
        ({"next": NEXT | {"prompt": "Be new."}}, "prompt", "next", "+ Be new."),
        ({"start": {}}, "tools", "start", "- charge"),
        ({"next": NEXT | {"llm": "best"}}, "model", "next", "+ best"),
        ({"next": NEXT | {"temperature": 1.0}}, "model", "next", "+ temperature 1.0"),
        ({"next": NEXT | {"reasoning_effort": "high"}}, "model", "next", "+ reasoning_effort high"),
        (
            {"next": NEXT | {"when": {"previous_output_contains": "x"}}},
            "route",
            "next",
            "+ next does not run",
        ),
        ({"more": NEXT}, "route", "more", "+ more runs"),
        ({"start": START | {"prompt": "1"}, "next": NEXT | {"prompt": "2"}}, "prompt", "start", "+ 1"),
    ],
)
async def test_the_first_difference(workspace_of, changed, kind, step, line):
    workspace = workspace_of(files(CHARGING, start=START, next=NEXT))
    trace = await run(workspace, SCRIPT)
    write_files(workspace.root, files(CHARGING, **{"start": START, "next": NEXT} | changed))
    difference = (await replayed(workspace, trace)).difference
    assert (difference.kind, difference.step) == (kind, step) and line in difference.lines


async def test_a_refused_call_is_refused_again(workspace_of):
    workspace = workspace_of(
        files(CHARGING | {"tools": {"charge": {"handler": "tools:charge"}}}, start=START)
    )
    again = await replayed(workspace, await run(workspace, SCRIPT))
    assert (again.difference, again.trace.first_step.calls[0].status) == (None, "refused")


async def test_edits_are_made_again_but_hide_no_change(workspace_of):
    def act(pause):
        pause.edit("output", "right")
        pause.edit("prompt", "Edited.")

    workspace = workspace_of(branching())
    await debug(turn := workspace.turn("go", models=Scripted({"start": "left"})), act, skills={"right"})
    assert (await replayed(workspace, turn.trace)).difference is None
    write_files(workspace.root, {"right.toml": 'after = "start"\nprompt = "Changed."'})
    assert "+ Changed." in (await replayed(workspace, turn.trace)).difference.lines


async def test_a_cancelled_turn_is_no_difference(workspace_of):
    workspace = workspace_of(branching())
    session, models = (
        workspace.session(),
        Scripted({"start": "left", "left": lambda _: asyncio.Event().wait()}),
    )
    async for event in (turn := workspace.turn("go", None, session, models=models)):
        if isinstance(event, ev.AttemptStarted) and event.step == "left":
            turn.cancel()
    await run(workspace, session=session)
    assert await replay_session(workspace, session, workspace.library()) == (2, None)
