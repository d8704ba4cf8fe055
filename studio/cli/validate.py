"""`studio validate`."""

import sys
from dataclasses import asdict
from pathlib import Path

from studio.cli.output import CROSS, TICK, command, print_json, say
from studio.system.storage import find_root
from studio.text import count


@command()
def validate(folder: Path, as_json: bool) -> None:
    """Check every file. Exit with 1 if any has an error."""
    from studio.authoring.lint import lint
    from studio.library.loader import Loader

    loader = Loader(find_root(folder) / "skills")
    library = loader.load()
    problems = sorted([*library.diagnostics, *lint(library)])
    if library.layout.checks:
        from studio.authoring.lint.check_files import check_file_problems

        problems = sorted([*problems, *check_file_problems(loader, library)])
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        print_json([asdict(problem) for problem in problems])
    else:
        for item in problems:
            colour = "red" if item.severity == "error" else "yellow"
            place = f"{item.path}:{item.line}:{item.column}: "
            say((place, "bold"), (item.severity, colour), f": {item.message} ", (f"[{item.code}]", "dim"))
        tally = f"{count(errors, 'error')}, {count(len(problems) - errors, 'warning')}"
        skills = count(len(library.entries), "skill")
        say(CROSS if errors else TICK, f"{skills}: {tally if problems else 'no problems'}")
    sys.exit(1 if errors else 0)
