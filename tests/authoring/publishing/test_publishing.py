import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from studio.authoring.publishing.skill_delivery import SkillDeliveryChecker
from studio.errors import InputError
from studio.events import Options
from studio.workspace import Workspace
from tests.support.cli import studio
from tests.support.files import write_files
from tests.support.scripted import Scripted

FILES = {
    "studio.toml": "[context.stay]",
    "greet.toml": 'triggers = "hello"\ninclude = "tone"\nprompt = "Greet."\n',
    "repair.toml": 'triggers = "leak"\nrequires = "stay"\n',
    "later.toml": 'after = "greet"\nwhen.previous_output_contains = "never said"\n',
    "fragments/tone.md": "Be kind.\n",
    "tides/SKILL.md": "---\nname: tides\ndescription: Tide tables.\n---\nLook it up.\n",
    "tides/ports.md": "Dover\nCalais\n",
}


@pytest.fixture
def workspace(workspace_of):
    return workspace_of(FILES)


def ask(workspace, *command):
    return json.loads(studio(workspace.root, *command, "--json").stdout)


def publish(workspace, files=None):
    write_files(workspace.root, files or {})
    answer = ask(workspace, "publish")
    assert answer["published"], answer
    return answer["release"]


def cases(*pairs):
    return {
        "checks/cases.jsonl": "\n".join(json.dumps({"message": text, "expect": name}) for text, name in pairs)
    }


def test_the_example_publishes_as_it_comes(example):
    assert studio(example, "publish").exit_code == 0
    assert "Already published" in studio(example, "publish").stdout
    assert len(Workspace(example).releases.history()) == 1


def test_a_release_is_frozen_and_the_next_shows_its_diff(workspace):
    first = publish(workspace)
    write_files(workspace.root, {"fragments/tone.md": "Be brief.\n", "new.toml": ""})
    (workspace.root / "skills/later.toml").unlink()
    assert "Be kind." in workspace.preview("hello", library=workspace.release()).plan.prompt
    answer = ask(workspace, "publish", "--dry-run")
    assert [one["status"] for one in answer["changes"]] == ["changed", "removed", "added"]
    assert answer["changes"][0]["diff"].endswith("-Be kind.\n+Be brief.")
    assert (answer["published"], workspace.releases.current()) == (False, first)


def test_a_skill_is_changed_when_its_fragment_or_resource_is(workspace):
    publish(workspace)
    write_files(workspace.root, {"fragments/tone.md": "Be brief.", "tides/ports.md": "Hull", "new.toml": ""})
    statuses = {one["name"]: one["status"] for one in ask(workspace, "list")}
    assert statuses == {
        "greet": "changed",
        "tides": "changed",
        "new": "draft",
        "later": "published",
        "repair": "published",
    }


def test_each_rollback_goes_further_back_and_leaves_the_draft(workspace):
    assert studio(workspace.root, "rollback").exit_code == 2
    a, b, c = (publish(workspace, {"fragments/tone.md": text}) for text in "abc")
    assert [ask(workspace, "rollback")["release"] for _ in range(2)] == [b, a]
    assert studio(workspace.root, "rollback").exit_code == 2
    assert ask(workspace, "rollback", c[:6])["release"] == c
    assert [one["release"] for one in ask(workspace, "history")] == [c, a, b, c, b, a]
    assert (workspace.root / "skills/fragments/tone.md").read_text() == "c"


def test_the_gate_names_the_case_that_broke_and_tolerates_old_misses(workspace):
    first = publish(workspace, cases(*[("zzz", [])] * 20, ("hello", ["greet"]), ("zzz", ["greet"])))
    write_files(workspace.root, {"greet.toml": 'triggers = "howdy"'})
    result = studio(workspace.root, "publish")
    assert (result.exit_code, workspace.releases.current()) == (1, first)
    assert '"hello": expected greet' in result.stdout and "cases.jsonl:21" in result.stdout
    assert "zzz" not in result.stdout
    assert ask(workspace, "publish", "--force")["published"]


@pytest.mark.parametrize(
    "files",
    [
        cases(("hello", ["greet"]), ("hello", ["repair"])),
        cases(*[("hello", ["greet"])] * 20, ("hi", ["gone"])),
        {"checks/cases.jsonl": "{"},
    ],
    ids=["too many misses", "a skill that is gone", "an unreadable case"],
)
def test_the_first_release_is_gated_too(workspace, files):
    write_files(workspace.root, files)
    assert (studio(workspace.root, "publish").exit_code, workspace.releases.current()) == (1, None)


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"bad.toml": "\ntools = 'nope'"}, "skills/bad.toml:1"),
        ({"tools.py": "a = 1\nKEY = 'made-up-secret'"}, "skills/tools.py:2"),
        ({"tides/ports.md": "made-up-secret"}, "skills/tides/ports.md:1"),
    ],
)
def test_errors_and_keys_refuse_even_with_force(workspace, files, place):
    first = publish(workspace)
    write_files(workspace.root, files)
    (workspace.root / ".env").write_text("LAB_KEY=made-up-secret")
    result = studio(workspace.root, "publish", "--force")
    assert (result.exit_code, workspace.releases.current()) == (1, first)
    assert place in result.stdout and "made-up-secret" not in result.output


