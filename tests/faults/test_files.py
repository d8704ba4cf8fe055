"""Files that go, change or cannot be written under a running product."""

import os
import resource
import shutil
import subprocess

import pytest

from studio import Workspace
from tests.support.files import write_files
from tests.support.screen import open_studio, screen_text, send, settled, until
from tests.support.scripted import Scripted, calls
from tests.support.trust import trusted

FILES = {
    "studio.toml": 'agents.desk = { llm = "dry-run", tools = "clock" }\n'
    'tools.clock = { handler = "tools:clock", approval = "auto" }',
    "tools.py": "def clock(): return 'noon'",
    "help.toml": 'route = "fallback"\nprompt = "Help."',
    "then.toml": 'after = "help"\nreply = true\ntools = "clock"\nprompt = "As it was."',
}


def replace_folder(skills):
    shutil.rmtree(skills)
    write_files(skills.parent, {"studio.toml": FILES["studio.toml"], "other.toml": 'route = "fallback"'})


def swap_folder(skills):
    skills.rename(skills.with_name("old"))
    write_files(skills.parent, {"studio.toml": FILES["studio.toml"], "other.toml": 'route = "fallback"'})


BLOWS = {
    "a skill deleted": lambda skills: (skills / "then.toml").unlink(),
    "a skill broken": lambda skills: (skills / "then.toml").write_text("after = ["),
    "tools.py replaced": lambda skills: (skills / "tools.py").write_text("raise SystemExit"),
    "skills replaced": replace_folder,
    "the workspace deleted": lambda skills: shutil.rmtree(skills.parent),
}


@pytest.mark.parametrize("blow", BLOWS)
async def test_a_turn_ends_on_the_version_that_it_began_with(tmp_path, blow):
    write_files(root := tmp_path / "workspace", FILES)

    def strike(_):
        BLOWS[blow](root / "skills")
        return "Hi."

    models = Scripted({"help": strike, "then": [calls("clock"), "Noon."]})
    workspace = Workspace(root)
    session = workspace.session()
    finished = await workspace.turn("go", None, session, models=models).wait()
    assert (finished.status, finished.reply) == ("ok", "Noon.")
    assert "As it was." in models.requests[-1].messages[0].content
    kept = workspace.session(session.id) if root.exists() else session
    assert kept.latest.steps["then"].calls[0].result == "noon"


@pytest.mark.parametrize("blow", [replace_folder, swap_folder])
async def test_the_studio_follows_a_folder_that_is_replaced_and_keeps_unsaved_text(tmp_path, blow):
    write_files(tmp_path, FILES)
    async with open_studio(tmp_path) as pilot:
        state = pilot.app.state
        await pilot.press("alt+2", "#", "ж", "enter")
        await settled(pilot)
        blow(tmp_path / "skills")
        await until(pilot, lambda: "other" in state.library.named)
        await settled(pilot)
        write_files(tmp_path, {"later.toml": 'triggers = "later"'})
        await until(pilot, lambda: "later" in state.library.named)
        assert "#ж" in screen_text(pilot.app)


async def test_the_studio_says_that_its_folder_has_gone_and_takes_it_back(tmp_path):
    write_files(tmp_path, FILES)
    async with open_studio(trusted(tmp_path), Scripted()) as pilot:
        await settled(pilot)
        shutil.rmtree(tmp_path / "skills")
        await until(pilot, lambda: not pilot.app.state.library.entries)
        await settled(pilot)
        assert "cannot list this folder" in screen_text(pilot.app)
        write_files(tmp_path, FILES)
        await until(pilot, lambda: "then" in pilot.app.state.library.named)
        await send(pilot, "go")
        assert pilot.app.state.session.turns[-1].reply == "then says hello"


def no_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def contents(root):
    return {file: file.read_bytes() for file in (root / "skills").rglob("[!.]*") if file.is_file()}


def test_commands_on_a_full_disk_say_so_and_change_nothing(rig):
    write_files(rig.root, FILES)
    (bundle := rig.root / "bundle.json").write_text(
        '{"capability": "bags", "prompt_fragment": "%s"}' % ("Go. " * 50)
    )
    before, env = contents(rig.root), os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    for command in (["publish"], ["import", bundle], ["init", "new"]):
        done = rig.run(*command, preexec_fn=no_room, env=env)
        assert done.returncode == 2
        assert "File too large" in done.stderr
        assert str(rig.root) in done.stderr
        assert contents(rig.root) == before
    assert not (rig.root / "new").exists()
    done = rig.run("run", "go", preexec_fn=no_room, env=env)
    assert (done.returncode, bool(done.stdout)) == (0, True)
    assert "this session is not being stored" in done.stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="only Linux has it")
def test_output_to_a_full_disk_is_an_error_and_the_turn_is_stored(rig):
    write_files(rig.root, FILES)
    with open("/dev/full", "w") as full:
        done = subprocess.run(rig.command("run", "go"), stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].endswith("No space left on device")
    assert rig.stored().turns[0].status == "ok"
