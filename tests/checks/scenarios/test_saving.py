import json
import tomllib

import pytest
from hypothesis import given, strategies as st

from studio.checks.scenarios.from_session import _pairs
from studio.checks.scenarios.saver import ScenarioSaver
from studio.checks.scenarios.suite import Suite, select
from studio.checks.scenarios.to_session import as_session
from studio.errors import InputError
from studio.events import Options
from studio.redaction.personal_data import Redaction, looks_private
from studio.runtime.supervisor import Supervisor
from tests.support.chains import branching, debug
from tests.support.loopback import Call, Error, Reply
from tests.support.scripted import Scripted


async def chat(lab, *turns):
    """Each turn is a message, or a message and its options."""
    workspace = lab.workspace()
    session = workspace.session()
    for turn in turns:
        message, options = (turn, {}) if isinstance(turn, str) else turn
        await workspace.turn(
            message, Options(**options), session, supervisor=Supervisor(approve_all=True)
        ).wait()
    return ScenarioSaver(workspace, session, workspace.library())


async def run(lab, source="recordings"):
    workspace, outcomes = lab.workspace(), []
    await Suite(workspace, keep_events=True).test(select(workspace), outcomes.append, source)
    return outcomes[0]


async def test_a_saved_conversation_passes_offline_and_live_with_no_handler(lab):
    saver = await chat(lab, "The sink is leaking", ("checkout?", {"sender": "maria"}), "cancel it")
    effects, draft = lab.effects, await saver.draft("repairs")
    assert saver.write(saver.suggested_name(), draft) == "skills/checks/repair.toml"
    first, second, third = tomllib.loads(lab.read("checks/repair.toml"))["turns"]
    assert first["expect"] == {"skills": ["repair"], "calls": ["report"], "reply_contains": ["T-99"]}
    assert first["fixtures"] == [{"tool": "report", "returns": {"task": "T-99"}}]
    assert second["sender"] == "maria" and "fixtures" not in second and third["approve"] == ["cancel"]
    assert [(await run(lab, source)).status for source in ("recordings", "live")] == ["passed", "passed"]
    assert lab.effects == effects and saver.suggested_name() == "repair-2"


async def test_redaction_reaches_everything_and_the_scenario_still_passes(lab):
    lab.write({"note.toml": 'after = "repair"\nprompt = "Note for Harbour Stays:\\n{{message}}"'})
    message = 'Zoë "Z" Park, zoe@park.example, +44 7700 900123: the sink is leaking. Ask MARIA  VIDAL'
    saver = await chat(lab, (message, {"sender": "maria"}), ("checkout?", {"sender": "zoe@park.example"}))
    assert saver.suggested_redactions() == ["zoe@park.example", "+44 7700 900123"]
    draft = await saver.draft(
        "repairs", [*saver.suggested_redactions(), 'Zoë "Z" Park', "Maria Vidal", "T-99", " "]
    )
    saver.write("private", draft)
    written = (lab.read("checks/private.toml") + lab.read("checks/recordings/private.json")).lower()
    assert not [
        word for word in ("zoë", "zo\\u00eb", "zoe", "park", "7700", "vidal", "t-99") if word in written
    ]
    assert "person1@example.com" in written and draft.warnings == ()
    assert draft.outcome.status == (await run(lab)).status == "passed"


async def test_a_term_that_the_skills_hold_too_is_reported(lab):
    draft = await (await chat(lab, "Harbour Stays, what about checkout?")).draft("times", ["Harbour Stays"])
    assert "Redacted1, what" in draft.scenario and draft.outcome.status == "passed"
    assert "still there" in draft.warnings[0]


async def test_a_redaction_that_changes_the_route_is_reported_before_saving(lab):
    draft = await (await chat(lab, "checkout?")).draft("times", ["checkout"])
    assert draft.outcome.stage == "route"


