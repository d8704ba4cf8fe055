"""`studio list`."""

from pathlib import Path

from studio.cli.output import command, print_json, print_table, say
from studio.system.storage import find_root
from studio.text import one_line


@command("list")
def list_skills(folder: Path, as_json: bool) -> None:
    """List the skills, and whether each is valid and published."""
    from studio.library.loader import Loader
    from studio.library.releases import Releases

    root = find_root(folder)
    library = Loader(root / "skills").load()
    statuses = Releases(root).statuses(library)
    rows = [(skill, library.first_error(skill) is None, statuses[skill.path]) for skill in library.entries]
    if as_json:
        print_json(
            [
                {
                    "name": row.name,
                    "description": row.spec.description,
                    "valid": valid,
                    "status": status,
                    "path": row.path,
                }
                for row, valid, status in rows
            ]
        )
    elif not rows:
        say("No skills yet. A skill is a file such as skills/greet.toml.")
    else:
        print_table(
            [
                ("✓", "green") if valid else ("✗", "red"),
                (skill.name, "bold"),
                (status if valid else f"{status}, invalid", "dim"),
                one_line(skill.spec.description, 80),
            ]
            for skill, valid, status in rows
        )
