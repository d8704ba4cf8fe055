import asyncio
import subprocess
import sys

import pytest

from studio import Conversation, InputError, Options, Workspace
from tests.support.files import write_files
from tests.support.peers import awkward
from tests.support.scripted import Scripted, calls

FILES = {
    "studio.toml": """
        agents.a.tools = ["look_up", "memory_save"]
        tools.look_up.approval = "auto"
        context.stay = {}
    """,
    "help.toml": 'route = "fallback"\nprompt = "One."\ntools = ["look_up", "memory_save"]',
}


def publish(root, files):
    write_files(root, files)
    workspace = Workspace(root)
    return workspace.releases.publish(workspace.draft.load())


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"tools": {"lookup": print}}, "unknown tool 'lookup'; did you mean 'look_up'"),
        ({"tools": {"zzz": lambda: 1}}, r"declare \[tools.zzz\] in studio.toml"),
        ({"tools": {"memory_save": lambda: 1}}, "is built in"),
        ({"context": {"zzz": lambda: 1}}, r"declare \[context.zzz\] in studio.toml"),
        ({"context": {"stay": "B-1"}}, "must be a function"),
    ],
)
def test_a_callable_that_would_never_be_used_is_refused(workspace_of, given, problem):
    with pytest.raises(InputError, match=problem):
        workspace_of(FILES, **given)


def test_a_named_release_stays_when_another_is_published(tmp_path):
    first = publish(tmp_path, FILES)
    named, following = Workspace(tmp_path, release=first[:5]), Workspace(tmp_path, published=True)
    publish(tmp_path, {"help.toml": 'route = "fallback"\nprompt = "Two."'})
    assert (named.preview("hi").plan.prompt, following.preview("hi").plan.prompt) == ("One.", "Two.")


async def test_a_pinned_workspace_reads_nothing_until_it_is_pinned_again(workspace_of, tmp_path):
    workspace = workspace_of(FILES)
    (tmp_path / ".env").write_text("LAB_KEY=first")
    await workspace.pin()
    (tmp_path / ".env").write_text("LAB_KEY=second")
    write_files(tmp_path, {"help.toml": 'route = "fallback"\nprompt = "Two."'})

    def seen():
        return workspace.preview("hi").plan.prompt, workspace.secrets(workspace.library()).get("LAB_KEY")

    assert seen() == ("One.", "first")
    await workspace.pin()
    assert seen() == ("Two.", "second")
    write_files(tmp_path, {"studio.toml": "agents = 3"})
    with pytest.raises(InputError, match=r"studio\.toml:1"):
        await workspace.pin()
    assert seen() == ("Two.", "second")


def test_options_narrow_the_agents_tools_and_never_add_one(workspace_of):
    plan = workspace_of(FILES).preview("hi", Options(tools=("look_up", "nostr_query"))).plan
    assert (plan.tools, plan.denied_tools) == (("look_up",), ("memory_save",))


async def test_concurrent_conversations_share_nothing(workspace_of):
    everyone = asyncio.Barrier(200)

    async def look_up(ctx):
        await everyone.wait()
        return ctx.context["stay"]

    workspace = workspace_of(
        FILES, tools={"look_up": look_up}, context={"stay": lambda ctx: f"at {ctx.sender}"}
    )
    await workspace.pin()
    remember = lambda request: calls("memory_save", key="stay", value=request.messages[-1].content)  # noqa: E731
    models = Scripted({"help": [calls("look_up"), remember, "Done."]})
    conversations = [Conversation() for _ in range(200)]

    turns = [
        workspace.turn("hi", Options(sender=str(n)), one, models=models)
        for n, one in enumerate(conversations)
    ]
    await asyncio.gather(*(turn.wait() for turn in turns))

    assert [one.memory for one in conversations] == [{"stay": f"at {n}"} for n in range(200)]


def test_a_host_may_use_one_event_loop_after_another(workspace_of):
    workspace = workspace_of({"studio.toml": awkward()})
    assert [asyncio.run(workspace.run_tool("pid")).status for _ in range(2)] == ["ok", "ok"]


def test_a_turn_imports_no_screen_server_or_sdk(example):
    code = """if True:
        import asyncio, sys
        from studio import *
        asyncio.run(Workspace().turn("The sink is leaking", Options(llm="dry-run")).wait())
        print(sorted({"textual", "rich", "click", "litellm", "mcp", "nostr_sdk", "starlette"} & set(sys.modules)))
    """
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=example, capture_output=True, text=True).stdout
        == "[]\n"
    )
