import asyncio

import pytest

from studio import events as ev
from studio.debug.breakpoints import Breakpoints
from studio.debug.debugger import Debugger
from studio.debug.pause import request_as_text
from studio.errors import InputError, ModelError
from studio.models.protocol import Target
from studio.replay.replay import replay_session
from tests.support.chains import CHARGING, branching, charges, debug, files, states
from tests.support.peers import eventually
from tests.support.scripted import Scripted, calls

PAYING = {"start": [calls("charge", amount=5), lambda request: request.messages[-1].content]}


@pytest.fixture
def shop(workspace_of):
    other = {"tools": ["charge", "memory_save"], "triggers": "other"}
    return workspace_of(files(CHARGING, start={"tools": "charge"}, other=other, staff={"audience": "staff"}))


class TwoModels(Scripted):
    def targets(self, request):
        return [Target("first"), Target("second")]


@pytest.mark.parametrize("paused_at", ["left", "right"])
async def test_editing_the_previous_output_fires_the_other_branch(workspace_of, paused_at):
    turn = workspace_of(branching()).turn("go", models=Scripted({"start": "left"}))

    def act(pause):
        assert (pause.forecast() is None) == (paused_at == "left")
        pause.edit("output", "right")
        assert (pause.forecast() is None) == (paused_at == "right")
        assert pause.request().messages[-1].content.endswith("right")

    await debug(turn, act, skills={paused_at})
    assert states(turn.trace) == {"start": "ok", "left": "skipped", "right": "ok", "join": "ok"}
    assert [(one.step, one.what, one.before, one.after) for one in turn.trace.edits] == [
        ("start", "output", "left", "right")
    ]


async def test_next_stops_before_each_step_that_will_run(workspace_of):
    turn = workspace_of(branching()).turn("go", models=Scripted({"start": "left"}))
    assert [spot.step for spot in await debug(turn, lambda _: "next", "next")] == ["start", "left", "join"]


async def test_into_stops_at_each_call(shop):
    spots = await debug(shop.turn("go", models=Scripted(PAYING)), lambda _: "into", route=True)
    assert [spot.point for spot in spots] == ["route", "step", "model", "tool", "result", "model"]


@pytest.mark.parametrize("point", ["step", "model"])
async def test_the_request_that_is_read_is_the_one_that_is_sent(shop, point):
    models, read = Scripted(), []

    def act(pause):
        if pause.spot.point == point:
            pause.edit("prompt", "Be terse.")
            pause.edit("model", "best")
            read.append(pause.request())
        return "into"

    await debug(turn := shop.turn("go", models=models), act, "into")
    assert models.requests == read
    assert all(part in request_as_text(read[0]) for part in ("model: best", "Be terse.", "offers charge"))
    plan = turn.trace.first_step.started.plan
    assert (plan.prompt, plan.llm, plan.tools) == ("Be terse.", "best", ("charge",))


async def test_the_request_that_is_read_has_every_setting(workspace_of):
    workspace, shown = workspace_of(files(start={"reasoning_effort": "high", "max_tokens": 9})), []
    turn = workspace.turn("go", models=Scripted())
    await debug(turn, lambda pause: shown.append(request_as_text(pause.request())), skills={"start"})
    assert "max_tokens: 9   reasoning_effort: high" in shown[0]


async def test_an_edited_route_keeps_preconditions_and_authority(shop):
    def act(pause):
        for route, reason in {"staff": "is for staff", "othr": "did you mean 'other'"}.items():
            with pytest.raises(InputError, match=reason):
                pause.edit("route", route)
        pause.edit("route", "other")

    turn = shop.turn("go", models=Scripted({"other": [calls("memory_save", key="a", value="b"), "done"]}))
    await debug(turn, act, route=True)
    step = turn.trace.first_step
    assert (turn.trace.route.tier, step.name, step.started.plan.tools) == ("edited", "other", ("charge",))
    assert step.calls[0].status == "refused"


async def test_edited_arguments_are_checked_and_used(shop):
    def act(pause):
        with pytest.raises(InputError, match="schema"):
            pause.edit("arguments", '{"amount": "all"}')
        pause.edit("arguments", '{"amount": 7}')

    await debug(turn := shop.turn("go", models=Scripted(PAYING)), act, tools={"charge"})
    assert (charges(shop), turn.trace.finished.reply) == (["7"], "charged 7")


@pytest.mark.parametrize(("point", "charged"), [("tool", []), ("result", ["5"])])
async def test_a_result_replaces_the_call_or_its_answer(shop, point, charged):
    turn = shop.turn("go", models=Scripted(PAYING))
    await debug(
        turn, lambda pause: pause.edit("result", "declined") if pause.spot.point == point else "into", "into"
    )
    assert (charges(shop), turn.trace.finished.reply) == (charged, "declined")


async def test_skipping_a_step(workspace_of):
    turn = workspace_of(branching()).turn("go", models=Scripted({"start": "left right"}))
    await debug(turn, lambda pause: pause.edit("skip"), skills={"left"})
    assert states(turn.trace) == {"start": "ok", "left": "skipped", "right": "ok", "join": "ok"}


