import asyncio
import errno
import json
import subprocess
import sys

import pytest

from studio import events as ev
from studio.errors import InputError
from studio.messages import Message
from studio.sessions import append_log
from studio.sessions.session import Session
from tests.support.chains import branching, files, run
from tests.support.files import ROOT
from tests.support.scripted import Scripted, calls

MEMORY = {"agents": {"one": {"tools": ["memory_save", "memory_recall"]}}}


@pytest.fixture
def workspace(workspace_of):
    return workspace_of(branching(MEMORY) | files(MEMORY, start={"tools": ["memory_save", "memory_recall"]}))


async def stored(workspace, *messages):
    session = workspace.session()
    for message in messages:
        await run(
            workspace,
            {"start": [calls("memory_save", key=message, value="v"), f"re {message}"]},
            session,
            message,
        )
    return session


def assert_calls_are_answered(request):
    asked = [call.id for message in request.messages for call in message.tool_calls]
    assert asked == [message.tool_call_id for message in request.messages if message.role == "tool"]


async def test_a_reopened_session_is_the_one_that_was_closed(workspace):
    session = await stored(workspace, "one", "two\u2028lines")
    again = workspace.session(session.id)
    assert (again.history, again.memory, again.turns) == (session.history, session.memory, session.turns)
    assert again.latest == session.latest
    assert again.trace(1).first_step.started.plan.prompt == "You are start."


async def test_fifty_kills_lose_no_finished_step(workspace):
    command = [sys.executable, "-m", "tests.support.killing", workspace.root, "50"]
    seen = json.loads(
        subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True, timeout=200).stdout
    )
    endings = []
    for id, steps in seen.items():
        session, models = workspace.session(id), Scripted()
        traces = {number: session.trace(number) for number in range(1, len(session.turns) + 1)}
        assert all(traces[int(turn)].steps[step].text.count(step) >= 500 for turn, step in steps)
        endings.append(session.turns[-1].status)
        await run(workspace, models, session)
        assert_calls_are_answered(models.requests[0])
        assert workspace.session(id).turns[-1].status == "ok"
    assert len(endings) == 50 and "interrupted" in endings


async def test_a_file_cut_anywhere_opens_and_goes_on(workspace):
    session = await stored(workspace, "one", "two")
    whole = session.path.read_bytes()
    ends = [at for at, byte in enumerate(whole) if byte == 10]
    for cut in sorted({0, 20, *(end + by for end in ends for by in (-9, 0, 1))}):
        session.path.write_bytes(whole[:cut])
        reopened, models = workspace.session(session.id), Scripted()
        before = list(reopened.turns)
        await run(workspace, models, reopened, "after")
        assert_calls_are_answered(models.requests[0])
        final = workspace.session(session.id)
        assert final.turns[:-1] == before and final.turns[-1].status == "ok" and len(final.store.damaged) <= 1


async def test_a_damaged_line_costs_only_itself_or_its_turn(workspace):
    session = await stored(workspace, "one", "two", "three")
    lines = session.path.read_bytes().splitlines(keepends=True)
    second = [at for at, line in enumerate(lines) if b"turn_started" in line][1]
    session.path.write_bytes(b"".join([*lines[:second], b"\xff{oops\n", *lines[second + 1 :]]))
    reopened = workspace.session(session.id)
    assert [turn.reply for turn in reopened.turns] == ["re one", "re three"]
    assert f":{second + 1}: 1 damaged line" in reopened.damage
    assert (await run(workspace, session=reopened)).started.turn == 3
    assert [turn.status for turn in workspace.session(session.id).turns] == ["ok"] * 3


async def test_a_file_reformatted_and_saved_on_windows_reads_the_same(workspace):
    session = await stored(workspace, "one", "two")
    lines = [json.dumps(json.loads(line), sort_keys=True) for line in session.path.read_bytes().splitlines()]
    session.path.write_text("\n".join(lines))
    session.path.write_bytes(b"\xef\xbb\xbf" + session.path.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip())
    again = workspace.session(session.id)
    assert (again.history, again.store.damaged) == (session.history, [])


@pytest.mark.parametrize(
    ("text", "reason"), [('{"type": "session", "format": 2}\n', "upgrade"), ("hello\n", "not a session")]
)
async def test_another_format_is_refused_and_left_alone(workspace, text, reason):
    (session := await stored(workspace, "one")).path.write_text(text)
    with pytest.raises(InputError, match=f"jsonl:1: .*{reason}"):
        workspace.session(session.id)


