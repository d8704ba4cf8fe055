"""`studio import`, `studio export` and `studio schema`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from studio.cli.column_options import column_option, label_column_option, with_columns
from studio.cli.output import CROSS, TICK, command, json_option, print_json, say, warn
from studio.cli.shell_completion import names_of
from studio.errors import InputError
from studio.system.storage import find_root

if TYPE_CHECKING:
    from studio.authoring.formats.exporter import Format

_MARKS = {"ok": TICK, "warning": ("! ", "yellow"), "skipped": ("– ", "dim"), "error": CROSS}


@command("import")
@click.argument("path", type=click.Path(path_type=Path))
@column_option
@label_column_option
def import_(folder: Path, path: Path, column: str | None, label_column: str | None, as_json: bool) -> None:
    """Add a SKILL.md, a folder of them, Didactyl events, JSON bundles, labelled messages or Rasa's nlu.yml.

    Nothing is overwritten.
    """
    from studio.authoring.formats.importer import import_skills
    from studio.library.loader import Loader

    loader = Loader(find_root(folder) / "skills")
    report = with_columns(lambda columns: import_skills(loader, path, columns), column, label_column)
    if as_json:
        print_json(asdict(report))
    else:
        for line in report.lines():
            say(_MARKS.get(line.status, "\n"), (line.text, "" if line.status else "bold"))
        say("\n", (report.summary, "bold"))
    if not (report.imported or report.present or report.taught):
        raise InputError(f"nothing could be imported; {report.skipped[0].source}: {report.skipped[0].reason}")


@command()
@click.argument("names", metavar="NAME...", nargs=-1, shell_complete=names_of("skills"))
@click.option("--format", required=True, type=click.Choice(["didactyl", "skill-md"]), help="What to write.")
@click.option("--all", "everything", is_flag=True, help="Export every skill.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A file, or for skill-md a folder. Default: standard output.",
)
@click.option("--force", is_flag=True, help="Replace files that are in the way.")
def export(
    folder: Path,
    names: tuple[str, ...],
    format: "Format",
    everything: bool,
    out: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Write skills as SKILL.md or as Didactyl events. `import` brings them back unchanged."""
    from studio.authoring.formats.exporter import export_skills
    from studio.library.loader import Loader
    from studio.library.secrets import Secrets

    root = find_root(folder)
    library = Loader(root / "skills").load()
    chosen = [*names, *(skill.name for skill in library.entries if everything)]
    exported = export_skills(library, Secrets(root, library.config), chosen, format)
    files = exported.write(out, overwrite=force) if out else []
    for note in exported.notes:
        warn(note)
    if files and as_json:
        print_json({"files": files})
    elif files:
        for file in files:
            say(TICK, f"Wrote {file}", err=True)
    elif as_json and format == "skill-md":
        print_json({"name": exported.parts[0].name, "text": exported.text})
    elif sys.stdout.isatty():
        say(exported.text, end=False)
    else:  # A pipe or a file gets it byte for byte, control characters included.
        click.echo(exported.text.encode(), nl=False)
    if not out and any(part.resources for part in exported.parts):
        warn("its other files are written only with --out")


@click.command()
@click.argument("kind", type=click.Choice(["skill", "studio", "scenario"]), default="skill")
@json_option
def schema(kind: str, as_json: bool) -> None:
    """Print the JSON Schema of a skill, of studio.toml or of a scenario, for other editors."""
    from studio.authoring.language.file_schemas import file_schema

    print_json(file_schema(kind))
