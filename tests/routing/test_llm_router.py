"""What router_llm is shown, and what its answers do."""

import json

import pytest

from studio.messages import Message
from studio.routing.llm_router import SHORTLIST, route_with_llm
from studio.routing.route import Query
from tests.routing.stays import STAYS, verdict

DOUBTED = "which beach is best to check out?"


@pytest.fixture
def answered(routing):
    async def run(answer, message, skills=STAYS, **options):
        workspace = routing(skills).workspace
        router, query = workspace.router(workspace.library()), Query(message, "assistant", **options)

        async def ask(messages):
            run.system, run.question = messages[0].content, json.loads(messages[1].content)
            return answer

        return await route_with_llm(router, query, router.route(query), ask)

    return run


async def test_it_sees_a_shortlist_and_recent_turns(answered):
    many = {f"s{number}": {"description": f"Subject number {number}."} for number in range(40)}
    history = [Message(role="user", content=f"turn {number}") for number in range(50)]
    skills = STAYS | many | {"bare": {"triggers": "zebra"}}
    await answered('{"skills": []}', "any good pub?", skills, history=history, previous=("s39",))
    listed = [line for line in answered.system.splitlines() if line.startswith("- ")]
    assert len(listed) <= SHORTLIST + 2
    assert {"- tips", "- s39", "- bare"} <= {line.split(":")[0] for line in listed}
    assert [one["content"] for one in answered.question["recent"]] == ["turn 47", "turn 48", "turn 49"]


@pytest.mark.parametrize("answer", ['{"skills": []}', '{"skills": ["none"]}', '{"skills": "none"}', "None."])
async def test_none_drops_a_doubted_trigger(answered, answer):
    route = await answered(answer, DOUBTED, STAYS | {"chat": {"route": "fallback"}})
    assert (route.skills, route.ambiguous, route.notes) == (("chat",), False, ())


async def test_a_doubted_trigger_does_not_join_the_models_choice(answered):
    route = await answered('{"skills": ["tips"]}', DOUBTED)
    assert (route.skills, route.tier) == (("tips",), "model")
    assert verdict(route, "checkout").beaten_by == "tips"


async def test_the_hint_stays_primary(answered):
    route = await answered('{"skills": ["tips"]}', DOUBTED, hint="booking")
    assert (route.skills, route.tier) == (("booking", "tips"), "hint")


@pytest.mark.parametrize(
    "answer", ["", "[1]", '{"skills": ["nobody"]}', '{"skills": [{"a": 1}]}', '{"a": 1}']
)
async def test_after_a_useless_answer_the_local_decision_stands(answered, answer):
    route = await answered(answer, "we have no hot water")
    assert route.skills == ("repairs",) and route.notes[-1].startswith("router_llm")


@pytest.mark.parametrize("answer", ["tips", "`tips`.\n", '["tips"]', '{"skill": "tips"}'])
async def test_a_name_in_another_shape_is_understood(answered, answer):
    route = await answered(answer, DOUBTED)
    assert (route.skills, route.tier) == (("tips",), "model")
