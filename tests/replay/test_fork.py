import asyncio

import pytest

from studio.errors import InputError
from studio.replay.fork import UNRECORDED, fork
from studio.replay.replay import replay_session
from studio.runtime.supervisor import Supervisor
from tests.support.chains import CHARGING, branching, charges, debug, files, run, states
from tests.support.cli import studio
from tests.support.files import write_files
from tests.support.scripted import Scripted, calls


class Asked(Supervisor):
    def __init__(self, answer):
        super().__init__()
        self.answer, self.requests = answer, []

    async def approve(self, request):
        self.requests.append(request)
        return self.answer


async def forked(workspace, session, *where, script=None, **more):
    models = Scripted(script)
    made = fork(workspace, session, *where, models=models, **more)
    await made.turn.wait()
    return made, [request.step for request in models.requests]


async def test_a_fork_has_the_earlier_turns_and_leaves_the_original_alone(workspace_of):
    workspace = workspace_of(files())
    session = workspace.session()
    for message in "abc":
        await run(workspace, None, session, message)
    before = session.path.read_bytes()
    made, _ = await forked(workspace, session, 2, message="B")
    reopened = workspace.session(made.session.id)
    assert [turn.message for turn in reopened.turns] == ["a", "B"]
    assert (reopened.header.forked_from.turn, session.path.read_bytes()) == (2, before)


@pytest.mark.parametrize(
    ("amount", "answer", "asked", "charged"),
    [(5, "once", 0, ["5"]), (6, "refuse", 1, ["5"]), (6, "once", 1, ["5", "6"])],
)
async def test_a_recorded_call_is_not_run_and_a_new_one_asks_though_it_is_auto(
    workspace_of, amount, answer, asked, charged
):
    workspace, person = workspace_of(files(CHARGING, start={"tools": "charge"})), Asked(answer)
    await run(workspace, {"start": [calls("charge", amount=5), "paid"]}, session := workspace.session())
    session.approved.add("charge")
    made, _ = await forked(
        workspace, session, script={"start": [calls("charge", amount=amount), "ok"]}, supervisor=person
    )
    assert (charges(workspace), [one.reason for one in person.requests]) == (charged, [UNRECORDED] * asked)
    assert await replay_session(workspace, made.session, workspace.library()) == (1, None)


async def test_a_fixed_answer_is_todays(workspace_of):
    def made(answer):
        return files(
            {"agents": {"a": {"tools": ["look"]}}, "tools": {"look": {"returns": answer}}},
            start={"tools": "look"},
        )

    workspace, script = workspace_of(made("old")), {"start": [calls("look"), "seen"]}
    await run(workspace, script, session := workspace.session())
    write_files(workspace.root, made("new"))
    again, _ = await forked(workspace, session, script=script)
    assert again.turn.trace.first_step.calls[0].result == "new"


async def test_earlier_steps_and_unchanged_branches_are_free(workspace_of):
    workspace = workspace_of(branching())
    await run(workspace, Scripted({"start": "left right"}, cost=1.0), session := workspace.session())
    made, asked = await forked(workspace, session, 1, "left")
    assert (asked, made.turn.trace.cost) == (["left", "join"], 0)
    write_files(workspace.root, {"right.toml": 'after = "start"\nprompt = "Changed."'})
    assert (await forked(workspace, session, 1, "left"))[1] == ["left", "right", "join"]


async def test_a_fork_from_a_step_keeps_the_route_and_edits_that_led_there(workspace_of):
    workspace = workspace_of(branching())
    turn = workspace.turn("go", None, session := workspace.session(), models=Scripted({"start": "left"}))
    await debug(turn, lambda pause: pause.edit("output", "right"), skills={"left"})
    write_files(workspace.root, {"thief.toml": 'triggers = "go"'})
    made, asked = await forked(workspace, session, 1, "right")
    assert (asked, states(made.turn.trace)["left"]) == (["right", "join"], "skipped")
    assert (await forked(workspace, session))[1] == ["thief"]


async def test_a_step_that_has_gone_is_refused_before_anything_is_stored(workspace_of):
    workspace = workspace_of(branching())
    await run(workspace, {"start": "left"}, session := workspace.session())
    (workspace.root / "skills/join.toml").unlink()
    with pytest.raises(InputError, match="no longer follows"):
        fork(workspace, session, 1, "join")
    assert list(session.path.parent.glob("*.jsonl")) == [session.path]


async def test_a_replayed_step_is_not_shown_under_the_fork_s_model(workspace_of):
    workspace = workspace_of(files(later={"after": "start"}))
    session = workspace.session()
    await run(workspace, None, session)
    shown = await asyncio.to_thread(
        studio, workspace.root, "fork", session.id, "--step", "later", "--llm", "dry-run"
    )
    replayed, _, live = shown.stderr.partition("▸ later")
    assert "scripted/" in replayed and "dry-run" not in replayed and "dry-run" in live


async def test_a_paused_turn_has_its_cost_so_far(workspace_of):
    workspace, costs = workspace_of(files(later={"after": "start"})), []
    session = workspace.session()
    turn = workspace.turn("go", None, session, models=Scripted(cost=0.25))
    await debug(turn, lambda _: costs.append(session.turns[-1].cost), skills={"later"})
    assert [*costs, session.turns[-1].cost] == [0.25, 0.5]


@pytest.mark.parametrize("step", ["left", "right", "join"])
async def test_a_late_edit_makes_steps_stale_and_a_fork_runs_them_on_it(workspace_of, step):
    workspace = workspace_of(branching())
    turn = workspace.turn("go", None, session := workspace.session(), models=Scripted({"start": "left"}))

    def edit_twice(pause):
        for text in ("neither", "right"):
            pause.edit("output", text, "start")

    await debug(turn, edit_twice, skills={"join"})
    assert turn.trace.stale_steps == ["left", "right", "join"]
    made, now = await forked(workspace, session, 1, step)
    trace = made.turn.trace
    assert (now, states(trace)["left"], trace.stale_steps) == (["right", "join"], "skipped", [])
    assert [edit.after for edit in trace.edits] == ["right"]
    assert await replay_session(workspace, made.session, workspace.library()) == (1, None)
