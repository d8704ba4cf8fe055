"""A repository of 2,000 SKILL.md files of 8 KB: opening it, `validate` against skills-ref, and `overlap`."""

import contextlib
import io
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import skills_ref

from benchmarks.report import report
from studio.cli import main as studio

SKILLS, PLANTED, BYTES, RUNS = 2000, 40, 8192, 3
PACKAGES, FILES_IN_PACKAGE = 2000, 15

# Each task is worded twice. A planted near-duplicate has the second wording of an existing skill's task.
TASKS = [
    ("Summarise {} in a short brief.", "Write a brief summary of {}."),
    ("Translate {} into another language.", "Produce a translation of {} in a different language."),
    ("Find and fix errors in {}.", "Check {} for mistakes and fix them."),
    ("Draw charts from {}.", "Turn {} into charts and graphs."),
    ("Archive old {} to cold storage.", "Move old {} to an archive in cold storage."),
    ("Redact personal data from {}.", "Remove personal data from {} by redacting it."),
    ("Compare two versions of {}.", "Show how two versions of {} differ."),
    ("Email {} to a mailing list.", "Send {} to a mailing list by email."),
    ("Estimate the cost of producing {}.", "Work out what producing {} will cost."),
    ("Draft new {} from a template.", "Use a template to draft new {}."),
]
FIELDS = [
    "veterinary",
    "aviation",
    "bakery",
    "mining",
    "orchestra",
    "dental",
    "shipping",
    "football",
    "museum",
    "vineyard",
]
FIELDS += [
    "railway",
    "pharmacy",
    "wedding",
    "forestry",
    "casino",
    "telecom",
    "plumbing",
    "kindergarten",
    "army",
    "hotel",
]
THINGS = ["invoices", "contracts", "staff rotas", "safety inspections", "customer surveys", "press releases"]
THINGS += ["inventory lists", "training videos", "meeting minutes", "insurance claims"]
LAYOUTS = [".claude/skills", ".github/skills", "skills", *(f"plugins/plugin-{n}/skills" for n in range(47))]


def write_repository(root: Path, count: int, chance: random.Random) -> tuple[list[Path], set[frozenset[str]]]:
    """The skills' folders, and the names of the planted pairs."""
    words = [
        "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(2, 9))) for _ in range(5000)
    ]
    topics = chance.sample(list(product(TASKS, FIELDS, THINGS)), count - min(PLANTED, count // 2))
    wordings = [(topic, 0) for topic in topics] + [(topic, 1) for topic in topics[: count - len(topics)]]
    folders = []
    for number, ((task, field, thing), wording) in enumerate(wordings):
        folder = root / LAYOUTS[number % len(LAYOUTS)] / f"skill-{number}"
        text = (
            f"---\nname: {folder.name}\ndescription: {task[wording].format(f'{field} {thing}')}\nlicense: MIT\n"
            f'metadata:\n  author: {chance.choice(words)}\n  version: "1.0"\n---\n\nRead [the guide](references/guide.md).\n'
        )
        while len(text) < BYTES:
            text += "\n```\n" + " ".join(chance.choices(words, k=60)) + "\n```\n"
        (folder / "references").mkdir(parents=True)
        (folder / "references" / "guide.md").write_text("A guide.\n", encoding="utf-8")
        (folder / "SKILL.md").write_text(text, encoding="utf-8")
        folders.append(folder)
    (root / ".gitignore").write_text("node_modules/\n*.log\ndist/\n", encoding="utf-8")
    return folders, {frozenset((f"skill-{n - len(topics)}", f"skill-{n}")) for n in range(len(topics), count)}


def write_node_modules(root: Path) -> None:
    for package in range(PACKAGES):
        (folder := root / "node_modules" / f"package-{package}" / "lib").mkdir(parents=True)
        for name in ("SKILL.md", *(f"{number}.js" for number in range(1, FILES_IN_PACKAGE))):
            (folder / name).touch()


def validate(root: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        studio(["-C", str(root), "validate", "--strict"])
    assert "no problems" in output.getvalue(), output.getvalue()[:2000]


def validate_by_reference(folders: list[Path]) -> None:
    assert not any(skills_ref.validate(folder) for folder in folders)


def timed(work: Callable[..., None], argument: object) -> float:
    start = time.process_time()
    work(argument)
    return time.process_time() - start


def command(root: Path, *arguments: str) -> tuple[float, str]:
    """The wall time and the output of a command in a new process."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "studio", "-C", str(root), *arguments], capture_output=True, check=True
    )
    return time.perf_counter() - start, done.stdout.decode()


def against_the_reference() -> None:
    ours, theirs = [], []
    for run in range(RUNS + 1):  # New text each run, so that no cache helps. The first only loads the code.
        with tempfile.TemporaryDirectory() as scratch:
            folders, _ = write_repository(Path(scratch), SKILLS if run else 2, random.Random(run))
            ours.append(timed(validate, Path(scratch)))
            theirs.append(timed(validate_by_reference, folders))
    best, reference = min(ours[1:]), min(theirs[1:])
    report(f"validate --strict, {SKILLS:,} SKILL.md files, CPU, start-up aside", best, " s")
    report("skills-ref on the same files", reference, " s")
    report("validate's share of that time", best / reference, "", 0.2)


def whole_commands() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        _, planted = write_repository(root := Path(scratch), SKILLS, random.Random(RUNS + 1))
        write_node_modules(root)
        opening = min(command(root, "list")[0] for _ in range(RUNS))
        report(f"list, beside {PACKAGES * FILES_IN_PACKAGE:,} files of node_modules", opening, " s", 2)
        report("overlap, the first time", command(root, "overlap", "--json")[0], " s")
        seconds, output = command(root, "overlap", "--json")
        report("overlap, once encoded", seconds, " s", 10)
        found = {frozenset(pair["skills"]) for pair in json.loads(output)["competing"]}
        report(
            f"planted near-duplicates found, of {PLANTED}", len(found & planted), "", at_least=PLANTED * 0.9
        )
        report("other pairs reported", len(found - planted), "")


def main() -> None:
    against_the_reference()
    whole_commands()


if __name__ == "__main__":
    main()
