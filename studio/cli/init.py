"""`studio init`, and the same offer where `studio` finds no workspace."""

import shlex
from pathlib import Path

import click

from studio.cli.output import TICK, command, print_json, say


@command()
@click.argument("directory", required=False, type=click.Path(path_type=Path), default=".")
@click.option("--empty", is_flag=True, help="Write one agent and one skill, in place of the example.")
def init(folder: Path, directory: Path, empty: bool, as_json: bool) -> None:
    """Start a workspace with the example skills. Nothing is overwritten."""
    from studio.authoring.new_workspace import start_workspace

    root = folder / directory
    written = start_workspace(root, empty=empty)
    if as_json:
        print_json({"root": str(root.resolve()), "files": [name.as_posix() for name in written]})
        return
    studio = "studio" if root.resolve() == Path.cwd() else f"studio -C {shlex.quote(str(root))}"
    message = "Hello" if empty else "The sink is leaking"
    say(TICK, f"Wrote {len(written)} files to {root.resolve()}\n")
    say("  ", (studio, "bold"), ("  opens the studio", "dim"))
    say("  ", (f'{studio} run "{message}"', "bold"), ("  runs one turn", "dim"))


def offer_workspace(root: Path) -> bool:
    """Ask what to start in a folder that has no workspace. Returns whether one was written."""
    from studio.authoring.new_workspace import start_workspace

    say(f"There is no workspace in {root}. Start one here?\n")
    say("  ", ("1", "bold"), "  Empty    ", ("one agent and one skill, with comments", "dim"))
    say("  ", ("2", "bold"), "  Example  ", ("a holiday-rental concierge, with tools and checks", "dim"))
    say("  ", ("q", "bold"), "  Quit     ", ("write nothing", "dim"), "\n")
    answer = click.prompt("Choose", type=click.Choice(["1", "2", "q"], case_sensitive=False), default="q")
    if answer != "q":
        say(TICK, f"Wrote {len(start_workspace(root, empty=answer == '1'))} files to {root}")
    return bool(answer != "q")
