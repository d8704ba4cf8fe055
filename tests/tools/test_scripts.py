"""run_skill_script, on real scripts."""

import asyncio
import json
import shlex

import pytest

from studio import Conversation, Workspace
from studio.replay.recording import Recording
from studio.replay.replay import replay_turn
from studio.runtime.supervisor import Supervisor
from tests.support.peers import eventually, is_alive
from tests.support.repository import listing, write_tree
from tests.support.scripted import Scripted, calls

REPORT = """
import json, os, sys, helper
open("out.txt", "w").close()
print(json.dumps({"argv": sys.argv[1:], "cwd": os.getcwd(), "env": dict(os.environ)}))
"""
SCRIPTS = {
    "scripts/report.py": REPORT,
    "scripts/helper.py": "",
    "scripts/mark.sh": 'echo ran >> "$1"',
    "scripts/hang.sh": 'sleep 600 & echo $! > "$1"; echo started; wait',
    "scripts/leave.sh": 'sleep 600 & echo $! > "$1"',
    "scripts/flood.sh": "yes",
    "scripts/fail.sh": "echo broken >&2; exit 3",
    "notes.md": "echo no",
}


def workspace_with(root, tools='["run_skill_script"]', limits=""):
    config = f'[agents.a]\ntools = {tools}\n[tools.run_skill_script]\napproval = "auto"\n[limits]\n{limits}'
    files = {f"skills/kit/{path}": text for path, text in SCRIPTS.items()}
    files |= {
        "skills/kit/SKILL.md": None,
        "skills/other/SKILL.md": None,
        "skills/other/scripts/x.sh": "echo x",
    }
    return Workspace(write_tree(root, files | {"skills/studio.toml": config}))


def script(path, *arguments, skill="kit"):
    return calls("run_skill_script", skill=skill, path=path, arguments=list(map(str, arguments)))


def start(workspace, *answers, asked=None, **more):
    async def approve(request):
        asked.append(request.command)
        return "session"

    models = Scripted({"kit": [*answers, "Done."]})
    return workspace.turn("/kit", models=models, approve=None if asked is None else approve, **more)


async def run(workspace, *answers, **more):
    await (turn := start(workspace, *answers, **more)).wait()
    return turn.trace.first_step.calls


async def test_a_script_gets_its_arguments_as_text_and_no_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "made-up")
    workspace, asked, words = workspace_with(tmp_path), [], ["a b", "$HOME; ls", "*"]
    before = listing(tmp_path)
    (made,) = await run(workspace, script("scripts/report.py", *words), asked=asked)
    line, ending = made.result.split("\n")
    seen = json.loads(line)
    assert seen["argv"] == words and "SOME_TOKEN" not in seen["env"] and "out.txt" in ending
    assert shlex.split(asked[0])[1:] == [str(workspace.root / "skills/kit/scripts/report.py"), *words]
    assert not (tmp_path / seen["cwd"]).exists() and listing(tmp_path) == before


async def test_every_run_is_asked_for_and_nothing_else_runs_it(tmp_path):
    workspace, asked, marks = workspace_with(tmp_path), [], tmp_path / "marks"
    mark, conversation = script("scripts/mark.sh", marks), Conversation()
    conversation.approved.add("run_skill_script")
    await (turn := start(workspace, mark, mark, asked=asked, conversation=conversation)).wait()
    assert len(asked) == 2

    replayed = await replay_turn(workspace, Recording.of(turn.trace), Conversation(), workspace.library())
    assert replayed.difference is None
    assert (await run(workspace, mark, supervisor=Supervisor(approve_all=True)))[0].status == "refused"
    assert (await workspace.run_tool("run_skill_script", mark.tool_calls[0].arguments)).status == "error"
    assert (await run(workspace_with(tmp_path, tools="[]"), mark, asked=asked))[0].status == "refused"
    assert marks.read_text() == "ran\nran\n"


async def test_only_a_script_of_a_selected_skill_is_put_to_the_user(tmp_path):
    workspace, asked = workspace_with(tmp_path), []
    (tmp_path / "skills/kit/scripts/link.sh").symlink_to(tmp_path / "skills/other/scripts/x.sh")
    wrong = [script(path) for path in ("../other/scripts/x.sh", "notes.md", "scripts/link.sh", "/bin/true")]
    wrong += script("scripts/x.sh", skill="other"), script("scripts/fail.sh", "\0")
    assert [made.status for made in await run(workspace, *wrong, asked=asked)] == ["error"] * 6 and not asked

    (failed,) = await run(workspace, script("scripts/fail.sh", "a\n\x1b[2K"), asked=asked)
    assert failed.result == "Error: the script exited with 3:\nbroken" and asked[0].isprintable()


@pytest.mark.parametrize(
    ("name", "limits", "expected"),
    [
        ("hang", "tool_timeout = 2", "stopped at tool_timeout (2 s):\nstarted"),
        ("leave", "", "(no output)"),
        ("flood", "tool_result_chars = 3000", "stopped at 2,000 bytes"),
    ],
)
async def test_limits_end_the_whole_process_group(tmp_path, name, limits, expected):
    pid = tmp_path / "pid"
    (made,) = await run(workspace_with(tmp_path, limits=limits), script(f"scripts/{name}.sh", pid), asked=[])
    assert expected in made.result
    await eventually(lambda: name == "flood" or not is_alive(int(pid.read_text())))


async def test_cancelling_the_turn_ends_the_script(tmp_path):
    pid = tmp_path / "pid"
    turn = start(workspace_with(tmp_path), script("scripts/hang.sh", pid), asked=[])
    running = asyncio.create_task(turn.wait())
    await eventually(lambda: pid.exists() and pid.read_text())
    turn.cancel()
    assert (await running).status == "cancelled"
    await eventually(lambda: not is_alive(int(pid.read_text())))
