import asyncio

import pytest

from studio import events as ev
from studio.conversation import Conversation
from studio.errors import ModelError
from tests.support.chains import CHARGING, branching, files, run, states
from tests.support.scripted import Scripted, calls

SEVERITY = {"type": "object", "required": ["severity"]}


@pytest.mark.parametrize(
    ("when", "output", "holds"),
    [
        ({"previous_output_contains": "STRASSE"}, "die Straße", True),
        ({"previous_output_contains": "deep"}, "shallow", False),
        ({"previous_output_matches": r"T-\d+"}, "see T-14", True),
        ({"previous_output_matches": "/^yes$/i"}, "YES", True),
        ({"previous_output_json": {"a": 1}}, '```json\n{"a": 1, "b": 2}\n```', True),
        ({"previous_output_json": {"a": 1}}, '{"a": true}', False),
        ({"previous_output_json": {"a": 1}}, "{}", False),
        ({"previous_output_contains": "a", "previous_output_matches": "b"}, "a", False),
        ({"not": {"previous_output_contains": "fine"}}, "all fine", False),
        ({"not": {"previous_output_contains": "fine"}}, "broken", True),
        ({"tool_succeeded": "charge"}, "no call", False),
        ({"tool_succeeded": "charge"}, [calls("charge", amount=1), "paid"], True),
        ({"tool_succeeded": "charge"}, [calls("charge", amount="one"), "unpaid"], False),
    ],
)
async def test_conditions(workspace_of, when, output, holds):
    workspace = workspace_of(
        files(CHARGING, start={"tools": "charge"}, next={"after": "start", "when": when})
    )
    trace = await run(workspace, {"start": output})
    assert states(trace)["next"] == ("ok" if holds else "skipped")


async def test_a_join_gets_the_finished_outputs_labelled_in_after_order(workspace_of):
    join = {"after": ["b", "never", "a"], "prompt": "{{previous_output}}|{{steps.never}}|{{steps.start}}"}
    never = {"after": "start", "when": {"previous_output_contains": "no"}}
    workspace = workspace_of(files(a={"after": "start"}, b={"after": "start"}, never=never, join=join))
    trace = await run(workspace, {"start": "S", "a": "A", "b": "B"})
    assert trace.steps["join"].started.plan.prompt == "[b]\nB\n\n[a]\nA||S"
    assert trace.steps["join"].started.depth == 2


async def test_a_step_gets_the_message_and_previous_output_that_its_prompt_does_not_name(workspace_of):
    trace = await run(workspace_of(files(next={"after": "start"})), {"start": "FOUND"}, message="ASKED")
    assert "ASKED" in trace.steps["next"].started.input and "FOUND" in trace.steps["next"].started.input


async def test_a_parallel_branch_is_never_in_steps_however_fast_it_is(workspace_of):
    late = {"after": "middle", "prompt": "<{{steps.fast}}>"}
    trace = await run(workspace_of(files(fast={"after": "start"}, middle={"after": "start"}, late=late)))
    assert trace.steps["late"].started.plan.prompt == "<>"


async def test_a_failure_stops_only_what_depends_on_it(workspace_of):
    chain = files(
        bad={"after": "start"}, good={"after": "start"}, on={"after": "good"}, join={"after": ["bad", "good"]}
    )
    trace = await run(workspace_of(chain), {"bad": ModelError("down")})
    assert states(trace) == {"start": "ok", "bad": "failed", "good": "ok", "on": "ok", "join": "skipped"}
    assert (trace.steps["join"].skipped, trace.finished.status) == ("bad failed", "failed")


async def test_a_cycle_is_skipped_and_the_rest_runs(workspace_of):
    trace = await run(
        workspace_of(files(a={"after": ["start", "b"]}, b={"after": "a"}, fine={"after": "start"}))
    )
    assert states(trace) == {"start": "ok", "a": "skipped", "b": "skipped", "fine": "ok"}
    assert "cycle" in trace.steps["a"].skipped


async def test_internal_outputs_stay_out_of_the_reply_and_the_history(workspace_of):
    conversation = Conversation()
    chain = files(
        b={"after": "start", "reply": True}, a={"after": "start", "reply": True}, c={"after": "start"}
    )
    trace = await run(workspace_of(chain), {"start": "S", "a": "A", "b": "B", "c": "C"}, conversation)
    assert trace.finished.reply == "A\n\nB"
    assert [message.content for message in conversation.history] == ["go", "A\n\nB"]


