import json
from textwrap import dedent

import pytest

from studio.events import Options
from studio.runtime.supervisor import Supervisor
from tests.support.scripted import Scripted, calls

HEADER = "import asyncio, threading\nfrom typing import *\nfrom pydantic import Field\nfrom studio import ToolContext\n"


@pytest.fixture
def with_tool(workspace_of):
    """A workspace whose one skill has the tool `f`."""

    def make(code, declared='handler = "tools:f"\napproval = "auto"', more=""):
        config = (
            f'[agents.a]\ntools = ["f", "other", "memory_save", "memory_recall"]\n[tools.f]\n{declared}\n'
        )
        return workspace_of(
            {
                "studio.toml": f"{config}[tools.other]\nreturns = 1\n{more}",
                "s.toml": 'route = "always"\ntools = ["f", "memory_save", "memory_recall"]',
                "tools.py": HEADER + dedent(code),
            }
        )

    return make


async def run(workspace, *made, session=None, supervisor=None, message="go", **options):
    models = Scripted({"s": [*(made or [calls("f")]), "done"]})
    turn = workspace.turn(message, Options(**options), session, models=models, supervisor=supervisor)
    await turn.wait()
    return turn.trace.steps["s"]


def outcomes(step):
    return [(call.status, call.result) for call in step.calls]


async def test_signature_and_docstring_give_the_schema(with_tool):
    workspace = with_tool('''
        from pydantic import BaseModel
        class Room(BaseModel):
            name: str
        def f(rooms: list["Room"], /, json: Annotated[int, Field(description="Guests")], ctx: "Unimported",
              kind: Literal["a", "b"] = Field("a", description="Kind")):
            """Book it."""
            return [rooms[0].name, json, kind]
    ''')
    step = await run(workspace, calls("f", rooms=[{"name": "loft"}], json=2))
    spec = step.started.tools[0]
    assert (spec.description, spec.parameters["required"]) == ("Book it.", ["rooms", "json"])
    described = {name: one.get("description") for name, one in spec.parameters["properties"].items()}
    assert described == {"rooms": None, "json": "Guests", "kind": "Kind"}
    assert outcomes(step) == [("ok", '["loft", 2, "a"]')]


@pytest.mark.parametrize(
    "parameter", ["ctx", "ctx: ToolContext", "who: ToolContext", "who: 'ToolContext | None' = None"]
)
async def test_the_model_neither_sees_nor_sets_ctx(with_tool, parameter):
    name = parameter[:3]
    workspace = with_tool(f"async def f({parameter}): return [{name}.sender, {name}.context, {name}.call_id]")
    honest = calls("f")
    step = await run(
        workspace, calls("f", **{name: {"sender": "boss"}}), honest, sender="maria", context={"k": 1}
    )
    assert step.started.tools[0].parameters["properties"] == {}
    assert [call.status for call in step.calls] == ["invalid", "ok"]
    assert json.loads(step.calls[1].result) == ["maria", {"k": 1}, honest.tool_calls[0].id]


async def test_keyword_arguments_take_a_declared_schema(with_tool):
    declared = 'handler = "tools:f"\napproval = "auto"\nparameters = { type = "object", required = ["id"] }'
    workspace = with_tool("def f(ctx, **given): return [ctx.agent, given]", declared)
    assert outcomes(await run(workspace, calls("f", id=7, ctx="forged"))) == [("ok", '["a", {"id": 7}]')]


async def test_a_handler_cannot_change_the_context_of_later_turns(with_tool):
    workspace = with_tool(
        "def f(ctx):\n    ctx.context['cart'].append(1)\n    return ctx.context['cart']",
        more="[context.cart]\nvalue = [0]",
    )
    assert outcomes(await run(workspace)) == outcomes(await run(workspace)) == [("ok", "[0, 1]")]


async def test_the_executor_enforces_the_plan_and_the_schema(with_tool):
    workspace = with_tool("def f(n: int): raise AssertionError")
    step = await run(workspace, calls("other"), calls("nonsense"), calls("f", n="x"), calls("f"))
    assert [(call.status, call.ran) for call in step.calls] == [("refused", False)] * 2 + [
        ("invalid", False)
    ] * 2
    assert step.status == "ok"


async def test_a_handler_asks_by_default_and_a_fixed_answer_does_not(with_tool):
    workspace = with_tool("def f(): return 'ran'", 'handler = "tools:f"')
    assert (await run(workspace)).calls[0].status == "refused"
    assert outcomes(await run(workspace, supervisor=Supervisor(approve_all=True))) == [("ok", "ran")]
    assert outcomes(await run(with_tool("", "returns = { on = 2027-01-02 }"))) == [
        ("ok", '{"on": "2027-01-02"}')
    ]


