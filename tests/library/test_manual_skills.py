import pytest
import yaml

from studio import Options
from studio.authoring.formats.agent_skills import write_skill_md
from tests.support.cli import studio


def wipe(value="true", more=""):
    about = "name: wipe\ndescription: Erase the staging database."
    return f"---\n{about}\ndisable-model-invocation: {value}\n{more}---\nErase it.\n"


@pytest.mark.parametrize("value", ["true", "True", '"true"', "yes # for safety"])
@pytest.mark.parametrize("sidecar", ["", 'triggers = "erase"', 'route = "always"', 'route = "fallback"'])
def test_only_a_hint_selects_it(workspace_of, value, sidecar):
    workspace = workspace_of({"wipe/SKILL.md": wipe(value), "wipe/skill.toml": sidecar})
    route = workspace.preview("Erase the staging database.").route
    assert (route.skills, route.candidates[0].verdict) == ((), "not_routed")
    assert workspace.preview("now", Options(hint="wipe")).route.skills == ("wipe",)


def test_false_leaves_it_routed_and_a_hint_lifts_no_precondition(workspace_of):
    assert workspace_of({"wipe/SKILL.md": wipe("false")}).preview("Erase the staging database.").route.skills
    workspace = workspace_of({"wipe/SKILL.md": wipe(), "wipe/skill.toml": 'sender = "root"'})
    assert workspace.preview("now", Options(hint="wipe")).route.skills == ()


def test_validate_has_no_advice_against_it(workspace_of):
    assert "no problems" in studio(workspace_of({"wipe/SKILL.md": wipe()}).root, "validate").stdout


@pytest.mark.parametrize(
    "files",
    [
        {"wipe/SKILL.md": wipe()},
        {"wipe/SKILL.md": wipe("yes", "argument-hint: name\n")},
        {"wipe.toml": 'route = "manual"\nprompt = "Erase it."'},
    ],
)
def test_an_export_keeps_it_at_the_top_and_imports_unchanged(workspace_of, tmp_path_factory, files):
    library = workspace_of(files).library()
    text = write_skill_md(library, library.skills["wipe"]).text
    assert yaml.safe_load(text.split("---")[1])["disable-model-invocation"] is True
    other = tmp_path_factory.mktemp("other")
    (other / "skills").mkdir()
    (other / "SKILL.md").write_text(text)
    assert studio(other, "import", other / "SKILL.md").exit_code == 0
    assert {path: (other / "skills" / path).read_text() for path in files} == files
