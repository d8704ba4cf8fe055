"""Handlers that block, print, flood or echo a key."""

import asyncio
import json
import os
import threading
from pathlib import Path

from studio import Workspace
from tests.support.loopback import Call, Error, Raw, Reply, chunk
from tests.support.scripted import Scripted, calls

NOISY = """
    import asyncio, os, subprocess, sys, time

    def noisy():
        print("NOISE from print")
        print("NOISE from print", file=sys.stderr)
        os.write(1, b"NOISE from C")
        os.write(2, b"NOISE from C")
        subprocess.run("echo NOISE from a child; echo NOISE from a child >&2", shell=True)
        return "made some"

    def reads():
        return subprocess.run(["cat"], capture_output=True).stdout.decode() or "no keys"

    async def blocks():
        stalled = asyncio.get_running_loop().run_in_executor(None, time.sleep, 600)
        time.sleep(600)
        await stalled

    def floods():
        return "x" * 100_000_000

    def raises():
        raise ValueError("bad key " + os.environ["LAB_API_KEY"])
"""
BLOCKING = """
    import asyncio, threading

    loops = []

    async def blocks():
        threading.Event().wait()

    async def waits():
        await asyncio.Event().wait()

    async def counts():
        loops.append(asyncio.get_running_loop())
        return len(set(loops))
"""


def statuses(rig, turn=1):
    return [(one.call.name, one.status) for one in rig.stored().trace(turn).first_step.calls]


def holders(rig):
    """The files of the workspace and of the studio's state that hold the key."""
    files = [*rig.root.rglob("*"), *Path(os.environ["STUDIO_STATE"]).rglob("*")]
    return [file for file in files if file.is_file() and rig.key.encode() in file.read_bytes()]


def test_the_studio_keeps_its_screen_and_shows_no_key(rig):
    names = ["noisy", "reads", "blocks", "floods", "raises"]
    rig.set_up(NOISY, names, "[limits]\ntool_timeout = 1.5\ntool_result_chars = 500")
    halves = [
        chunk("Your key is "),
        chunk(rig.key[:9]),
        0.2,
        chunk(rig.key[9:]),
        chunk(". Done!", finish="stop"),
    ]
    rig.server.answer(Reply(calls=[*map(Call, names)]), Raw(halves), Error(401, f"Bad key {rig.key}, sorry"))
    terminal = rig.studio()
    terminal.press("go\r")
    terminal.wait_for("Done!")
    shown = terminal.seen
    while rig.stored().turns[0].status != "ok":
        terminal.rest(0.05)
    terminal.press("again\r")
    terminal.wait_for("sorry")
    shown += terminal.seen
    terminal.press("\x11")
    assert terminal.wait_for_exit() == 0
    assert "NOISE" not in shown + terminal.seen
    assert rig.key[9:] not in shown
    assert statuses(rig) == [*zip(names, ["ok", "ok", "error", "ok", "error"], strict=True)]
    assert holders(rig) == []


def test_a_command_ends_and_shows_no_key(rig):
    names = ["noisy", "blocks", "floods", "raises"]
    rig.set_up(NOISY, names, "[limits]\ntool_timeout = 1.5\ntool_result_chars = 500")
    halves = [chunk(rig.key[:9]), chunk(rig.key[9:], finish="stop")]
    rig.server.answer(Reply(calls=[*map(Call, names)]), Raw(halves))
    done = rig.run("run", "--json", f"is it {rig.key}?")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.returncode, events[-1]["reply"]) == (0, "[key hidden]")
    assert "".join(one["text"] for one in events if one["type"] == "text_delta") == "[key hidden]"
    assert rig.key not in done.stdout + done.stderr
    assert statuses(rig) == [*zip(names, ["ok", "error", "ok", "error"], strict=True)]
    assert holders(rig) == []


async def results(workspace, *names):
    turn = workspace.turn("go", models=Scripted({"help": [*map(calls, names), "Done."]}))
    await turn.wait()
    return [one.result for one in turn.trace.first_step.calls]


async def test_async_handlers_share_a_loop_until_one_blocks_it(rig, monkeypatch):
    monkeypatch.setattr("studio.tools.python.handler_loop._PATIENCE", 0.3)
    rig.set_up(BLOCKING, ["blocks", "waits", "counts"], "[limits]\ntool_timeout = 0.8")
    first, waited, second, blocked, third = await results(
        Workspace(rig.root), "counts", "waits", "counts", "blocks", "counts"
    )
    assert (first, second, third) == ("1", "1", "2")
    assert "tool_timeout" in waited
    assert "tool_timeout" in blocked


async def test_a_hosts_own_callable_stays_on_the_hosts_loop(rig):
    async def counts():
        return (asyncio.get_running_loop(), threading.current_thread()) == here

    here = asyncio.get_running_loop(), threading.current_thread()
    rig.set_up(BLOCKING, ["counts"])
    assert await results(Workspace(rig.root, tools={"counts": counts}), "counts") == ["true"]
