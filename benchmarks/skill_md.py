"""`validate` on 1,500 SKILL.md files of 8 KB, against the reference validator on the same files."""

import contextlib
import io
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import skills_ref

from benchmarks.report import report
from studio.cli import main as studio

SKILLS = 1500
BYTES = 8192
RUNS = 3
TARGET = 0.5


def write_collection(root: Path, count: int, chance: random.Random) -> list[Path]:
    words = [
        "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(2, 9))) for _ in range(5000)
    ]

    def prose(length: int) -> str:
        return " ".join(chance.choices(words, k=length)).capitalize() + "."

    folders = [root / "skills" / f"skill-{number}" for number in range(count)]
    for folder in folders:
        text = (
            f"---\nname: {folder.name}\ndescription: {prose(30)}\nlicense: MIT\n"
            f'metadata:\n  author: {prose(2)}\n  version: "1.0"\n---\n'
        )
        while len(text) < BYTES:
            text += f"\n## {prose(3)}\n\n{prose(50)}\n\n- {prose(8)}\n- {prose(8)}\n"
        folder.mkdir(parents=True)
        (folder / "SKILL.md").write_text(text, encoding="utf-8")
    return folders


def validate(root: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        studio(["-C", str(root), "validate"])
    assert "no problems" in output.getvalue(), output.getvalue()[:2000]


def validate_by_reference(folders: list[Path]) -> None:
    assert not any(skills_ref.validate(folder) for folder in folders)


def timed(work: Callable[..., None], argument: object) -> float:
    start = time.process_time()
    work(argument)
    return time.process_time() - start


def main() -> None:
    ours, theirs = [], []
    for run in range(RUNS + 1):  # New text each run, so that no cache helps. The first only loads the code.
        with tempfile.TemporaryDirectory() as scratch:
            folders = write_collection(Path(scratch), SKILLS if run else 2, random.Random(run))
            ours.append(timed(validate, Path(scratch)))
            theirs.append(timed(validate_by_reference, folders))
    best, reference = min(ours[1:]), min(theirs[1:])
    report(f"validate, {SKILLS:,} SKILL.md files of 8 KB, CPU, start-up aside", best, " s")
    report("skills-ref on the same files", reference, " s")
    report("validate's share of that time", best / reference, "", TARGET)


if __name__ == "__main__":
    main()
