"""The workspace's own names, for shell completion."""

import re
from collections.abc import Callable
from pathlib import Path

import click

from studio.errors import StudioError
from studio.system.storage import find_root, sessions_folder


def names_of(kind: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Completes skills, sessions, models, or the keys of a table in studio.toml."""

    def complete(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
        try:
            names = _names(find_root(ctx.find_root().params.get("folder") or Path()), kind)
        except (StudioError, OSError):
            return []
        return [name for name in names if name.startswith(typed) and re.fullmatch(r"[\w./-]+", name)]

    return complete


def _names(root: Path, kind: str) -> list[str]:
    if kind == "sessions":
        return sorted((path.stem for path in sessions_folder(root).glob("*.jsonl")), reverse=True)
    from studio.workspace_files import WorkspaceFiles

    library = WorkspaceFiles(root).draft.load()
    if kind == "skills":
        return [skill.name for skill in library.entries]
    return library.config.aliases() if kind == "models" else list(getattr(library.config, kind))
