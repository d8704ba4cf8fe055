"""The inbox: how many hidden skills it finds again, and how long much traffic takes to open.

python -m benchmarks.inbox DATA               both, with 10,000 messages
python -m benchmarks.inbox DATA --full        and with 100,000, which takes several minutes
python -m benchmarks.inbox DATA --topics      only the hidden skills; --tuning uses the tuning splits
python -m benchmarks.inbox DATA --speed       only the times
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from benchmarks.report import report
from benchmarks.routing_data import DataSet, data_folder, read_sets
from studio.inbox.analysis import analyse
from studio.inbox.known_labels import KnownLabels
from studio.routing.intent.encoder_files import NAMED
from studio.system.storage import cache_folder
from studio.traffic.messages import UserMessage

MAJORITY = 0.6


def splits(data: DataSet) -> list[set[str]]:
    """The constants were chosen with every tenth skill hidden, from each start. Random tenths are reported."""
    names = [skill["name"] for skill in data.skills]
    if "--tuning" in sys.argv:
        return [set(names[start::10]) for start in range(10)]
    return [set(random.Random(seed).sample(names, round(len(names) / 10))) for seed in range(5)]


def hide_and_find(data: DataSet, hidden: set[str]) -> Counter[str]:
    expected = {case["message"]: case["expect"] for case in data.cases}
    with tempfile.TemporaryDirectory() as folder:
        shown = replace(data, skills=[skill for skill in data.skills if skill["name"] not in hidden])
        workspace = shown.workspace(Path(folder))
        library, traffic = workspace.library(), [UserMessage(case["message"]) for case in data.cases]
        analysis = analyse(workspace.router(library), traffic, KnownLabels(library, []))
    found = set()
    for topic in analysis.topics[: 2 * len(hidden)]:
        said = (message.text for entry in topic.entries for message in entry.messages)
        labels = Counter(name for text in said for name in expected[text])
        found |= {name for name in hidden if labels[name] >= MAJORITY * topic.size}
    tally = Counter(found=len(found), hidden=len(hidden))
    for entry in (entry for entry in analysis.entries if entry.route.skills):
        kind = "doubtful" if entry.is_doubtful else "sure"
        tally.update({kind: 1, f"{kind} wrong": set(entry.route.skills) != set(expected[entry.text])})
    return tally


def topics(data: DataSet) -> None:
    runs = [hide_and_find(data, hidden) for hidden in splits(data)]
    total, each = sum(runs, Counter()), ", ".join(f"{one['found']}/{one['hidden']}" for one in runs)
    share = 100 * total["found"] / total["hidden"]
    report(f"{data.name}: hidden skills among the first 2n topics", share, "%", note=each, at_least=66.7)
    for kind in ("doubtful", "sure"):
        report(
            f"  wrong among {kind} routes",
            100 * total[f"{kind} wrong"] / total[kind],
            "%",
            note=f"of {total[kind]:,}",
        )


def write_traffic(file: Path, texts: list[str], size: int) -> None:
    """Real messages, each with a few words of another, so that no two are the same text or fold together at once."""
    chance, messages = random.Random(size), dict.fromkeys(texts[:size])
    while len(messages) < size:
        messages[f"{chance.choice(texts)} {' '.join(chance.choice(texts).split()[-3:])}"] = None
    with file.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([("id", "message"), *enumerate(messages)])


def timed(root: Path, file: Path, cache: Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and peak megabytes."""
    command = [sys.executable, "-m", "studio", "-C", str(root), "inbox", str(file), "--json"]
    began, environment = time.perf_counter(), os.environ | {"STUDIO_CACHE": str(cache)}
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"{' '.join(command)} failed"
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, megabytes


def speed(data: DataSet, texts: list[str], size: int, times: int) -> None:
    """Cold has the encoder downloaded and nothing else: no vector, and no earlier result."""
    with tempfile.TemporaryDirectory() as folder:
        root, file, cache = Path(folder), Path(folder, "traffic.csv"), Path(folder, "cache")
        data.workspace(root)
        write_traffic(file, texts, size)
        encoder = cache / NAMED["english"].folder.relative_to(cache_folder())
        encoder.parent.mkdir(parents=True)
        encoder.symlink_to(NAMED["english"].folder)
        for label, target in (("cold", 30 * times), ("warm", 3 * times), ("after an edit to a skill", None)):
            if target is None:
                (root / "skills/edited.toml").write_text('examples = ["a new skill"]\n')
            seconds, cpu, megabytes = timed(root, file, cache)
            report(
                f"{size:,} messages, {label}",
                seconds,
                " s",
                target,
                f"{cpu:.1f} s of CPU, {megabytes:,.0f} MB",
            )


def main() -> None:
    sets = {data.name: data for data in read_sets(data_folder())}
    large = [sets["clinc150"], sets["banking77"]]
    if "--speed" not in sys.argv:
        for data in large:
            topics(data)
    if "--topics" not in sys.argv:
        texts = [case["message"] for data in large for case in data.cases]
        speed(large[0], texts, 10_000, 1)
        if "--full" in sys.argv:
            speed(large[0], texts, 100_000, 12)


if __name__ == "__main__":
    main()
