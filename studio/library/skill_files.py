"""Finding the file of an Agent Skill that a model asks to read or run."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from studio.errors import ToolError
from studio.library.invocation import SKILL_DIR
from studio.library.library import Library
from studio.library.skill import Skill
from studio.library.snapshots import resource_files
from studio.text import unknown

INTERPRETERS = {
    ".py": "python3",
    ".sh": "bash",
    ".bash": "bash",
    ".js": "node",
    ".mjs": "node",
    ".cjs": "node",
    ".rb": "ruby",
    ".pl": "perl",
}


def is_script(path: str) -> bool:
    return path.startswith("scripts/") or PurePosixPath(path).suffix in INTERPRETERS


def requested_file(
    library: Library, offered: Mapping[str, Sequence[str]], name: str, path: str
) -> tuple[Skill, str, Path]:
    """The skill, the file's path from its folder, and the file. Raises ToolError unless it is among `offered`."""
    if name not in offered:
        raise ToolError(unknown("skill", name, offered))
    skill, path = library.skills[name], PurePosixPath(path.removeprefix(f"{SKILL_DIR}/")).as_posix()
    path = path.removeprefix("/")  # Models often take the skill's folder for the root.
    if path not in offered[name]:
        # A path through the skill's folder, wherever that was when the call was recorded.
        inside = (file for file in offered[name] if f"/{path}".endswith(f"/{skill.folder_name}/{file}"))
        if (found := max(inside, key=len, default=None)) is None:
            raise ToolError(unknown("file", path, offered[name]))
        path = found
    if (file := resource_files(library, skill, path).get(path)) is None:
        raise ToolError(f"{path} is not a file inside the skill's folder")
    return skill, path, file
