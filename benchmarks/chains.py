"""Chains: the engine's time for a step against LangGraph's, and eight branches against one."""

import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.peers import peer
from benchmarks.report import report
from studio.workspace import Workspace
from tests.support.chains import files, run
from tests.support.files import write_files
from tests.support.loopback import Loopback
from tests.support.scripted import Scripted

STEPS, TURNS, ROUNDS = 5, 100, 5
ANSWER = "The boiler's valve has probably failed, so check the pressure first. " * 3

# A step appends its answer to the state and nothing else: no routing, prompt or model interface.
LANGGRAPH = f"""
import operator, statistics, sys, time
from typing import Annotated, TypedDict
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

class State(TypedDict):
    said: Annotated[list, operator.add]

graph, names = StateGraph(State), [f"s{{n}}" for n in range({STEPS})]
for before, name in zip([START, *names], names):
    graph.add_node(name, lambda state: {{"said": [{ANSWER!r}]}}).add_edge(before, name)
with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
    app, took = graph.compile(checkpointer=saver), []
    for turn in range({TURNS}):
        began = time.perf_counter()
        app.invoke({{"said": ["go"]}}, {{"configurable": {{"thread_id": str(turn)}}}})
        took.append(time.perf_counter() - began)
print(statistics.median(took))
"""


def _workspace(root: Path, made: dict[str, str]) -> Workspace:
    write_files(root, made)
    return Workspace(root)


async def _our_turn(root: Path) -> float:
    """As a host runs it: the draft is checked for changes, the message routed, and a new session stored."""
    names = ["start", *(f"s{n}" for n in range(1, STEPS))]
    later = {name: {"after": before} for before, name in pairwise(names)}
    workspace, took = _workspace(root, files(**later)), []
    for _ in range(TURNS):
        began = time.perf_counter()
        trace = await run(workspace, Scripted(dict.fromkeys(names, ANSWER)), workspace.session())
        took.append(time.perf_counter() - began)
        assert [step.status for step in trace.steps.values()] == ["ok"] * STEPS
    return statistics.median(took)


def _step_time(folder: Path) -> None:
    python = peer("langgraph", "langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.2.0") / "python"
    ours, theirs = [], []
    for number in range(ROUNDS):
        ours.append(asyncio.run(_our_turn(folder / f"steps{number}")))
        command = [python, "-c", LANGGRAPH, folder / f"{number}.sqlite"]
        # With this environment it has no tracing and no keys.
        theirs.append(float(subprocess.check_output(command, env={"PATH": os.defpath})))
    report("Chain step, session file included", 1000 * min(ours) / STEPS, " ms")
    report("LangGraph step with its SQLite checkpointer", 1000 * min(theirs) / STEPS, " ms")
    report("Chain step against LangGraph's", min(ours) / min(theirs), "×", 0.5)


async def _fan_out(root: Path, server: Loopback, width: int) -> float:
    branches = {f"b{n}": {"after": "start", "llm": "lab/slow"} for n in range(width)}
    workspace, took = _workspace(root, files(server.provider(), start={"llm": "lab/quick"}, **branches)), []
    for _ in range(ROUNDS + 1):  # The first also loads litellm.
        finished = await workspace.turn("go", None, workspace.session()).wait()
        assert finished.status == "ok", finished.error
        took.append(finished.at)
    return statistics.median(took[1:])


def _branches(folder: Path) -> None:
    async def answer(request):
        await asyncio.sleep(0.5 if request.model == "slow" else 0)
        return "Done."

    with Loopback(answer) as server:
        one, eight = (asyncio.run(_fan_out(folder / f"wide{width}", server, width)) for width in (1, 8))
    report(
        "Eight branches of 0.5 s against one, over HTTP", eight / one, "×", 1.3, f"{eight:.3f} s, {one:.3f} s"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _step_time(Path(folder))
        _branches(Path(folder))


if __name__ == "__main__":
    main()
