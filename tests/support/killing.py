"""Kill turns at random points: `python -m tests.support.killing ROOT TIMES`.

Each victim is a fork of this process, which has the engine loaded. It reports every event that it has been
given, and the last line printed lists the steps that each one saw finish."""

import asyncio
import json
import os
import random
import signal
import sys
import time

from studio.workspace import Workspace
from tests.support.scripted import Scripted, calls


async def answer(request):
    await asyncio.sleep(0)
    return f"left right {request.step} " * 500


async def converse(workspace, session, pipe, turns):
    script = {"start": [calls("memory_recall"), answer], "left": answer, "right": answer, "join": answer}
    for _ in range(turns):
        async for event in workspace.turn("go", None, session, models=Scripted(script)):
            print(event.type, event.turn, getattr(event, "step", "-"), file=pipe, flush=True)


def kill_one(workspace, dice):
    session, (reading, writing) = workspace.session(), os.pipe()
    if (victim := os.fork()) == 0:
        try:
            asyncio.run(converse(workspace, session, os.fdopen(writing, "w"), 50))
            time.sleep(60)
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        lines = [pipe.readline() for _ in range(dice.randint(1, 60))]
        time.sleep(dice.random() / 1000)
        os.kill(victim, signal.SIGKILL)
        assert os.waitpid(victim, 0)[1] == signal.SIGKILL
        lines += pipe.readlines()
    return session.id, [
        line.split()[1:] for line in lines if line.startswith("step_finished") and line.endswith("\n")
    ]


if __name__ == "__main__":
    home, dice = Workspace(sys.argv[1]), random.Random(4)
    with open(os.devnull, "w") as nowhere:
        asyncio.run(converse(home, home.session(), nowhere, 1))
    print(json.dumps(dict(kill_one(home, dice) for _ in range(int(sys.argv[2])))))
