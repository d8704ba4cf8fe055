import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from docs.generate import commands_page, keys_page
from studio.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


async def test_the_generated_pages_are_current(example):
    assert (ROOT / "docs/commands.md").read_text() == commands_page(), "run python docs/generate.py"
    assert (ROOT / "docs/keys.md").read_text() == await keys_page(example), "run python docs/generate.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("val", ["validate"]),
        ("run --agent ho", ["host-desk"]),
        ("route --hint ma", ["maintenance"]),
        ("run --ch", ["--channel"]),
    ],
)
def test_shell_completion(example, typed, offered):
    words = f"studio -C {example} {typed}"
    env = {
        "_STUDIO_COMPLETE": "bash_complete",
        "COMP_WORDS": words,
        "COMP_CWORD": str(len(words.split()) - 1),
    }
    result = CliRunner().invoke(main, prog_name="studio", env=env)
    assert result.stdout.split() == [f"plain,{one}" for one in offered]
