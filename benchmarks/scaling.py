"""Every command and main screen at ten times the usual skills, cases, scenarios, turns and message size.

`python -m benchmarks.scaling [FACTOR] [NAME...]`. All of them grow at once, but for the messages of a session's
earlier turns. Time is CPU time and memory is the peak, both of the `studio` process, start-up included."""

import asyncio
import json
import os
import random
import re
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.program import READY, STUDIO, environment, open_studio, run_studio
from benchmarks.report import report
from benchmarks.terminal import Terminal
from studio import Options, Workspace
from tests.support.files import write_files

SKILLS, CASES, SCENARIOS, TURNS, MESSAGE_WORDS = 20, 100, 10, 20, 40
ALLOWED = 1.2
"""The cost may grow by this much more than the job."""

Costs = Iterator[tuple[str, float, float]]
"""A name, its seconds and its megabytes."""

_CONFIG = '[agents.desk]\nllm = "dry-run"\nprompt = "Help the guest."\ntools = ["memory_recall"]\n'
_SCREENS = {
    "skill list": ("\x1b[B" * 10, ""),
    "open file": ("\x0f", "Open"),
    "why": ("\x1bOR", "Why"),
    "routing cases": ("\x1be", "%"),
    "checks": ("\x1b[19~", "passed"),
    "tools": ("\x1bt", "memory_recall"),
    "publish": ("\x1bp", "Publish"),
    "sessions": ("\x1bOS", "topic0"),
}


@dataclass
class Job:
    root: Path
    factor: int
    session: str = ""
    message: str = ""

    def write(self) -> None:
        dice, skills = random.Random(1), SKILLS * self.factor
        prose = Path(__file__).parents[1].joinpath("docs/skills.md").read_text(encoding="utf-8")
        words = sorted(set(re.findall(r"\b[a-z]{4,}\b", prose)))

        def say(count: int) -> str:
            return " ".join(dice.choices(words, k=count))

        files = {"studio.toml": _CONFIG}
        for number in range(skills):
            files[f"group{number // 10}/skill{number}.toml"] = (
                f'description = "{say(8)}"\ntriggers = "topic{number}"\n'
                f'examples = {[say(7) for _ in range(5)]}\ntools = "memory_recall"\nprompt = "{say(80)}"\n'
            )
        cases = [number % skills for number in range(CASES * self.factor)]
        files["checks/routing.jsonl"] = "\n".join(
            json.dumps({"message": f"topic{one} {say(7)}", "expect": [f"skill{one}"]}) for one in cases
        )
        for number, one in enumerate(cases[: SCENARIOS * self.factor]):
            files[f"checks/scenario{number}.toml"] = (
                f'llm = "dry-run"\n[[turns]]\nmessage = "topic{one} {say(7)}"\nexpect.tools = "memory_recall"\n'
            )
        write_files(self.root, files)
        self.message = f"topic0 {say(MESSAGE_WORDS * self.factor)}"
        self.session = asyncio.run(
            self._converse([f"topic{one} {say(7)}" for one in cases[: TURNS * self.factor]])
        )

    async def _converse(self, messages: list[str]) -> str:
        async with Workspace(self.root) as workspace:
            await workspace.pin()
            session = workspace.session()
            for message in messages:
                await workspace.turn(message, Options(), session).wait()
        return session.id

    def commands(self) -> dict[str, list[str]]:
        """In an order in which each has what it needs."""
        exported, copy = str(self.root / "exported"), str(self.root / "copy")
        return {
            "init": ["init", copy],
            "validate": ["validate"],
            "list": ["list"],
            "route": ["route", self.message],
            "sessions": ["sessions", "topic1"],
            "sessions --export": ["sessions", "--export", self.session],
            "replay": ["replay", self.session],
            "diff": ["diff", self.session, self.session],
            "reach": ["reach", "--session", self.session],
            "fork": ["fork", self.session],
            "run": ["run", "--session", self.session, self.message],
            "eval": ["eval"],
            "test": ["test"],
            "compare": ["compare", "--mode", "single", "--mode", "multi", "--yes"],
            "publish": ["publish", "--force"],
            "publish again": ["publish", "--force"],
            "history": ["history"],
            "rollback": ["rollback"],
            "export": ["export", "--all", "--format", "skill-md", "--out", exported],
            "import": ["-C", copy, "import", exported],
            "schema": ["schema"],
            "doctor": ["doctor"],
        }

    def edit_every_skill(self) -> None:
        for path in self.root.glob("skills/group*/*.toml"):
            path.write_text(path.read_text(encoding="utf-8").replace('prompt = "', 'prompt = "Now '), "utf-8")


