"""Comparing with and without a skill, and across discover mode."""

import json

from tests.support.loopback import Call, Reply


def scores(lab, *arguments):
    report = json.loads(lab.run("compare", "--json", *arguments).stdout)
    return {row["variant"]: row for row in report["scores"]}


def test_without_a_skill_only_the_result_counts(lab):
    lab.scenario(
        'context.stay = false\n[[turns]]\nmessage = "checkout?"\nexpect = { skills = "times", reply_contains = "11:00" }'
    )
    found = scores(lab, "--without", "times", "--without", "leave", "-n", 2)
    assert {name: row["success"] for name, row in found.items()} == {
        "as written": 1,
        "without times": 0,
        "without leave": 1,
    }
    assert found["without times"]["failed_at"] == {"route": 0, "prompt": 0, "tool": 0, "reply": 2}
    assert "did you mean 'times'" in lab.run("compare", "--without", "time").stderr


def test_discover_mode_is_scored_on_what_the_model_loads(lab):
    lab.scenario('context.stay = false\n[[turns]]\nmessage = "checkout?"\nexpect.skills = "times"')

    def model(request):
        if "load_skill" in request.tools and request.messages[-1]["role"] == "user":
            return Reply(
                calls=[Call("load_skill", {"skill": "times" if request.model == "good" else "leave"})]
            )
        return "Done."

    lab.server.answer(model)
    found = scores(lab, "--mode", "discover", "--llm", "lab/good", "--llm", "lab/bad")
    assert [found[f"lab/{name} · discover"]["success"] for name in ("good", "bad")] == [1, 0]
