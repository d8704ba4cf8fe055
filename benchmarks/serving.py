"""What `studio serve` adds to a model's own time, and how many turns it carries against a LiteLLM proxy.

Everything is on loopback, and every reply has 200 pieces. `python -m benchmarks.serving [proxy]`.
"""

import asyncio
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp
import psutil

from benchmarks.peers import peer
from benchmarks.program import copy_example
from benchmarks.report import p95, report
from studio.workspace import Workspace

ALONE, CONVERSATIONS = 100, 200
KEY = "sk-made-up-benchmark-key-0123456789"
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
            answer = await response.read()
            assert b"word199" in answer and b"[DONE]" in answer, answer[-300:]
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


@contextmanager
def litellm_proxy(root: Path, model: str) -> Iterator[tuple[str, int]]:
    """One worker with no database, callbacks or telemetry. Yields its address and process id."""
    route = {"model": "openai/small", "api_base": model, "api_key": KEY}
    config = {"model_list": [{"model_name": "concierge", "litellm_params": route}]}
    (root / "proxy.yaml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = peer("litellm-proxy", "litellm[proxy]==1.108.22") / "litellm"
    lists = (
        "MODEL_COST_MAP",
        "ANTHROPIC_BETA_HEADERS",
        "AUTOROUTER_PRESETS",
        "BLOG_POSTS",
        "POLICY_TEMPLATES",
    )
    env = {f"LITELLM_LOCAL_{name}": "True" for name in lists} | {
        "PATH": os.defpath,
        "LITELLM_MODE": "PRODUCTION",
        "LITELLM_LOG": "ERROR",
        "LITELLM_MASTER_KEY": KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    options = f"--config proxy.yaml --host 127.0.0.1 --port {port} --telemetry False".split()
    with (root / "proxy.log").open("w") as log:
        process = subprocess.Popen([program, *options], cwd=root, env=env, stdout=log, stderr=log)
    try:
        while True:
            assert process.poll() is None, (root / "proxy.log").read_text()
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1", process.pid
    finally:
        process.terminate()
        process.wait()


async def carried(label: str, address: str, pid: int, turns: int) -> tuple[float, float]:
    """Streamed turns a second with 50 clients, and the server's CPU milliseconds a turn. The best of three."""
    server = psutil.Process(pid)

    def cpu() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in (server, *server.children(recursive=True)))

    async def client(http: aiohttp.ClientSession, numbers: Iterator[int]) -> None:
        for number in numbers:
            await converse(http, address, (f"{MESSAGES[number % len(MESSAGES)]} (room {number})",))

    runs = []
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {KEY}"}) as http:
        for run in range(3):
            numbers, began, used = iter(range(run * turns, (run + 1) * turns)), time.perf_counter(), cpu()
            await asyncio.gather(*(client(http, numbers) for _ in range(50)))
            runs.append((turns / (time.perf_counter() - began), (cpu() - used) * 1000 / turns))
    rate, milliseconds = max(runs)
    report(f"{label}, 50 streams at once", rate, "/s", note=f"{milliseconds:.1f} ms of CPU a turn")
    return rate, milliseconds


def against_proxy(root: Path, model: str) -> None:
    """With --stream-early, so that both pass text on as it comes."""
    with running("studio", "-C", root, "serve", "--port=0", "--stream-early", "--llm=lab/small") as address:
        [serve] = (child for child in psutil.Process().children() if "serve" in child.cmdline())
        ours = asyncio.run(carried("studio serve", address, serve.pid, 500))
    with litellm_proxy(root, model) as (address, pid):
        theirs = asyncio.run(carried("LiteLLM proxy", address, pid, 100))
    report(
        "serve against the proxy",
        ours[0] / theirs[0],
        "×",
        note=f"{theirs[1] / ours[1]:.1f}× by CPU",
        at_least=2,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as root, running("benchmarks.model_server") as model:
        publish_example(Path(root), model)
        against_proxy(Path(root), model)
        for workers in () if "proxy" in sys.argv else (1, 2):
            options, started = f"--port 0 --workers {workers} --llm lab/small".split(), time.perf_counter()
            with running("studio", "-C", root, "serve", *options) as address:
                asyncio.run(measure(model, address, workers, started))


if __name__ == "__main__":
    main()
