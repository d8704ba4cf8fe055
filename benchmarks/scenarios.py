"""`studio test` on 200 live scenarios against a slow loopback model, and on 1,000 recorded turns."""

import asyncio
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.program import copy_example
from benchmarks.report import report
from studio.checks.scenarios.files import parse_scenario
from studio.checks.scenarios.outcomes import Outcome
from studio.checks.scenarios.suite import Source, Suite, select
from studio.workspace import Workspace
from tests.support.loopback import Call, Loopback, Reply, Request

LIVE_SCENARIOS, DELAY, LIVE_TARGET = 200, 0.2, 0.1
RECORDED_SCENARIOS, REPLAY_TARGET = 200, 5.0
_HEAD = """\
family = "{family}"
llm = "lab/small"
fixtures = {{ tool = "report_issue", returns = {{ task = "T-{number}" }} }}
"""
_QUESTION = """
[[turns]]
message = "What time is checkout for booking {number}?"
expect.reply_contains = "11:00"
"""
_REPORT = """
[[turns]]
message = "Tap {number} is leaking"
expect.skills = "maintenance"
expect.calls = "report_issue"
expect.reply_contains = "T-{number}"
"""
_UNTRIGGERED = """
[[turns]]
message = "Where would you go for dinner, with {number} of us?"
"""
_CONVERSATION = _REPORT + _QUESTION + _UNTRIGGERED + _REPORT + _QUESTION


def answer(request: Request) -> Reply:
    if request.messages[-1]["role"] == "tool":
        return Reply(f"I have logged it: {request.last}")
    if "leaking" in request.last:
        return Reply(calls=[Call("report_issue", {"problem": request.last})])
    return Reply("Checkout is at 11:00, and the keys go in the lockbox by the front door.")


async def answer_slowly(request: Request) -> Reply:
    await asyncio.sleep(DELAY)
    return answer(request)


def write_workspace(root: Path, provider: str) -> None:
    """The example's skills, with scenarios of our own."""
    copy_example(root, provider)
    (root / "skills" / "checks").mkdir()
    families = (
        ("warm-up", 1, _CONVERSATION),
        ("live", LIVE_SCENARIOS, _QUESTION),
        ("long", RECORDED_SCENARIOS, _CONVERSATION),
    )
    for family, count, turns in families:
        for number in range(count):
            text = (_HEAD + turns).format(family=family, number=number)
            (root / "skills" / "checks" / f"{family}-{number}.toml").write_text(text, encoding="utf-8")


async def timed(workspace: Workspace, family: str, source: Source) -> tuple[float, int]:
    """Seconds, reading the files included, and the number of turns."""
    parse_scenario.cache_clear()
    began, outcomes = time.perf_counter(), list[Outcome]()
    await Suite(workspace).test(select(workspace, families=[family]), outcomes.append, source)
    took = time.perf_counter() - began
    if wrong := [outcome for outcome in outcomes if outcome.status != "passed"]:
        sys.exit(f"{wrong[0].file.name} did not pass: {wrong[0].failures or wrong[0].error}")
    return took, sum(len(outcome.seconds) for outcome in outcomes)


async def measure(root: Path, server: Loopback) -> None:
    async with Workspace(root) as workspace:
        await timed(workspace, "warm-up", "live")  # Start-up: litellm's import and the router's training.
        server.answer(answer_slowly)
        took, turns = await timed(workspace, "live", "live")
        serial = turns * DELAY  # The server's delays alone, which is less than any real serial run.
        report(
            f"test --live: {turns} scenarios, {DELAY} s an answer",
            took,
            " s",
            serial * LIVE_TARGET,
            f"serial: over {serial:g} s",
        )
        server.answer(answer)
        await timed(workspace, "long", "record")
        server.requests.clear()
        took, turns = await timed(workspace, "long", "recordings")
        report(
            f"test: {turns:,} recorded turns",
            took,
            " s",
            REPLAY_TARGET,
            f"{len(server.requests)} model calls",
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Loopback(answer) as server:
        write_workspace(Path(folder), server.provider())
        asyncio.run(measure(Path(folder), server))


if __name__ == "__main__":
    main()
