"""Providers that stall, refuse or never stop, and the processes that must not stay behind."""

import asyncio
import os
import select
import socket
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from studio.models import stream_accumulator
from studio.models.litellm import client as litellm
from tests.support.hub import tiny_model
from tests.support.loopback import STALL, Error, Raw, chunk, fragment

BOTH = pytest.mark.parametrize("llm", ["lab/one", "claude/one"])
KEY = "sk-very-private-0123456789"


@pytest.mark.parametrize("stall", [STALL, Raw([chunk("Half"), STALL])])
async def test_a_stall_ends_at_model_timeout_and_hangs_up(lab, stall):
    await lab.ask()
    lab.set_up(limits="model_timeout = 0.5")
    lab.server.answer(stall)
    trace = await lab.ask()
    assert [one.reason for one in trace.attempts] == ["no complete answer within model_timeout (0.5 s)"]
    assert await lab.hung_up()


@BOTH
async def test_cancelling_hangs_up_on_the_provider(lab, llm):
    turn, loop = lab.turn(llm=llm), asyncio.get_running_loop()
    lab.server.answer(lambda request: loop.call_soon_threadsafe(turn.cancel) and STALL)
    await turn.wait()
    assert turn.trace.attempts[0].status == "cancelled"
    assert await lab.hung_up()


@pytest.mark.parametrize(
    ("piece", "said"),
    [
        (lambda n: chunk(f"{n} " * 500), "characters; set max_tokens"),
        (lambda n: chunk(f"{n} "), "300 pieces"),
        (lambda n: fragment(n, id=f"c{n}", name="ping"), "200 tool calls"),
        (lambda n: chunk("again "), "repeating"),
    ],
)
async def test_an_endless_stream_is_stopped(lab, monkeypatch, piece, said):
    monkeypatch.setattr(stream_accumulator, "MAX_PIECES", 300)
    monkeypatch.setattr(stream_accumulator, "MAX_REPEATS", 100)
    monkeypatch.setattr(stream_accumulator, "MAX_CHARS", 20_000)
    lab.server.answer(Raw(map(piece, count())))
    assert said in (await lab.ask()).attempts[0].reason
    assert await lab.hung_up()


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
async def test_a_401_names_the_variable_hides_the_key_and_is_not_retried(lab, monkeypatch, kind):
    monkeypatch.setenv("WORK_KEY", KEY)
    lab.set_up(lab.server.provider("work", kind, "WORK_KEY"), limits="retries = 2")
    lab.conversation = lab.workspace.session()
    lab.server.answer(lambda request: Error(401, f"Incorrect API key: {request.key}"))
    trace = await lab.ask(llm="work/one")
    [attempt] = trace.attempts
    assert attempt.reason.startswith("refused (401); check WORK_KEY: Incorrect API key")
    assert KEY not in "".join(event.model_dump_json() for event in lab.events)
    assert KEY not in next(lab.root.glob("sessions/*.jsonl")).read_text()


async def test_a_key_is_hidden_before_a_long_error_is_cut(lab, monkeypatch):
    monkeypatch.setenv("WORK_KEY", KEY)
    lab.server.answer(Error(400, "x" * 285 + KEY))
    assert KEY[:8] not in (await lab.ask()).attempts[0].reason


@BOTH
async def test_a_429_is_retried_in_the_open(lab, llm):
    lab.set_up(limits="retries = 2")
    lab.server.answer(Error(429, "Slow down", {"retry-after": "0"}), "Hi")
    trace = await lab.ask(llm=llm)
    assert [one.reason for one in trace.attempts] == ["rate limited (429): Slow down", None]


@BOTH
async def test_litellm_retries_nothing_by_itself(lab, llm):
    lab.server.answer(Error(500, "It broke"))
    assert (await lab.ask(llm=llm)).attempts[0].reason == "error 500: It broke"
    assert len(lab.server.requests) == 1


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
async def test_a_server_that_is_not_running_is_named(lab, kind):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{reserved.getsockname()[1]}"
        lab.set_up(f'[providers.down]\ntype = "{kind}"\napi_base = "http://{place}"')
        assert (
            (await lab.ask(llm="down/one")).attempts[0].reason.startswith(f"cannot connect to {place}; check")
        )


async def test_a_hanging_classifier_is_cut_off_at_router_timeout(lab):
    rivals = {name: f'triggers = "order"\nowns = "it"\ndescription = "{name}"' for name in ("buy", "sell")}
    lab.set_up(limits="router_timeout = 0.5", agent='router_llm = "lab/router"', **rivals)
    lab.server.answer(lambda request: STALL if request.model == "router" else "Hi")
    trace = await lab.ask("my order")
    assert "router_llm did not answer within 0.5 s" in trace.route.notes[-1]
    assert (trace.route.skills, trace.finished.reply) == (("buy",), "Hi")
    assert await asyncio.to_thread(lab.server.requests[0].closed.wait, 20)


async def test_litellms_process_that_dies_fails_the_attempt_and_is_replaced(lab):
    def kill(request):
        for client in litellm._clients.values():
            client.child.stop()
        return STALL

    lab.server.answer(kill, "Back")
    trace = await lab.ask(llm="claude/one, claude/two")
    assert "litellm's process stopped" in trace.attempts[0].reason
    assert trace.finished.reply == "Back"


HOST = """
import asyncio, sys
from studio.events import Options
from studio.workspace import Workspace
async def main():
    for llm in sys.argv[1:]:
        await (turn := Workspace(".").turn("go", Options(llm=llm))).wait()
    print(repr(turn.trace.finished.error), "litellm" in sys.modules, flush=True)
asyncio.run(main())
sys.stdin.read()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_children_are_silent_ignore_the_folder_and_die_with_a_killed_host(lab, hub):
    hub.repos["test/SmolLM2-tiny"] = tiny_model()
    lab.set_up(agent="max_tokens = 3\ntemperature = 0", skill="")
    (lab.root / "litellm.py").write_text("raise SystemExit")
    command = [sys.executable, "-P", "-c", HOST, "claude/one", "local/test/SmolLM2-tiny"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=lab.root, text=True, **pipes) as host:
        assert host.stdout.readline() == "None False\n"
        children = [os.pidfd_open(pid) for pid in children_of(host.pid)]
        host.kill()
        assert host.communicate() == ("", "")
    assert len(children) == 2
    for child in children:
        assert select.select([child], [], [], 20)[0], "a child outlived its parent"
        os.close(child)


def children_of(parent):
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == parent:
                yield int(stat.parent.name)


async def test_a_server_that_ignores_stream_is_understood(lab):
    def whole(message, **more):
        return Error(200, body={"choices": [{"message": {"role": "assistant", **message}}], **more})

    calls = [
        {"id": f"c{at}", "type": "function", "function": {"name": "save", "arguments": f'{{"text": "{at}"}}'}}
        for at in range(2)
    ]
    usage = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
    lab.server.answer(whole({"content": None, "tool_calls": calls}), whole({"content": "Done."}, usage=usage))
    trace = await lab.ask()
    assert (lab.events[-1].reply, sorted(lab.ran), len(lab.server.requests)) == ("Done.", ["0", "1"], 2)
    assert trace.attempts[-1].usage.input_tokens == 7
