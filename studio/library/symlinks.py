"""Symbolic links out of the workspace. A cloned one could otherwise send any of the user's files to a model."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from studio.library.config import Config
from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG, FolderLayout, folder_of, is_inside, real_path

OUTSIDE = "outside-workspace"


def forbidden_links(outside: Mapping[str, Path], config: Config, root: Path) -> dict[str, Path]:
    """Those of the files outside the workspace whose place studio.toml does not allow."""
    places = [real_path(root / os.path.expanduser(place)) for place in config.files.allow_links]
    return {path: file for path, file in outside.items() if path != CONFIG and not is_inside(file, places)}


def link_errors(forbidden: Mapping[str, Path], layout: FolderLayout) -> Iterator[Diagnostic]:
    """A resource's error is put on its SKILL.md, so that the skill does not run without the file."""
    owners = {
        folder_of(skill) + name: skill
        for skill, names in (layout.agent_skills.items() if forbidden else ())
        for name in names
    }
    for path, file in forbidden.items():
        if owners.get(path) not in forbidden:
            place = json.dumps(file.parent.as_posix(), ensure_ascii=False)
            message = (
                f"{path if path in owners else 'this'} links outside the workspace; copy the file in, "
                f"or add allow_links = [{place}] under [files] in studio.toml"
            )
            yield Diagnostic(owners.get(path, path), 1, 1, "error", OUTSIDE, message)
