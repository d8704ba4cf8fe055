import json
import shutil
import zipfile

import pytest
import skills_ref

from studio.authoring.editing.buffers import Buffers
from studio.workspace import Workspace
from tests.support.cli import studio
from tests.support.repository import listing, skill_md, write_tree


@pytest.fixture
def here(tmp_path):
    return write_tree(tmp_path / "here", {"skills/greet.toml": 'triggers = "hi"'})


def names(root):
    return list(Workspace(root).library().skills)


def test_importing_again_offers_the_update(tmp_path, here):
    theirs = write_tree(tmp_path / "theirs", {"pdf/SKILL.md": None, "pdf/old.md": ""})
    studio(here, "import", theirs)
    write_tree(here, {"skills/pdf/skill.toml": 'triggers = "pdf"', "skills/pdf/mine.md": ""})
    assert "already here" in studio(here, "import", theirs).stdout
    (theirs / "pdf/old.md").unlink()
    write_tree(theirs, {"pdf/SKILL.md": (new := skill_md("pdf", "Merge scanned forms.", "All new.\n"))})
    before, offered = listing(here), studio(here, "import", theirs)
    assert offered.exit_code == 0 and "pdf has an update" in offered.stdout and "--update" in offered.stdout
    assert listing(here) == before
    assert json.loads(studio(here, "import", theirs, "--update", "--json").stdout)["imported"][0]["updated"]
    assert (here / "skills/pdf/SKILL.md").read_text() == new and names(here) == ["greet", "pdf"]
    assert sorted(file.name for file in (here / "skills/pdf").iterdir()) == [
        "SKILL.md",
        "mine.md",
        "skill.toml",
    ]
    shutil.rmtree(here / "skills/pdf")
    assert Buffers(Workspace(here).draft).undelete() == "skills/pdf" and listing(here) == before


def test_a_skill_that_a_teammate_imported_is_known_but_a_namesake_is_not(tmp_path, here):
    write_tree(here, {".claude/skills/pdf/SKILL.md": None})
    edited = write_tree(tmp_path / "a", {"pdf/SKILL.md": skill_md("pdf", body="Changed.\n")})
    studio(here, "import", edited, "--update")
    assert (here / ".claude/skills/pdf/SKILL.md").read_text().endswith("Changed.\n")
    studio(
        here,
        "import",
        write_tree(tmp_path / "b", {"pdf/SKILL.md": skill_md("pdf", "Sign forms.", "Sign.\n")}),
    )
    assert names(here) == ["greet", "pdf", "pdf-2"]


def test_a_zip_holds_whole_skills_and_comes_back(tmp_path, here):
    files = {
        "port/SKILL.md": skill_md("port", body="Read [this](cranes/SKILL.md).\n"),
        "port/cranes/SKILL.md": None,
    }
    theirs = write_tree(tmp_path / "theirs", files | {"port/run.sh": "true"})
    (theirs / "port/run.sh").chmod(0o755)
    for _ in range(2):  # The same bytes, so nothing is in the way the second time.
        assert studio(theirs, "export", "--all", "--out", tmp_path / "all.zip").exit_code == 0
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        assert archive.namelist() == ["port/SKILL.md", "port/cranes/SKILL.md", "port/run.sh"]
    assert studio(here, "import", tmp_path / "all.zip").exit_code == 0
    assert names(here) == ["cranes", "greet", "port"] and skills_ref.validate(here / "skills/port") == []
    assert (here / "skills/port/run.sh").stat().st_mode & 0o100
    assert studio(here, "validate", "--strict").exit_code == 0


def test_a_bad_zip_writes_nothing_outside_the_skills(tmp_path, here):
    with zipfile.ZipFile(tmp_path / "a.skill", "w") as archive:
        archive.writestr("../../tides/SKILL.md", skill_md("tides"))
    studio(here, "import", tmp_path / "a.skill")
    assert [path.relative_to(here).as_posix() for path in tmp_path.rglob("*.md")] == ["skills/tides/SKILL.md"]
    result = studio(here, "import", write_tree(tmp_path, {"b.zip": "not a zip"}) / "b.zip")
    assert result.exit_code == 2 and "cannot be unpacked" in result.stderr