async def test_two_studios_take_turns_in_one_session(workspace):
    first = await stored(workspace, "one")
    second, release = workspace.session(first.id), asyncio.Event()

    async def slowly(request):
        await release.wait()
        return "re two"

    async for event in workspace.turn("two", None, first, models=Scripted({"start": slowly})):
        if isinstance(event, ev.AttemptStarted):
            with pytest.raises(InputError, match="elsewhere"):
                await run(workspace, session=second)
            release.set()
    await run(workspace, (models := Scripted()), second, "three")
    assert "re two" in [message.content for message in models.requests[0].messages]
    assert [turn.message for turn in workspace.session(first.id).turns] == ["one", "two", "three"]


CONTEND = """
import asyncio, sys
from studio.errors import InputError
from studio.workspace import Workspace
from tests.support.chains import run

async def main(workspace, name):
    shared, own, done = workspace.session(sys.argv[2]), workspace.session(), 0
    print(own.id, flush=True)
    input()
    while done < 25:
        try:
            await run(workspace, None, shared, name)
        except InputError:
            continue
        await run(workspace, None, own, name)
        done += 1

asyncio.run(main(Workspace(sys.argv[1]), sys.argv[3]))
"""


async def test_two_processes_damage_neither_their_own_sessions_nor_a_shared_one(workspace):
    shared = await stored(workspace, "one")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": ROOT}
    both = {
        name: subprocess.Popen([sys.executable, "-c", CONTEND, workspace.root, shared.id, name], **pipes)
        for name in "ab"
    }
    own = {name: process.stdout.readline().strip() for name, process in both.items()}
    for process in both.values():
        print(file=process.stdin, flush=True)
    for name, process in both.items():
        process.communicate(timeout=120)
        assert [turn.message for turn in workspace.session(own[name]).turns] == [name] * 25
    final = workspace.session(shared.id)
    assert [final.trace(number).finished.turn for number in range(1, 52)] == list(range(1, 52))
    assert (len(final.turns), final.store.damaged) == (51, [])


async def test_a_full_disk_is_said_once_and_everything_is_written_when_there_is_room(workspace, monkeypatch):
    session, room = await stored(workspace, "one"), [700]

    class Filling(append_log.FileIO):
        def write(self, data):
            if not room[0]:
                raise OSError(errno.ENOSPC, "No space left on device")
            room[0] -= (written := super().write(data[: room[0]]))
            return written

    monkeypatch.setattr(append_log, "FileIO", Filling)
    events = [
        event for _ in range(2) async for event in workspace.turn("full", None, session, models=Scripted())
    ]
    (notice,) = [event.text for event in events if isinstance(event, ev.Notice)]
    assert "not being stored (No space left" in notice and events[-1].status == "ok"
    assert session.trace(2).finished.status == "ok"
    room[0] = 10**9
    await run(workspace, session=session)
    again = workspace.session(session.id)
    assert ([turn.status for turn in again.turns], again.store.damaged) == (["ok"] * 4, [])


async def test_a_workspace_that_cannot_be_written_still_converses_and_forks(workspace):
    (workspace.root / "sessions").write_text("a file in the folder's place")
    session = await stored(workspace, "one", "two")
    assert [turn.status for turn in session.turns] == ["ok", "ok"]
    assert session.fork(2).history == session.history[:4]


async def test_a_file_deleted_during_a_turn_is_written_again(workspace):
    session = await stored(workspace, "one")
    await run(workspace, {"start": lambda _: session.path.unlink() or "still here"}, session)
    assert [turn.reply for turn in workspace.session(session.id).turns] == ["re one", "still here"]


async def test_a_file_deleted_between_turns_starts_again_with_what_was_said(workspace):
    session = await stored(workspace, "one")
    session.path.unlink()
    await run(workspace, session=session)
    assert workspace.session(session.id).history == session.history
    assert "deleted" in session.trace(1).notices[0].text


async def test_a_history_from_the_caller_is_stored(workspace):
    session = Session(workspace.root / "sessions", history=[Message(role="user", content="earlier")])
    await run(workspace, session=session)
    assert workspace.session(session.id).history[0].content == session.fork(1).history[0].content == "earlier"


async def test_a_file_grows_with_its_turns_and_no_faster(workspace):
    session, library, sizes = workspace.session(), workspace.library(), {}
    for number in range(1, 1001):
        await run(workspace, session=session, library=library)
        sizes[number] = session.path.stat().st_size
    assert sizes[1000] <= 12 * sizes[100]
