"""Small chains, and ways to run them."""

import tomli_w

from studio import events as ev
from studio.debug.breakpoints import Breakpoints
from studio.debug.debugger import Debugger
from tests.support.scripted import Scripted

LEDGER = '''
    from pathlib import Path

    def charge(amount: int) -> str:
        """Take a payment."""
        with Path(__file__).parent.parent.joinpath("ledger.txt").open("a") as ledger:
            print(amount, file=ledger)
        return f"charged {amount}"
'''
CHARGING = {
    "agents": {"shop": {"tools": ["charge"]}},
    "tools": {"charge": {"handler": "tools:charge", "approval": "auto"}},
}


def files(config=None, **skills):
    """Each skill's keys as a dict. The one named `start` takes every message."""
    skills["start"] = {"route": "fallback", **skills.get("start", {})}
    made = {
        f"{name}.toml": tomli_w.dumps({"prompt": f"You are {name}.", **keys}) for name, keys in skills.items()
    }
    return made | {
        "studio.toml": config if isinstance(config, str) else tomli_w.dumps(config or {}),
        "tools.py": LEDGER,
    }


def branching(config=None):
    return files(
        config,
        left={"after": "start", "when": {"previous_output_contains": "left"}},
        right={"after": "start", "when": {"previous_output_contains": "right"}},
        join={"after": ["left", "right"], "reply": True},
    )


def charges(workspace):
    ledger = workspace.root / "ledger.txt"
    return ledger.read_text().split() if ledger.exists() else []


def states(trace):
    return {name: step.status for name, step in trace.steps.items()}


async def run(workspace, script=None, session=None, message="go", **more):
    turn = workspace.turn(
        message, None, session, models=script if hasattr(script, "stream") else Scripted(script), **more
    )
    await turn.wait()
    return turn.trace


async def debug(turn, act, pace="continue", **breakpoints):
    """Call `act` at each pause, and go on at the pace that it returns. The result is where the turn paused."""
    debugger, spots = Debugger(Breakpoints(**breakpoints)), []
    debugger.pace = pace
    turn.watch(debugger)
    async for event in turn:
        if isinstance(event, ev.Paused):
            spots.append(event.spot)
            debugger.resume(act(debugger.pause) or "continue")
    return spots