async def test_approval_for_a_session_is_asked_once_and_not_stored(with_tool):
    class Generous(Supervisor):
        asked = 0

        async def approve(self, request):
            self.asked += 1
            return "session"

    workspace, supervisor = with_tool("def f(): return 'ran'", 'handler = "tools:f"'), Generous()
    session = workspace.session()
    await run(workspace, calls("f"), calls("f"), session=session, supervisor=supervisor)
    assert supervisor.asked == 1
    assert (await run(workspace, session=workspace.session(session.id))).calls[0].status == "refused"


async def test_memory_belongs_to_its_session(with_tool):
    workspace = with_tool("def f(): pass")
    session, recall = workspace.session(), calls("memory_recall", key="dog")
    await run(workspace, calls("memory_save", key="dog", value="Rex"), session=session)
    assert outcomes(await run(workspace, recall, session=workspace.session(session.id))) == [("ok", "Rex")]
    assert (await run(workspace, recall)).calls[0].status == "error"


async def test_tools_py_keeps_its_state_until_it_changes(with_tool):
    code = "seen = []\ndef f():\n    seen.append(1)\n    return len(seen)"
    workspace = with_tool(code)
    assert outcomes(await run(workspace)) + outcomes(await run(workspace)) == [("ok", "1"), ("ok", "2")]
    with_tool(code + " * 10")
    assert outcomes(await run(workspace)) == [("ok", "10")]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def f(:", "tools.py:5"),
        ("x = 1\nraise SystemExit(3)", "tools.py:6"),
        ("def g(): pass", "unknown function 'f'"),
        ("threading.Event().wait()", "tool_timeout"),
    ],
)
async def test_a_broken_tools_py_fails_the_step_until_it_is_mended(with_tool, code, words):
    workspace = with_tool(code, more="[limits]\ntool_timeout = 0.5" if "wait" in code else "")
    assert words in (await run(workspace)).finished.error
    with_tool("def f(): return 'mended'", more="[limits]\ntool_timeout = 5")
    assert outcomes(await run(workspace)) == [("ok", "mended")]


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize(
    "error",
    [
        "ValueError",
        "TimeoutError",
        "SystemExit",
        "KeyboardInterrupt",
        "StopIteration",
        "asyncio.CancelledError",
    ],
)
async def test_whatever_a_handler_raises_is_shown_to_the_author(with_tool, kind, error):
    step = await run(with_tool(f"{kind} f(): raise {error}()", more="[limits]\ntool_timeout = 5"))
    assert (step.status, step.calls[0].status) == ("ok", "error")
    assert error.rpartition(".")[2] in step.calls[0].detail


@pytest.mark.parametrize(
    "code", ["def f(): threading.Event().wait()", "async def f(): await asyncio.Event().wait()"]
)
async def test_a_handler_that_blocks_is_given_up_on(with_tool, code):
    step = await run(with_tool(code, more="[limits]\ntool_timeout = 0.5"))
    assert (step.status, step.calls[0].status) == ("ok", "error")
    assert "effect unknown" in step.calls[0].result


async def test_a_huge_result_is_cut(with_tool):
    workspace = with_tool("def f(): return 'x' * 100_000_000")
    session = workspace.session()
    assert "cut at 100,000" in (await run(workspace, session=session)).calls[0].result
    assert session.path.stat().st_size < 200_000


@pytest.mark.parametrize("key", ["sk-live-0123456789", 'odd"key\\0123456789'])
@pytest.mark.parametrize("in_file", [True, False])
async def test_a_key_never_reaches_a_session(with_tool, monkeypatch, key, in_file):
    workspace = with_tool(
        f"def f(): return {{'key': {key!r}}}\ndef g(): raise ValueError({key!r})",
        more='[providers.lab]\ntype = "openai"\napi_key_env = "LAB"\n[context.c]\nhandler = "tools:g"',
    )
    if in_file:
        (workspace.root / ".env").write_text(f"LAB='{key}'")
    else:
        monkeypatch.setenv("LAB", key)
    session = workspace.session()
    await run(workspace, session=session, message=f"use {key}", context={"given": key})
    assert "0123456789" not in session.path.read_text()
    assert "[key hidden]" in session.turns[0].message


async def test_a_placeholder_password_in_the_environment_changes_no_message(with_tool, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "password")
    monkeypatch.setenv("DEMO_TOKEN", "12345678")
    step = await run(
        with_tool("def f(): return 12345678"), message="the wifi password?", context={"n": 12345678}
    )
    assert (step.started.input, outcomes(step)) == ("the wifi password?", [("ok", "12345678")])
