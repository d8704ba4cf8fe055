import json

import pytest

from tests.support.cli import studio
from tests.support.repository import skill_md, write_tree

ASKED, OTHER = "Lay out a printable menu for my restaurant", "The kitchen tap is leaking"
MENU = "plugins/food/skills/menu"
SKILLS = {
    f"{MENU}/SKILL.md": skill_md("menu", "Lay out a printable restaurant menu.", "Use one page.\n"),
    ".claude/skills/tides/SKILL.md": None,
}
TRIGGERS = [{"query": ASKED, "should_trigger": True}, {"query": OTHER, "should_trigger": False}]
EVALS = {
    "skill_name": "menu",
    "evals": [{"id": 1, "prompt": ASKED}, {"prompt": OTHER, "should_trigger": False}],
}
FILES = {
    f"{MENU}/evals/evals.json": EVALS,
    f"{MENU}/evals/set.json": {
        "evaluations": [
            {"prompt": case["query"], "skill_should_trigger": case["should_trigger"]} for case in TRIGGERS
        ]
    },
    f"{MENU}/trigger-tests.json": TRIGGERS,
    "evals/menu/queries.json": TRIGGERS,
    "plugins/food/evals/all.json": EVALS,
}


@pytest.mark.parametrize("path", FILES)
def test_a_file_is_found_and_scored_and_can_be_named(tmp_path, path):
    others = {f"{MENU}/evals/benchmark.json": '{"runs": []}', "app/evals/chat.json": '[{"prompt": "hi"}]'}
    write_tree(tmp_path, SKILLS | others | {path: json.dumps(FILES[path], indent=1)})
    for named in ((), (path,)):
        report = json.loads(studio(tmp_path, "eval", "--json", *named).stdout)
        assert (report["accuracy"], len(report["cases"])) == (1, 2)
    assert studio(tmp_path, "validate", "--strict").exit_code == 0


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{\n"evals": [\n{"prompt": "a"},\n]\n}', "not JSON; remove the comma"),
        (
            '{"evals": [\n{"prompt": "a"},\n{"prompt": "b", "should_trigger": "maybe"}]}',
            ":3:1: warning: test 2:",
        ),
    ],
)
def test_a_broken_file_is_one_problem(tmp_path, text, problem):
    write_tree(tmp_path, SKILLS | {f"{MENU}/evals/evals.json": text})
    shown = studio(tmp_path, "validate").stdout
    assert problem in shown and "0 errors, 1 warning" in shown
    assert studio(tmp_path, "eval").exit_code == 2


def test_prompts_run_with_their_skill_and_are_judged_by_their_assertions(tmp_path, loopback):
    test = {
        "id": 7,
        "prompt": "Do these",
        "expectations": ["Soup is listed"],
        "files": ["dishes.txt", "../../../../.env"],
    }
    config = f'{loopback.provider()}\n[agents.cook]\nllm = "lab/model"\n'
    files = {f"{MENU}/evals/evals.json": json.dumps({"evals": [test]}), f"{MENU}/dishes.txt": "Leek soup"}
    write_tree(tmp_path, SKILLS | files | {"skills/studio.toml": config, ".env": "PRIVATE=plain"})
    assert "--live" in studio(tmp_path, "test").stderr and not loopback.requests
    loopback.answer("Bread.", '{"reason": "There is no soup.", "passed": false}')
    result = studio(tmp_path, "test", "--record")
    assert result.exit_code == 1 and "evals/menu/7" in result.stdout and "There is no soup." in result.stdout
    asked, judged = (json.dumps(request.body) for request in loopback.requests)
    assert "Use one page." in asked and "Leek soup" in asked and "PRIVATE" not in asked
    assert "Soup is listed" in judged
    assert "There is no soup." in studio(tmp_path, "test").stdout and len(loopback.requests) == 2
