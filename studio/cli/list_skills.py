"""`studio list`."""

from pathlib import Path
from typing import Any

from studio.cli.output import command, print_json, print_table, say
from studio.text import one_line


@command("list")
def list_skills(folder: Path, as_json: bool) -> None:
    """List the skills, and whether each is valid and published."""
    from studio.workspace_files import WorkspaceFiles

    workspace = WorkspaceFiles(folder)
    statuses = workspace.releases.statuses(library := workspace.draft.load())
    rows: list[dict[str, Any]] = [
        {
            "name": skill.name,
            "description": skill.spec.description,
            "valid": library.first_error(skill) is None,
            "status": statuses[skill.path],
            "path": skill.path,
        }
        for skill in library.entries
    ]
    if as_json:
        print_json(rows)
    elif not rows:
        say("No skills yet. A skill is a file such as skills/greet.toml.")
    else:
        print_table(
            [
                ("✓", "green") if row["valid"] else ("✗", "red"),
                (row["name"], "bold"),
                (row["status"] + ("" if row["valid"] else ", invalid"), "dim"),
                one_line(row["description"], 80),
            ]
            for row in rows
        )