async def test_siblings_overlap_up_to_the_limit_each_with_its_own_settings(workspace_of):
    branches = {f"b{n}": {"after": "start", "temperature": n / 10, "llm": f"lab/m{n}"} for n in range(6)}
    config = {"limits": {"concurrency": 3}, "providers": {"lab": {"type": "openai"}}}
    flying, peak, three = set(), [], asyncio.Event()

    async def answer(request):
        flying.add(request.step)
        peak.append(len(flying))
        if len(flying) == 3:
            three.set()
        await three.wait()
        flying.remove(request.step)
        return f"{request.llm} {request.temperature}"

    trace = await run(workspace_of(files(config, **branches)), dict.fromkeys(branches, answer))
    assert max(peak) == 3
    assert [trace.steps[name].text for name in branches] == [f"lab/m{n} {n / 10}" for n in range(6)]


@pytest.mark.parametrize(("answers", "status"), [(["no", '{"severity": 1}'], "ok"), (["no", "{}"], "failed")])
async def test_an_output_gets_one_repair(workspace_of, answers, status):
    models = Scripted({"start": answers})
    trace = await run(workspace_of(files(start={"output": SEVERITY})), models)
    assert (trace.finished.status, len(models.requests)) == (status, 2)
    assert "not JSON" in models.requests[1].messages[-1].content


@pytest.mark.parametrize("limit", [{"chain_depth": 1}, {"turn_steps": 2}, {"turn_cost": 1.5}])
async def test_each_cap_stops_the_chain_and_names_itself(workspace_of, limit):
    models = Scripted(cost=1.0)
    trace = await run(workspace_of(files({"limits": limit}, a={"after": "start"}, b={"after": "a"})), models)
    assert [request.step for request in models.requests] == ["start", "a"]
    assert next(iter(limit)) in (trace.steps["b"].skipped or trace.steps["b"].finished.error)


async def test_cancelling_settles_every_step(workspace_of):
    models = Scripted({"start": "left", "left": lambda _: asyncio.Event().wait()})
    turn = workspace_of(branching()).turn("go", models=models)
    async for event in turn:
        if isinstance(event, ev.AttemptStarted) and event.step == "left":
            turn.cancel()
    assert states(turn.trace) == {"start": "ok", "left": "cancelled", "right": "skipped", "join": "skipped"}
    assert event.status == "cancelled"


async def test_a_step_that_cancels_itself_fails_the_turn_and_does_not_hang_it(workspace_of):
    def cancelled(request):
        raise asyncio.CancelledError

    trace = await run(workspace_of(branching()), {"start": "left", "left": cancelled})
    assert (trace.finished.status, states(trace)["join"]) == ("failed", "skipped")


async def test_the_last_event_arrives_even_if_it_cannot_be_recorded(workspace_of):
    class Broken(Conversation):
        def record(self, event, line):
            if isinstance(event, ev.TurnFinished):
                raise RuntimeError("no room")
            return super().record(event, line)

    workspace, conversation = workspace_of(files()), Broken()
    for _ in range(2):
        *_, last = [event async for event in workspace.turn("go", None, conversation, models=Scripted())]
        assert (last.type, last.status, last.error) == ("turn_finished", "failed", "RuntimeError: no room")


async def test_the_conversation_is_free_as_soon_as_the_last_event_is_seen(workspace_of):
    workspace = workspace_of(files())
    session = workspace.session()
    async for event in workspace.turn("go", None, session, models=Scripted()):
        if isinstance(event, ev.TurnFinished):
            await run(workspace, session=session)
    assert [turn.status for turn in session.turns] == ["ok", "ok"]


async def test_keys_and_broken_text_do_not_reach_the_file(workspace_of, monkeypatch):
    monkeypatch.setenv("LAB_KEY", 'se"cret-key-1')
    monkeypatch.setenv("ODD_TOKEN", "assistant")
    workspace = workspace_of(files())
    session = workspace.session()
    trace = await run(workspace, {"start": 'it is se"cret-key-1 \ud83d'}, session)
    assert trace.finished.reply == "it is [key hidden] ?"
    assert "cret-key" not in session.path.read_text()
