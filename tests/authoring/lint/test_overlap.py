import json

import pytest

from tests.support.cli import studio
from tests.support.repository import listing, skill_md, write_tree

DESCRIPTIONS = {
    "receipts": "Read scanned receipts and total the expenses for a monthly claim.",
    "claims": "Total the expenses on scanned receipts to prepare the monthly claim.",
    "garden": "Plan what to sow in a vegetable garden, bed by bed.",
    "chess": "Annotate a chess game and point out the blunders.",
    "sheets": "Build spreadsheets with formulas and pivot tables.",
}
SKILLS = {f"plugins/p/skills/{name}/SKILL.md": skill_md(name, text) for name, text in DESCRIPTIONS.items()}


def overlap(root):
    return json.loads(studio(root, "overlap", "--json").stdout)


@pytest.mark.parametrize("basis", ["words", "meaning"])
def test_a_near_duplicate_is_found_without_any_case(tmp_path, request, basis):
    if basis == "meaning":
        request.getfixturevalue("encoder")
    before = listing(write_tree(tmp_path, SKILLS))
    report = overlap(tmp_path)
    assert [pair["skills"] for pair in report["competing"]] == [["claims", "receipts"]]
    assert (report["compared_by"], report["never_win"]) == (basis, [])
    assert report["without_cases"] == sorted(DESCRIPTIONS) and listing(tmp_path) == before
    assert [studio(tmp_path, "overlap", *flags).exit_code for flags in ((), ["--strict"])] == [0, 1]


def test_a_copy_can_never_win_and_a_manual_skill_takes_no_part(tmp_path):
    chess = "plugins/p/skills/chess/SKILL.md"
    manual = skill_md("rook", DESCRIPTIONS["chess"], more="disable-model-invocation: true\n")
    files = {chess: SKILLS[chess], ".claude/skills/chess/SKILL.md": SKILLS[chess], "rook/SKILL.md": manual}
    cases = {"plugins/p/skills/chess/evals/evals.json": '{"evals": [{"prompt": "Was Qxb7 a blunder?"}]}'}
    report = overlap(write_tree(tmp_path, files | cases))
    assert [(pair["skills"], pair["identical"]) for pair in report["competing"]] == [
        (["claude:chess", "p:chess"], True)
    ]
    [loser] = report["never_win"]
    assert {loser["skill"], loser["beaten_by"]} == {"claude:chess", "p:chess"}
    assert report["without_cases"] == ["claude:chess"]


def test_triggers_and_audiences_count(workspace_of):
    files = {
        "studio.toml": '[agents.a]\naudience = "guest"\nmode = "single"\n[agents.b]\naudience = "host"',
        "money.toml": 'triggers = "refund"\npriority = 5',
        "late.toml": 'triggers = "late refund"\naudience = "guest"',
        "idle.toml": 'route = "never"',
        "guest-keys.toml": 'examples = ["I lost my door key"]\naudience = "guest"',
        "host-keys.toml": 'examples = ["I lost my door key"]\naudience = "host"',
    }
    report = overlap(workspace_of(files).root)
    assert [(loser["skill"], loser["beaten_by"]) for loser in report["never_win"]] == [
        ("idle", None),
        ("late", "money"),
    ]
    assert report["competing"] == []


def test_what_a_skill_is_not_for_is_no_overlap(tmp_path):
    letters = skill_md("letters", f"Draft letters. Do not use to {DESCRIPTIONS['sheets'].lower()}")
    report = overlap(write_tree(tmp_path, SKILLS | {"letters/SKILL.md": letters}))
    assert [pair["skills"] for pair in report["competing"]] == [["claims", "receipts"]]


def test_a_loser_is_found_among_many_skills(workspace_of):
    files = {f"filler-{n}.toml": f'examples = ["order part {n * 7919:x} for line {n}"]' for n in range(210)}
    files["first.toml"] = 'examples = ["my parcel is late"]\ntriggers = "parcel"'
    files["second.toml"] = 'examples = ["where is my parcel"]'
    files["studio.toml"] = '[agents.a]\nmode = "single"'
    report = overlap(workspace_of(files).root)
    assert [(loser["skill"], loser["beaten_by"]) for loser in report["never_win"]] == [("second", "first")]
