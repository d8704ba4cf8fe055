"""What reaching a model costs the event loop: `python -m benchmarks.models`.

The embedded model is timed only if it is already downloaded.
"""

import asyncio
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path

from benchmarks.report import p95, report
from studio.events import Options
from studio.models.local.files import LOCAL, stored
from studio.workspace import Workspace
from tests.support.files import write_files
from tests.support.loopback import Loopback

TICK = 0.005


async def report_lag(label: str, work: Awaitable[object]) -> None:
    """How late a timer fires meanwhile, which a key press would wait on top of its own work."""
    task, lags, began = asyncio.ensure_future(work), [], time.perf_counter()
    while not task.done():
        before = time.perf_counter()
        await asyncio.sleep(TICK)
        lags.append((time.perf_counter() - before - TICK) * 1000)
    task.result()
    note = f"worst {max(lags):.0f} ms, in {time.perf_counter() - began:.1f} s"
    report(f"Loop lag, p95, {label}", p95(lags), " ms", 33, note)


async def measure(workspace: Workspace) -> None:
    async def turn(llm: str) -> None:
        await (running := workspace.turn("Describe a harbour.", Options(llm=llm))).wait()
        assert running.trace.finished and running.trace.finished.status == "ok"

    await turn("dry-run")
    await report_lag("while litellm loads", turn("lab/model"))
    began, used = time.perf_counter(), time.process_time()
    for _ in range(100):
        await turn("lab/model")
    took, used = (time.perf_counter() - began) * 10, (time.process_time() - used) * 10
    report("A warm turn", took, " ms", note=f"{used:.1f} ms of CPU in this process, server included")
    began = time.perf_counter()
    await asyncio.gather(*(turn("lab/model") for _ in range(200)))
    report("200 turns at once", time.perf_counter() - began, " s")
    if stored(LOCAL[-1], workspace.root):
        await report_lag("while the embedded model loads and answers", turn(LOCAL[-1]))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Loopback() as server:
        write_files(Path(folder), {"studio.toml": f"{server.provider()}[agents.desk]\nmax_tokens = 100"})
        asyncio.run(measure(Workspace(folder)))


if __name__ == "__main__":
    main()
