"""`studio init`."""

import shlex
from pathlib import Path

import click

from studio.cli.output import json_option, print_json, say
from studio.errors import InputError
from studio.storage import starter_folder, writing


@click.command()
@click.argument("directory", required=False, type=click.Path(path_type=Path), default=".")
@json_option
@click.pass_obj
def init(folder: Path, directory: Path, as_json: bool) -> None:
    """Start a workspace with the example skills. Nothing is overwritten."""
    root, starter = folder / directory, starter_folder()
    if any((root / "skills").glob("[!.]*")):
        raise InputError(f"{root / 'skills'} already has files; run `studio init` in a new folder")
    sources = sorted(path for name in ("skills", "themes") for path in (starter / name).rglob("*"))
    names = [path.relative_to(starter) for path in sources if path.is_file()]
    files = {
        name: (starter / name).read_bytes()
        for name in names
        if not any(part.startswith((".", "__")) for part in name.parts)
    }
    files |= {Path("sessions/.gitignore"): b"*\n!.gitignore\n", Path(".gitignore"): b".env\n"}
    written = [name for name in files if not (root / name).exists()]
    new = {root / path for name in written for path in (name, *name.parents) if not (root / path).exists()}
    with writing(root, undo=sorted(new, reverse=True)):  # Half a workspace would refuse a second try.
        for name in written:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(files[name])
    if as_json:
        print_json({"root": str(root.resolve()), "files": [name.as_posix() for name in written]})
        return
    studio = "studio" if root.resolve() == Path.cwd() else f"studio -C {shlex.quote(str(root))}"
    say(("✓ ", "green"), f"Wrote {len(written)} files to {root.resolve()}\n")
    say("  ", (studio, "bold"), ("  opens the studio", "dim"))
    say("  ", (f'{studio} run "The sink is leaking"', "bold"), ("  runs one turn", "dim"))
