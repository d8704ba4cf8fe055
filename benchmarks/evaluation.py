"""`studio eval` on thousands of cases, and typing in the editor while edit impact re-runs them."""

import json
import random
import tempfile
from pathlib import Path

from benchmarks.program import READY, open_studio, run_studio
from benchmarks.report import report, report_delays
from benchmarks.routing_data import DataSet

VERBS = "book cancel change find price share print extend confirm report".split()  # noqa: SIM905
THINGS = "flight hotel table taxi ticket parcel loan card course visit lease repair permit meal tour".split()  # noqa: SIM905
OPENINGS = ["please", "can you", "I need to", "help me", "how do I", "I would like to", "is it possible to"]


def made_up(root: Path, cases: int) -> None:
    """150 skills of ten examples. Every message differs, so no cache can answer for it."""
    chance, topics = random.Random(1), [(verb, thing) for verb in VERBS for thing in THINGS]

    def said(verb: str, thing: str) -> str:
        return f"{chance.choice(OPENINGS)} {verb} my {thing} number {chance.randrange(10**6)}"

    skills = [{"name": "-".join(one), "examples": [said(*one) for _ in range(10)]} for one in topics]
    DataSet("made-up", "made-up", skills, []).workspace(root)
    lines = [{"message": said(*one), "expect": ["-".join(one)]} for one in chance.choices(topics, k=cases)]
    (root / "skills/checks").mkdir(exist_ok=True)
    (root / "skills/checks/routing.jsonl").write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")


def typing_with_pauses(root: Path) -> list[float]:
    """Each key changes an example, and arrives while the run that the last key started is under way."""
    with open_studio(root) as terminal:
        terminal.wait_for(READY)
        for keys in ("\x1b2", "\x1b[B", *["\x1b[C"] * 8):
            terminal.press(keys)
            terminal.rest(0.2)
        delays = []
        for index in range(25):
            pressed = terminal.press(letter := chr(0x410 + index))
            delays.append((terminal.wait_for(letter) - pressed) * 1000)
            terminal.rest(0.7)
        return delays


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        made_up(root, 1)
        run_studio(root, "eval", "--json")  # The examples' vectors are computed once, and kept on disk.
        for cases in (1, 500, 3_000):
            made_up(root, cases)
            report(f"studio eval, 150 skills, {cases:,} cases", run_studio(root, "eval", "--json"), " s")
        report_delays("Key to paint in the editor, p95, as 3,000 cases re-run", typing_with_pauses(root), 33)
    with tempfile.TemporaryDirectory() as folder:
        made_up(Path(folder), 0)
        report_delays("The same with no cases", typing_with_pauses(Path(folder)))


if __name__ == "__main__":
    main()
