"""The router's time and memory. `python -m benchmarks.routing_speed DATA [--cpu]`

`--cpu` counts processor time, for a busy machine.

The first run installs semantic-router and encodes 11,000 examples; later ones take under a minute.
"""

import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.peers import peer
from benchmarks.report import p95, report
from benchmarks.routing_data import DataSet, data_folder, read_sets
from studio.messages import Message
from studio.routing.intent.encoder_files import NAMED
from studio.routing.route import Query
from studio.system import downloads

MESSAGES = 600
BATCH = 20
CLOCK = time.process_time if "--cpu" in sys.argv else time.perf_counter


def timed(work: Callable[[], object]) -> float:
    began = CLOCK()
    work()
    return (CLOCK() - began) * 1000


def against_peer(data: DataSet, root: Path) -> None:
    """The two take turns at batches of messages that neither has seen, so that both meet the same machine."""
    python = peer("semantic-router", "semantic-router==1.1.1", "onnxruntime", "tokenizers") / "python"
    folder = downloads.fetch(NAMED["english"].name, ["onnx/model.onnx", "tokenizer.json"])
    workspace = data.workspace(root)
    router = workspace.router(workspace.library())
    messages = random.Random(0).sample(sorted({case["message"] for case in data.cases}), MESSAGES + BATCH)
    command = [python, "-I", Path(__file__).with_name("semantic_router_peer.py"), folder, CLOCK.__name__]
    ours, theirs = [], []
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as child:
        assert child.stdin and child.stdout
        print(json.dumps(data.skills), file=child.stdin)
        for start in range(0, len(messages), BATCH):
            batch = messages[start : start + BATCH]
            print(json.dumps(batch), file=child.stdin, flush=True)
            theirs += [seconds * 1000 for seconds in json.loads(child.stdout.readline())]
            ours += [timed(partial(router.route, Query(message, "assistant"))) for message in batch]
    for name, average in (("median", statistics.median), ("mean", statistics.fmean)):
        own, other = average(ours[BATCH:]), average(theirs[BATCH:])
        note = f"{own:.2f} ms against {other:.2f} ms; aim 0.25"
        report(f"{data.name}: {name} message, against semantic-router", own / other, "×", 0.5, note)


def edits(data: DataSet, root: Path) -> None:
    workspace, name = data.workspace(root), data.skills[0]["name"]
    file, times = root / "skills" / f"{name}.toml", []
    workspace.preview("hello")
    for _ in range(9):
        example = f"feed the llama number {random.randrange(10**9)}"
        file.write_text(file.read_text().replace("examples = [", f'examples = ["{example}",'))
        times.append(timed(partial(workspace.preview, example)))
        assert workspace.preview(example).route.skills == (name,)
    report(
        f"{len(data.skills)} skills: a new example reaches the preview", statistics.median(times), " ms", 200
    )
    router = workspace.router(workspace.library())
    words = " ".join(case["message"] for case in data.cases * 3)
    report(
        "a message of 200,000 characters",
        timed(partial(router.route, Query(words[:200_000], "assistant"))),
        " ms",
    )
    said = [
        Message(role=("user", "assistant")[at % 2], content=case["message"])
        for at, case in enumerate(data.cases)
    ]
    query = Query("yes please", "assistant", history=said)
    report(
        f"a history of {len(said):,} messages, seen for the first time",
        timed(partial(router.route, query)),
        " ms",
    )


def thousand_skills(data: DataSet, root: Path) -> None:
    places = ["at home", "at work", "in spain", "for my son", "by phone", "on the boat", "this winter"]
    skills = [
        {
            "name": f"{skill['name']}-{number}",
            "description": f"{skill['description']} {place}",
            "examples": [f"{example} {place}" for example in skill["examples"]],
        }
        for number, place in enumerate(places)
        for skill in data.skills
    ][:1000]
    workspace = replace(data, skills=skills).workspace(root)
    router = workspace.router(workspace.library())
    report("1,000 skills: ready to route", timed(router.warm), " ms")
    cases = random.Random(1).sample([case for case in data.cases if case["expect"]], 300)
    queries = [Query(f"{case['message']} {places[0]}", "assistant") for case in cases]
    times = [timed(partial(router.route, query)) for query in queries]
    best = [router.route(query).candidates[0].skill for query in queries]
    right = statistics.fmean(name == f"{case['expect'][0]}-0" for name, case in zip(best, cases, strict=True))
    report("1,000 skills: a message, p95", p95(times), " ms", 20, f"best candidate right in {right:.0%}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    report("1,000 skills: peak memory of this whole run", peak, " MB", 1000)


def main() -> None:
    sets = sorted(
        read_sets(data_folder()), key=lambda one: -sum(len(skill["examples"]) for skill in one.skills)
    )
    with tempfile.TemporaryDirectory() as scratch:
        for data in sets[:2]:
            against_peer(data, Path(scratch) / data.name)
        edits(sets[0], Path(scratch) / "edits")
        thousand_skills(sets[0], Path(scratch) / "thousand")


if __name__ == "__main__":
    main()
