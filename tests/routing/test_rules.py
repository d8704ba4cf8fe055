"""The rules that hold whatever the learned tier says, on skills that have only triggers."""

import asyncio
from itertools import permutations

import pytest

from studio.events import ROUTER_STEP, Options
from studio.workspace import Workspace
from tests.support.files import write_files
from tests.support.scripted import Scripted, calls

CONFIG = """
    [agents.concierge]
    audience = "guest"
    max_skills = 2
    tools = ["fix"]
    [agents.desk]
    audience = "host"
    [agents.asking]
    audience = "guest"
    router_llm = "cheap"
    tools = ["fix"]
    [agents.strict]
    no_match = "fail"
    [context.stay]
    [tools.fix]
    returns = "fixed"
    [limits]
    router_timeout = 0.2
"""


@pytest.fixture
def skills_of(workspace_of):
    return lambda **skills: workspace_of(
        {"studio.toml": CONFIG} | {f"{k}.toml": v for k, v in skills.items()}
    )


def route(workspace, message, **options):
    return workspace.preview(message, Options(**options)).route


def verdict(found, skill):
    return next(one for one in found.candidates if one.skill == skill)


def test_a_complaint_is_not_routed_to_the_faq(skills_of):
    workspace = skills_of(a_faq='triggers = ["wifi", "/.*/"]', complaint='triggers = "wifi is not working"')
    found = route(workspace, "the wifi is not working today", mode="single")
    assert found.skills == ("complaint",)
    assert verdict(found, "a_faq").verdict == "lost"
    assert "complaint" in verdict(found, "a_faq").reason


def test_priority_comes_before_specificity_and_the_name_last(skills_of):
    workspace = skills_of(
        a='triggers = "hot water"', b='triggers = "hot water"', c='triggers = "hot"\npriority = 1'
    )
    assert route(workspace, "hot water", mode="single").skills == ("c",)
    assert route(workspace, "hot water").skills == ("c", "a")


def test_file_order_never_matters(tmp_path):
    plans = set()
    for number, order in enumerate(permutations("abc")):
        files = {f"{at}/{name}.toml": f'triggers = "go"\nprompt = "{name}"' for at, name in enumerate(order)}
        write_files(tmp_path / str(number), files)
        plan = Workspace(tmp_path / str(number)).preview("go").plan
        plans.add((plan.skills, plan.prompt))
    assert plans == {(("a", "b", "c"), "a\n\nb\n\nc")}


@pytest.mark.parametrize("kind", ["match", "always", "fallback"])
@pytest.mark.parametrize(
    ("rule", "meeting", "word"),
    [
        ('audience = "host"', {"agent": "desk"}, "host"),
        ('sender = "maria"', {"sender": "maria"}, "maria"),
        ('requires = "stay"', {"context": {"stay": 0}}, "stay"),
    ],
)
def test_an_irrelevant_skill_never_joins_the_turn(skills_of, kind, rule, meeting, word):
    workspace = skills_of(a=f'triggers = "go"\nroute = "{kind}"\n{rule}')
    for hint in (None, "a"):
        found = route(workspace, "go", hint=hint, context={"stay": ""})
        assert (found.skills, verdict(found, "a").verdict) == ((), "ineligible")
        assert word in verdict(found, "a").reason
    assert route(workspace, "go", **meeting).skills == ("a",)


def test_a_hint_leads_and_one_that_cannot_is_reported(skills_of):
    workspace = skills_of(a='triggers = "go"\npriority = 9', b="", c='requires = "stay"')
    hinted = route(workspace, "go", hint="b")
    assert (hinted.skills, hinted.tier) == (("b", "a"), "hint")
    for hint in ("c", "zzz"):
        found = route(workspace, "go", hint=hint)
        assert found.skills == ("a",)
        assert any(hint in note for note in found.notes)


@pytest.mark.parametrize("mode", ["single", "multi"])
def test_always_joins_in_both_modes_and_does_not_suppress_the_fallback(skills_of, mode):
    workspace = skills_of(a='route = "always"\npriority = 9', b='triggers = "go"', c='route = "fallback"')
    assert route(workspace, "go", mode=mode).skills == ("b", "a")
    assert route(workspace, "hello", mode=mode).skills == ("c", "a")


def test_always_is_primary_when_alone(skills_of):
    found = route(skills_of(a='route = "always"\ncategory = "chat"'), "hello")
    assert (found.skills, found.category, verdict(found, "a").verdict) == (("a",), "chat", "primary")


@pytest.mark.parametrize(("a", "b"), [('conflicts = "b"', ""), ("", 'conflicts = "a"'), ('owns = "x"',) * 2])
def test_skills_that_clash_never_compose(skills_of, a, b):
    found = route(skills_of(a=f'triggers = "go"\n{a}', b=f'triggers = "go"\n{b}'), "go")
    assert (found.skills, found.ambiguous) == (("a",), True)


def test_every_skill_gets_a_verdict_and_a_reason(skills_of):
    go = 'triggers = "go"\n'
    workspace = skills_of(
        a=go, b=go + 'unless = "not"', c=go + 'after = "a"', d=go + "oops = 1", e='triggers = "x"'
    )
    found = route(workspace, "do not go")
    expected = {"a": "primary", "b": "vetoed", "c": "not_routed", "d": "invalid", "e": "no_match"}
    assert {one.skill: one.verdict for one in found.candidates} == expected
    assert all(one.reason for one in found.candidates)


async def test_a_skill_that_the_model_chose_has_its_tools_and_instructions(skills_of):
    workspace = skills_of(a='triggers = "leak"\ntools = "fix"\nprompt = "MEND IT"', b='requires = "stay"')
    models = Scripted({ROUTER_STEP: '{"skills": ["b", "a"]}', "a": [calls("fix"), "done"]})
    turn = workspace.turn("water everywhere", Options(agent="asking"), models=models)
    await turn.wait()
    assert (turn.trace.route.skills, turn.trace.route.tier) == (("a",), "model")
    assert models.requests[1].messages[0].content == "MEND IT"
    assert [tool.name for tool in models.requests[1].tools] == ["fix"]
    assert [(call.status, call.result) for call in turn.trace.steps["a"].calls] == [("ok", "fixed")]


async def test_a_classifier_that_hangs_leaves_the_local_decision(skills_of):
    workspace = skills_of(a='triggers = "leak"', b='route = "fallback"')
    models = Scripted({ROUTER_STEP: lambda request: asyncio.Event().wait()})
    turn = workspace.turn("hello", Options(agent="asking"), models=models)
    assert (await turn.wait()).status == "ok"
    assert turn.trace.route.skills == ("b",)
    assert any("0.2 s" in note for note in turn.trace.route.notes)


async def test_no_match_can_fail_the_turn_without_a_model_call(skills_of):
    models = Scripted()
    finished = await skills_of().turn("hello", Options(agent="strict"), models=models).wait()
    assert (finished.status, models.requests) == ("failed", [])
