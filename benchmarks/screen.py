"""The studio on a pseudo-terminal: first frame against Posting's, key to paint under load, and memory."""

import asyncio
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.peers import peer
from benchmarks.program import READY, environment, open_studio, run_studio
from benchmarks.report import report, report_delays
from benchmarks.terminal import Terminal
from studio import Options, Workspace
from tests.support.loopback import Loopback, Raw, chunk
from tests.support.scripted import Scripted

PROSE = (
    "The **boiler** is in the hall cupboard, and its `reset` button is red. " * 4
    + "\n\n- Press it once.\n- Wait.\n\n"
)


def first_frame(root: Path) -> None:
    posting = peer("posting", "posting") / "posting"
    framed, ready, theirs = [], [], []
    for _ in range(9):
        with open_studio(root) as terminal:
            framed.append(terminal.wait_for("Prompt") - terminal.began)
            ready.append(terminal.wait_for(READY) - terminal.began)
        with Terminal(posting, env=environment(root)) as terminal:
            theirs.append(terminal.wait_for("Response") - terminal.began)
    base = statistics.median(theirs)
    for label, times, target in (("First frame (outlines)", framed, 0.5), ("Every pane filled", ready, None)):
        ours = statistics.median(times)
        report(
            f"{label}, against Posting's first frame", ours / base, "×", target, f"{ours:.2f} s, {base:.2f} s"
        )


def typing(label: str, terminal: Terminal, keys: int = 60) -> None:
    report_delays(f"Key to paint, p95, {label}", terminal.key_to_paint(keys), 33)


def choose_model(terminal: Terminal, name: str) -> None:
    for keys in ("\x14", "model", "\r", name, "\r"):
        terminal.press(keys)
        terminal.rest(0.4)


def under_load(root: Path) -> None:
    words = PROSE * 60
    pieces = (words[start : start + 10] for start in range(0, len(words), 10))
    with Loopback(Raw(item for piece in pieces for item in (chunk(piece), 0.01))) as server:
        with (root / "skills/studio.toml").open("a") as config:
            config.write(f"\n{server.provider('lab')}")
        with open_studio(root) as terminal:
            terminal.wait_for(READY)
            terminal.rest(0.5)
            typing("while litellm and the encoder load", terminal, 30)
            choose_model(terminal, "lab/any")
            terminal.press("The sink is leaking\r")
            terminal.wait_for("cupboard")
            typing("while 1,000 characters a second stream", terminal)


def with_embedded_model(root: Path) -> None:
    run_studio(root, "run", "hello")
    (root / "skills/story.toml").write_text(
        'triggers = "story"\npriority = 9\nmax_tokens = 1500\nprompt = "Write at length."'
    )
    with open_studio(root) as terminal:
        terminal.wait_for(READY)
        terminal.press("Write a very long story about a lighthouse\r")
        terminal.wait_for("is writing")
        typing("while the embedded model writes", terminal, 40)


def with_long_session(root: Path) -> None:
    async def converse() -> None:
        workspace, models = Workspace(root), Scripted({"maintenance": PROSE})
        session = workspace.session()
        for number in range(1, 1001):
            await workspace.turn(f"Sink{number} is leaking", Options(), session, models=models).wait()

    asyncio.run(converse())
    with open_studio(root) as terminal:
        terminal.wait_for(READY)
        terminal.key_to_paint(30)
        empty = terminal.megabytes
        terminal.press("\x1bOS")
        terminal.wait_for("Sink1")
        terminal.rest(0.5)
        pressed = terminal.press("\r")
        report("Opening a 1,000-turn session", terminal.wait_for("Sink999") - pressed, " s")
        terminal.rest(0.5)
        typing("with a 1,000-turn session open", terminal)
        full = terminal.megabytes
        report(
            "Memory then, against an empty session's",
            full / empty,
            "×",
            1.5,
            f"{full:.0f} MB, {empty:.0f} MB",
        )


def main() -> None:
    for measure in (first_frame, under_load, with_embedded_model, with_long_session):
        if sys.argv[1:] and measure.__name__ not in sys.argv[1:]:
            continue
        with tempfile.TemporaryDirectory() as folder:
            for arguments in (["init"], ["route", "hello"]):
                run_studio(Path(folder), *arguments)
            measure(Path(folder))


if __name__ == "__main__":
    main()
