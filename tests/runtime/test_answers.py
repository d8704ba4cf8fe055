"""Answers that must not pass for good ones, and what a model is told of a failure."""

import pytest

from studio import Options, Workspace
from studio.errors import ModelError
from studio.messages import Message
from studio.models.protocol import ModelRequest, Target
from tests.support.chains import CHARGING, files, run, states
from tests.support.scripted import Scripted, calls

SCHEMA = {"type": "object", "properties": {"kind": {"type": "string"}}}
URGENT = {"previous_output_json": {"kind": "urgent"}}


def branches(**start):
    return files(
        start=start,
        rush={"after": "start", "when": URGENT, "reply": True},
        queue={"after": "start", "when": {"not": URGENT}, "reply": True},
    )


@pytest.mark.parametrize(
    "answer", ['Sure! {"kind": "urgent"} Hope it helps.', '~~~JSON\n{"kind": "urgent"}\n~~~']
)
async def test_a_condition_reads_json_among_prose(workspace_of, answer):
    trace = await run(workspace_of(branches()), {"start": answer})
    assert states(trace) == {"start": "ok", "queue": "skipped", "rush": "ok"}


async def test_with_no_json_neither_branch_runs(workspace_of):
    trace = await run(workspace_of(branches()), models := Scripted({"start": "It sounds urgent."}))
    assert [request.step for request in models.requests] == ["start"]
    assert (trace.finished.status, trace.finished.reply) == ("failed", "")
    assert "start gave none" in trace.finished.error


@pytest.mark.parametrize("start", [{"output": SCHEMA}, {}])
async def test_internal_json_is_never_the_reply(workspace_of, start):
    workspace = workspace_of(files(start=start, rush={"after": "start", "when": URGENT, "reply": True}))
    finished = (await run(workspace, {"start": '{"kind": "calm"}'})).finished
    assert (finished.status, finished.reply) == ("failed", "")


async def test_plain_text_is_the_reply_when_no_reply_step_runs(workspace_of):
    later = {"after": "start", "when": {"previous_output_contains": "escalate"}, "reply": True}
    finished = (await run(workspace_of(files(later=later)), {"start": "All done."})).finished
    assert (finished.status, finished.reply) == ("ok", "All done.")


async def test_an_empty_answer_goes_to_the_next_model(workspace_of):
    class Two(Scripted):
        def targets(self, request):
            return [Target("silent"), Target("second")]

    answers = iter([" \n", "Here you are."])
    trace = await run(workspace_of(files()), Two({"start": lambda _: next(answers)}))
    assert [(attempt.model, attempt.status) for attempt in trace.attempts] == [
        ("silent", "failed"),
        ("second", "ok"),
    ]


@pytest.mark.parametrize(("beside_call", "status"), [("Charging now.", "ok"), ("", "failed")])
async def test_silence_after_a_call_counts_only_if_the_step_has_spoken(workspace_of, beside_call, status):
    call = calls("charge", amount=1).model_copy(update={"content": beside_call})
    trace = await run(workspace_of(files(CHARGING, start={"tools": "charge"})), {"start": [call, ""]})
    assert (trace.finished.status, trace.finished.reply) == (status, beside_call)


async def test_only_the_author_sees_an_unplanned_exception(workspace_of):
    def charge(amount: int):
        raise RuntimeError("row 7 belongs to Ada")

    workspace = workspace_of(files(CHARGING, start={"tools": "charge"}), tools={"charge": charge})
    trace = await run(workspace, models := Scripted({"start": [calls("charge", amount=1), "Sorry."]}))
    told = models.requests[-1].messages[-1]
    assert told.is_error and "Ada" not in told.content
    assert "Ada" in trace.first_step.calls[0].detail


@pytest.mark.parametrize(("message", "status"), [("my invoice", "failed"), ("hello", "ok")])
async def test_a_failed_context_handler_fails_only_a_message_that_needs_it(workspace_of, message, status):
    def account():
        raise ConnectionError("the database is down")

    made = files(
        {"context": {"account": {"sample": 1}}}, billing={"triggers": "invoice", "requires": "account"}
    )
    trace = await run(workspace_of(made, context={"account": account}), None, None, message)
    assert trace.finished.status == status
    assert ("the database is down" in (trace.finished.error or "")) == (status == "failed")


async def test_a_turn_can_skip_routing(workspace_of):
    workspace = workspace_of(files(CHARGING, start={"tools": "charge"}), models=(models := Scripted()))
    finished = await workspace.turn("go", Options(skip_routing=True)).wait()
    assert (finished.status, models.requests[0].tools, len(models.requests[0].messages)) == ("ok", (), 1)


async def test_every_observer_sees_every_event_though_one_fails(workspace_of):
    seen = [], []
    observers = [lambda turn, event: 1 / 0, lambda turn, event: seen[0].append(event)]
    turn = Workspace(workspace_of(files()).root, observers=observers, models=Scripted()).turn("go")
    turn.observe(lambda turn, event: seen[1].append(event))
    assert [event async for event in turn] == seen[0] == seen[1] and seen[0][-1].status == "ok"


async def test_a_model_is_called_without_a_turn(workspace_of):
    workspace = workspace_of(
        files(), models=Scripted({"": ["no idea", '{"kind": "calm"}'], "bad": "no idea"})
    )
    client, asked = workspace.model_client(workspace.library()), (Message(role="user", content="Which?"),)
    assert await client.complete_json(ModelRequest("cheap", asked, output=SCHEMA)) == {"kind": "calm"}
    with pytest.raises(ModelError, match="after one repair"):
        await client.complete_json(ModelRequest("cheap", asked, output=SCHEMA, step="bad"))
