import json

from tests.support.repository import listing, skill_md, write_tree
from tests.support.screen import open_studio, settled, until

AUDIT = "plugins/safety/skills/audit/SKILL.md"
FILES = {
    AUDIT: skill_md("audit", "Review a pull request for bugs and missing tests too."),
    ".claude/skills/review/SKILL.md": skill_md("review", "Review a pull request for bugs and missing tests."),
    "plugins/safety/skills/audit/evals/evals.json": json.dumps(
        {"evals": [{"prompt": "Find leaked passwords"}]}
    ),
}


async def test_a_collision_is_found_and_reworded_in_one_line(tmp_path):
    before = listing(write_tree(tmp_path, FILES))
    async with open_studio(tmp_path) as pilot:
        await pilot.press("alt+l")
        await until(pilot, "audit ↔ review")
        await pilot.press("enter", "enter")
        await settled(pilot)
        await pilot.press(*"Find leaked passwords. ", "ctrl+s")
        await until(pilot, "1 fixed")
        reworded = FILES[AUDIT].replace("description: ", "description: Find leaked passwords. ")
        assert listing(tmp_path) == before | {tmp_path / AUDIT: reworded.encode()}

        write_tree(tmp_path, {"plugins/port/skills/cranes/SKILL.md": None})
        await until(pilot, lambda: "cranes" in pilot.app.state.library.skills)