def _peak(process: psutil.Process) -> float:
    """In megabytes. Only Linux keeps the peak of a running process."""
    status = Path(f"/proc/{process.pid}/status")
    if status.exists() and (found := re.search(r"VmHWM:\s*(\d+)", status.read_text())):
        return int(found[1]) / 1024
    return float(process.memory_info().rss) / 2**20


def _seconds(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:2]))


def commands(job: Job) -> Costs:
    for name, arguments in job.commands().items():
        if name == "publish again":
            job.edit_every_skill()
        with tempfile.TemporaryFile() as output:
            process = psutil.Popen(
                [STUDIO, "-C", job.root, *arguments], env=environment(job.root), stdout=output, stderr=output
            )
            megabytes = 0.0  # Not the figure that `wait4` gives, which is never below this process's own.
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                megabytes = max(megabytes, _peak(process))
                time.sleep(0.01)
            if ended[1]:
                output.seek(0)
                sys.exit(f"studio {name} failed:\n{output.read().decode()[-2000:]}")
        yield f"studio {name}", ended[2].ru_utime + ended[2].ru_stime, megabytes


def serving(job: Job) -> Costs:
    said = [{"role": role, "content": "topic1 is on my mind"} for role in ("user", "assistant")]
    history = (said * TURNS * job.factor)[-4998:]
    body = {"model": "desk", "messages": [*history, {"role": "user", "content": job.message}]}
    with Terminal(STUDIO, "-C", job.root, "serve", "--port", "0", env=environment(job.root)) as terminal:
        terminal.wait_for("/v1")
        [address, *_] = re.findall(r"http://127.0.0.1:\d+/v1", terminal.seen)
        request = urllib.request.Request(
            f"{address}/chat/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
        process = psutil.Process(terminal.process.pid)
        yield "studio serve, and one request", _seconds(process), _peak(process)


def screens(job: Job) -> Costs:
    """One sitting. A screen's time is what the process spends from its key until it is idle again."""
    job.edit_every_skill()
    with open_studio(job.root) as terminal:
        process = psutil.Process(terminal.process.pid)

        def cost(keys: str, shows: str = "") -> tuple[float, float]:
            began = _seconds(process) if keys else 0
            terminal.press(keys)
            terminal.wait_for(shows)
            before = -1.0
            while (now := _seconds(process)) - before > 0.025:
                before = now
                terminal.rest(0.35)
            return max(now - began, 0.01), _peak(process)

        yield "screen: opening", *cost("", READY)
        yield "screen: route preview", *cost(f"\x1b[200~{job.message}\x1b[201~", "skill0")
        yield "screen: a turn", *cost("\r", "dry-run")
        cost("\x1b1")
        for name, (keys, shows) in _SCREENS.items():
            yield f"screen: {name}", *cost(keys, shows)
            if name not in ("skill list", "sessions"):
                cost("\x1b")
        yield "screen: reopening the session", *cost("\x1b[B\r")
        cost("\x1b2")
        yield "screen: typing in the editor", *cost("# a note\r", "unsaved")


def measure(factor: int, parts: list[str]) -> Costs:
    with tempfile.TemporaryDirectory() as folder:
        job = Job(Path(folder), factor)
        job.write()
        run_studio(job.root, "eval")  # Fills the caches.
        for part in (commands, serving, screens):
            if not parts or part.__name__ in parts:
                yield from part(job)


def main() -> None:
    factor, parts = int(sys.argv[1]) if sys.argv[1:] else 10, sys.argv[2:]
    usual = list(measure(1, parts))
    for (name, seconds, megabytes), (_, longer, more) in zip(usual, measure(factor, parts), strict=True):
        note = f"{seconds:.2f} → {longer:.2f} s, {megabytes:.0f} → {more:.0f} MB"
        report(f"{name}, at {factor}×", max(longer / seconds, more / megabytes), "×", factor * ALLOWED, note)


if __name__ == "__main__":
    main()
