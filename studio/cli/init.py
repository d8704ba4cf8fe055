"""`studio init`."""

import shlex
from pathlib import Path

import click

from studio.cli.output import TICK, command, print_json, say


@command()
@click.argument("directory", required=False, type=click.Path(path_type=Path), default=".")
def init(folder: Path, directory: Path, as_json: bool) -> None:
    """Start a workspace with the example skills. Nothing is overwritten."""
    from studio.authoring.new_workspace import start_workspace

    root = folder / directory
    written = start_workspace(root)
    if as_json:
        print_json({"root": str(root.resolve()), "files": [name.as_posix() for name in written]})
        return
    studio = "studio" if root.resolve() == Path.cwd() else f"studio -C {shlex.quote(str(root))}"
    say(TICK, f"Wrote {len(written)} files to {root.resolve()}\n")
    say("  ", (studio, "bold"), ("  opens the studio", "dim"))
    say("  ", (f'{studio} run "The sink is leaking"', "bold"), ("  runs one turn", "dim"))
