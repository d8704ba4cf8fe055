"""How long the common commands take on the example workspace, from launch to exit."""

import statistics
import tempfile
from pathlib import Path

from benchmarks.program import run_studio
from benchmarks.report import report

MESSAGE = "There is no hot water, and when do we have to leave?"
COMMANDS = (
    (["--help"], 0.15),
    (["validate"], 0.3),
    (["list"], None),
    (["route", MESSAGE], 0.6),
    (["run", "--llm=dry-run", MESSAGE], None),
    (["eval"], None),
    (["test"], None),
)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run_studio(Path(folder), "init")
        for arguments, target in COMMANDS:
            # The first warms the caches.
            _, *times = [run_studio(Path(folder), *arguments) for _ in range(10)]
            label = " ".join(argument for argument in arguments if argument != MESSAGE)
            report(f"studio {label}", statistics.median(times), " s", target)


if __name__ == "__main__":
    main()