async def test_making_the_model_fail_tries_the_fallback(shop):
    await debug(
        turn := shop.turn("go", models=(models := TwoModels())),
        lambda pause: pause.edit("fail"),
        skills={"start"},
    )
    assert [(one.model, one.status) for one in turn.trace.attempts] == [("first", "failed"), ("second", "ok")]
    assert len(models.requests) == 1


async def test_a_failure_pauses_and_an_output_can_stand_in(workspace_of):
    turn = workspace_of(branching()).turn("go", models=Scripted({"start": ModelError("down")}))
    spots = await debug(
        turn, lambda pause: pause.edit("output", "left") if pause.values else None, failure=True
    )
    assert [("down" in spot.failure) for spot in spots] == [True, True]
    assert (turn.trace.finished.status, states(turn.trace)["left"]) == ("ok", "ok")


async def test_a_tool_that_fails_pauses(shop):
    turn = shop.turn("go", models=Scripted({"start": [calls("charge"), "sorry"]}))
    assert [spot.tool for spot in await debug(turn, lambda _: None, failure=True)] == ["charge"]


async def test_an_edited_output_must_meet_the_schema_and_come_in_time(workspace_of):
    workspace = workspace_of(files(start={"output": {"type": "object"}}, next={"after": "start"}))
    pauses = []

    def act(pause):
        pauses.append(pause)
        with pytest.raises(InputError, match="not JSON"):
            pause.edit("output", "words")

    await debug(turn := workspace.turn("go", models=Scripted({"start": "{}"})), act, skills={"next"})
    with pytest.raises(InputError, match="too late"):
        pauses[0].edit("output", "{}")
    assert turn.trace.edits == []


async def test_other_branches_wait_and_stopping_ends_them_all(workspace_of):
    workspace = workspace_of(
        files(CHARGING, a={"after": "start", "tools": "charge"}, b={"after": "start", "tools": "charge"})
    )
    turn = workspace.turn("go", models=Scripted({name: [calls("charge", amount=1), "ok"] for name in "ab"}))
    turn.watch(Debugger(Breakpoints(tools={"charge"})))
    pauses = 0
    async for event in turn:
        if isinstance(event, ev.Paused):
            pauses += 1
            await eventually(lambda: all(turn.trace.steps[name].started for name in "ab"))
            turn.cancel()
    assert (pauses, charges(workspace), turn.trace.paused) == (1, [], None)
    assert states(turn.trace) == {"start": "ok", "a": "cancelled", "b": "cancelled"}


async def test_an_hour_at_each_pause_meets_no_timeout_and_is_not_timed(workspace_of, loopback, monkeypatch):
    from tests.support.loopback import Call, Reply

    loopback.answer(Reply(calls=[Call("charge", {"amount": 1})]), "paid")
    config = CHARGING | {"providers": {"lab": {"type": "openai", "api_base": loopback.url}}}
    workspace = workspace_of(files(config, start={"tools": "charge", "llm": "lab/m"}))
    loop, passed = asyncio.get_running_loop(), [0]
    real = loop.time
    monkeypatch.setattr(loop, "time", lambda: real() + passed[0])
    for module in ("turn_context",):
        monkeypatch.setattr(
            f"studio.runtime.{module}.time", type("Clock", (), {"monotonic": loop.time, "time": real})
        )

    def act(pause):
        passed[0] += 3600
        return "into"

    assert len(await debug(turn := workspace.turn("go"), act, "into")) == 6
    assert (turn.trace.finished.reply, turn.trace.first_step.calls[0].status) == ("paid", "ok")
    assert turn.trace.elapsed < 3600


async def test_any_finished_step_s_output_can_be_edited_from_a_later_pause(workspace_of):
    steps = files(middle={"after": "start"}, last={"after": "middle", "when": "steps.start == 'edited'"})
    turn = workspace_of(steps).turn("go", models=Scripted())

    def act(pause):
        assert [field.step for field in pause.values if field.what == "output"] == ["middle", "start"]
        assert pause.forecast()
        pause.edit("output", "edited", "start")

    await debug(turn, act, skills={"last"})
    assert (states(turn.trace)["last"], turn.trace.steps["start"].text) == ("ok", "edited")


@pytest.mark.parametrize("point", ["step", "model"])
async def test_a_call_in_the_model_s_place_meets_the_gate(workspace_of, point):
    config = CHARGING | {"tools": {"charge": {"handler": "tools:charge", "approval": "confirm"}}}
    workspace = workspace_of(files(config, start={"tools": "charge", "llm": "dry-run"}))
    session = workspace.session()

    def act(pause):
        if pause.spot.point == point:
            for text, reason in {"memory_save {}": "not a tool of this step", "charge {}": "schema"}.items():
                with pytest.raises(InputError, match=reason):
                    pause.edit("call", text)
            pause.edit("call", 'charge {"amount": 5}')
        return "into"

    await debug(turn := workspace.turn("go", None, session), act, "into")
    assert (turn.trace.calls[0].status, charges(workspace)) == ("waiting", [])
    await workspace.turn("yes", None, session).wait()
    assert charges(workspace) == ["5"]
    assert await replay_session(workspace, session, workspace.library()) == (2, None)