async def test_equal_calls_with_different_results_are_left_to_the_recording(lab):
    lab.edit("tools.py", '{"task": "T-99"}', "{'at': __import__('time').perf_counter_ns(), 'by': None}")
    again = Reply(calls=[Call("report", {"problem": "x"})])
    lab.server.answer(again, again, "Twice.")
    draft = await (await chat(lab, "leaking")).draft("repairs")
    assert "fixtures" not in draft.scenario and draft.outcome.status == "passed"


async def test_a_context_value_with_a_null_survives(lab):
    saver = await chat(lab, ("leaking", {"context": {"stay": {"id": "B-9", "left": None}}}))
    assert (await saver.draft("repairs")).outcome.status == "passed"


async def test_a_turn_that_no_model_answered_is_left_out(lab):
    lab.server.answer(Error(500), "At eleven.")
    draft = await (await chat(lab, "checkout?", "and checkout?")).draft("times")
    assert draft.scenario.count("[[turns]]") == 1 and "1 turn left out" in draft.warnings[0]
    with pytest.raises(InputError, match="nothing to save"):
        await chat(lab)


@pytest.mark.parametrize("name", ["", "../out", "a b", "/etc/x", "recordings/a", "leak"])
async def test_a_bad_or_taken_name_writes_nothing(lab, name):
    lab.scenario()
    saver = await chat(lab, "checkout?")
    with pytest.raises(InputError):
        saver.write(name, await saver.draft("times"))
    assert [path.name for path in (lab.root / "skills" / "checks").iterdir()] == ["leak.toml"]


async def test_a_failure_reopens_as_a_session_that_ends_at_its_turn(lab):
    turns = ('"checkout?"', '"cancel"\nexpect.skills = "times"', '"checkout!"')
    lab.scenario("context.stay = false\n" + "".join(f"[[turns]]\nmessage = {turn}\n" for turn in turns))
    workspace = lab.workspace()
    stored = workspace.session((await as_session(workspace, await run(lab, "live"))).id)
    assert [turn.skills for turn in stored.turns] == [("times",), ("leave",)]


def test_dates_and_task_numbers_do_not_look_private():
    assert looks_private(["T-14 on 2027-01-02 10:30, £1,200", '{"card": 4111111111111111}']) == [
        "4111111111111111"
    ]


_texts = st.text(st.characters(codec="utf-8"), max_size=12)
_values = st.recursive(
    _texts | st.integers(-(2**53), 2**53) | st.booleans() | st.floats(allow_nan=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_texts, inner, max_size=3),
    max_leaves=8,
)


@given(_values)
def test_a_value_comes_back_from_the_scenario_with_its_keys_in_order(value):
    assert json.dumps(tomllib.loads(_pairs({"key": value}))["key"]) == json.dumps(value)


@given(_values, st.sampled_from(["Zoë", 'O"Neil', "a\\b", "李明", "4111111111"]), st.booleans())
def test_redacted_json_is_still_json_and_lacks_the_term(value, term, escaped):
    redaction = Redaction([term])
    text = json.dumps({"said": f"to\n{term}.", term: [value, 4111111111]}, ensure_ascii=escaped)
    assert not redaction.still_in(repr(json.loads(redaction.text(text))), redaction.text(f"Result: {text}"))


@pytest.mark.parametrize("llm", [None, "dry-run"])
async def test_the_debugger_s_edits_are_redacted_and_made_again_offline(workspace_of, llm):
    workspace = workspace_of(branching())
    models = None if llm else Scripted({"start": "left"})
    turn = workspace.turn("go", Options(llm=llm), session := workspace.session(), models=models)
    await debug(turn, lambda pause: pause.edit("output", "right, zoe@park.example"), skills={"left"})
    saver, outcomes = ScenarioSaver(workspace, session, workspace.library()), []
    draft = await saver.draft("edits", saver.suggested_redactions())
    assert "zoe" not in draft.recording and "repeats 1 edit" in draft.warnings[0]
    saver.write("edited", draft)
    for source in ("recordings", "accept", "recordings"):
        await Suite(workspace).test(select(workspace), outcomes.append, source)
    assert [outcome.status for outcome in (draft.outcome, *outcomes)] == ["passed"] * 4