def test_a_link_out_of_the_workspace_is_neither_published_nor_shown(workspace, tmp_path_factory):
    publish(workspace)
    (outside := tmp_path_factory.mktemp("outside") / "notes").write_text("private words")
    (workspace.root / "skills/fragments/tone.md").unlink()
    (workspace.root / "skills/fragments/tone.md").symlink_to(outside)
    result = studio(workspace.root, "publish", "--force")
    assert (result.exit_code, "links outside" in result.stdout, "private words" in result.output) == (
        1,
        True,
        False,
    )


def test_a_release_survives_git_and_any_line_ends(workspace, tmp_path_factory):
    name, clone = publish(workspace), tmp_path_factory.mktemp("clone")
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "core.autocrlf=true"]
    for command in (["init"], ["add", "."], ["commit", "-m", "a"], ["clone", ".", clone]):
        subprocess.run([*git, *command], cwd=workspace.root, check=True, capture_output=True)
    assert b"\r\n" in (clone / "skills/tides/ports.md").read_bytes()
    for file in (file for file in (clone / "skills/.releases").rglob("*") if file.is_file()):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    other = Workspace(clone)
    assert (other.release().version, publish(other)) == (name, name)
    assert {one["status"] for one in ask(other, "list")} == {"published"}


def test_an_altered_release_is_refused_and_publishing_mends_it(workspace):
    name = publish(workspace)
    (workspace.releases.folder(name) / "greet.toml").write_text("")
    with pytest.raises(InputError, match=r"altered.*greet\.toml"):
        Workspace(workspace.root).release()
    publish(workspace)
    assert Workspace(workspace.root).release().skills["greet"].spec.prompt == "Greet."


@pytest.mark.parametrize(("line", "said"), [('{"format": 2}', "upgrade"), (">>>>>>> main", "merge")])
def test_a_history_that_cannot_be_read_says_where(workspace, line, said):
    publish(workspace)
    with (workspace.releases.path / "history.jsonl").open("a") as file:
        file.write(line)
    with pytest.raises(InputError, match=f"history.jsonl:2: .*{said}"):
        workspace.release()


def test_a_failed_publish_leaves_the_last_release_and_nothing_else(workspace, monkeypatch):
    first = publish(workspace)
    write_files(workspace.root, {"new.toml": ""})
    before = set(workspace.releases.path.rglob("*"))

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert studio(workspace.root, "publish").exit_code == 2
    assert (workspace.releases.current(), set(workspace.releases.path.rglob("*"))) == (first, before)


def test_publishes_at_once_are_all_recorded(workspace):
    def publish_own(number):
        own = Workspace(workspace.root)
        own.draft.unsaved["skills/fragments/tone.md"] = str(number)
        return own.releases.publish(own.library())

    with ThreadPoolExecutor(4) as pool:
        names = set(pool.map(publish_own, range(4)))
    assert {workspace.release(one.release).version for one in workspace.releases.history()} == names
    assert len(names) == 4


async def turn_on(workspace, library):
    turn = workspace.turn("hello, a leak", Options(), workspace.session(), library=library, models=Scripted())
    await turn.wait()
    return turn.trace


def outcome(workspace, trace, name="greet"):
    return SkillDeliveryChecker(workspace, trace).about(name).outcome


async def test_a_change_is_followed_from_the_editor_to_the_model(workspace):
    publish(workspace)
    trace = await turn_on(workspace, workspace.release())
    assert {one["skill"]: one["outcome"] for one in ask(workspace, "reach")} == {
        "greet": "sent",
        "tone": "sent",
        "repair": "excluded by a precondition",
        "later": "excluded by a precondition",
        "tides": "lost the route",
    }
    workspace.draft.unsaved["skills/fragments/tone.md"] = "Be brief."
    assert outcome(workspace, trace) == outcome(workspace, trace, "tone") == "unsaved"
    assert outcome(workspace, await turn_on(workspace, workspace.library())) == "sent"
    write_files(workspace.root, {"fragments/tone.md": workspace.draft.unsaved.popitem()[1]})
    assert outcome(workspace, trace) == "not published"
    publish(workspace)
    assert outcome(workspace, trace) == "published but an older release was loaded"
    assert outcome(workspace, await turn_on(workspace, workspace.release())) == "sent"


async def test_a_turn_on_the_draft_knows_what_was_edited_after_it(workspace):
    trace = await turn_on(workspace, workspace.library())
    write_files(workspace.root, {"new.toml": "", "repair.toml": "="})
    assert [outcome(workspace, trace, name) for name in ("greet", "new", "repair")] == [
        "sent",
        "edited since",
        "invalid",
    ]
    write_files(workspace.root, {"fragments/tone.md": "Be brief."})
    assert outcome(workspace, trace) == "edited since"
