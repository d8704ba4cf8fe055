"""What `studio serve` adds to a model's own time, and how many turns it carries. Everything is on loopback."""

import asyncio
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import aiohttp

from benchmarks.program import copy_example
from benchmarks.report import p95, report
from studio.workspace import Workspace

ALONE, CONVERSATIONS = 100, 200
MESSAGES = ("What time is checkout?", "And where do the keys go?", "Where would you go for dinner?")


@contextmanager
def running(*arguments: str | Path) -> Iterator[str]:
    """A Python module as a server. Yields the address that it prints."""
    with tempfile.NamedTemporaryFile("r") as log, open(log.name, "w") as output:
        process = subprocess.Popen([sys.executable, "-m", *arguments], stdout=output, stderr=output)
        try:
            while not (found := re.search(r"http://\S+/v1", Path(log.name).read_text())):
                assert process.poll() is None, log.read()
                time.sleep(0.01)
            yield found[0]
        finally:
            process.terminate()
            process.wait()


def publish_example(root: Path, model: str) -> None:
    copy_example(root, f'[providers.lab]\ntype = "openai"\napi_base = "{model}"\n')
    workspace = Workspace(root)
    workspace.releases.publish(workspace.draft.load())


async def converse(http: aiohttp.ClientSession, address: str, messages: tuple[str, ...]) -> float:
    history, began = [], time.perf_counter()
    for message in messages:
        history.append({"role": "user", "content": message})
        body = {"model": "concierge", "messages": history, "stream": True}
        async with http.post(f"{address}/chat/completions", json=body, raise_for_status=True) as response:
            assert b"[DONE]" in await response.read()
        history.append({"role": "assistant", "content": "Checkout is at 11:00."})
    return (time.perf_counter() - began) * 1000


async def measure(model: str, address: str, workers: int, started: float) -> None:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        await converse(http, address, MESSAGES[:1])
        report(f"{workers} worker(s): start to first reply", time.perf_counter() - started, " s")
        await asyncio.gather(*(converse(http, address, MESSAGES) for _ in range(20)))
        direct = statistics.median([await converse(http, model, MESSAGES[:1]) for _ in range(ALONE)])
        added = [await converse(http, address, MESSAGES[:1]) - direct for _ in range(ALONE)]
        report(
            "  added to one turn, median", statistics.median(added), " ms", note=f"p95 {p95(added):.1f} ms"
        )
        began = time.perf_counter()
        await asyncio.gather(*(converse(http, address, MESSAGES) for _ in range(CONVERSATIONS)))
        rate = CONVERSATIONS * len(MESSAGES) / (time.perf_counter() - began)
        report(f"  {CONVERSATIONS} conversations of {len(MESSAGES)} turns at once", rate, " turns/s")


def main() -> None:
    with tempfile.TemporaryDirectory() as root, running("tests.support.loopback") as model:
        publish_example(Path(root), model)
        for workers in (1, 2):
            options, started = f"--port 0 --workers {workers} --llm lab/small".split(), time.perf_counter()
            with running("studio", "-C", root, "serve", *options) as address:
                asyncio.run(measure(model, address, workers, started))


if __name__ == "__main__":
    main()
