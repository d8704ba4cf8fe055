"""A change to one or more files, and how it reaches the disk whole or not at all."""

import errno
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from studio.authoring.editing.line_endings import encode_like
from studio.errors import InputError
from studio.library.folder import CONFIG, MAX_FILE_BYTES, SkillsFolder
from studio.library.toml.edit import Edit, add_to_list, remove_key, set_value, value_at
from studio.library.toml.literals import toml_value, without_nulls
from studio.messages import ToolSpec
from studio.system import file_transaction
from studio.system.folder_walk import is_skill_md


@dataclass(frozen=True)
class Change:
    """Edits, moves and copies of files. An edit is a function, so it applies to saved and unsaved text alike."""

    edits: Mapping[str, Edit] = field(default_factory=dict)
    """By path, as it is before any move. A missing file starts empty."""
    moves: Mapping[str, str] = field(default_factory=dict)
    """Files or folders, from and to."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """Files copied byte for byte, from and to, before the edits."""
    opens: str = ""
    """The file to show afterwards."""
    selects: str = ""
    """Text to select there, for the author to type over. Its last occurrence is meant."""

    def moved(self, path: str) -> str:
        for old, new in self.moves.items():
            if is_within(path, old):
                return new + path[len(old) :]
        return path


def is_within(path: str, home: str) -> bool:
    return path == home or path.startswith(f"{home}/")


def write_all(folder: SkillsFolder, texts: Mapping[str, str], change: Change) -> None:
    """Make the change's copies, write the texts, then make its moves. A failure takes back what was done."""
    contents = {_vacant(folder, new): folder.file(old).read_bytes() for old, new in change.copies.items()}
    for path, text in texts.items():
        file = folder.file(path)
        if path == CONFIG and not file.exists():
            text = _keeping_gathered_skills(folder, text)
        # Replacing a file needs only its folder's permission, which would defeat a read-only mark.
        if file.exists() and not (file.stat().st_mode & 0o222 and os.access(file, os.W_OK)):
            raise PermissionError(errno.EACCES, "the file is read-only", str(file))
        contents[file] = encode_like(text, file.read_bytes() if file.exists() else contents.get(file, b""))
        if len(contents[file]) > MAX_FILE_BYTES:
            raise InputError(f"{path} would be larger than {MAX_FILE_BYTES // 10**6} MB; split it")
    moves = {
        folder.file(old): _vacant(folder, new, but=folder.file(old)) for old, new in change.moves.items()
    }
    file_transaction.commit(folder.path if folder.path.is_dir() else folder.root, contents, moves)


def _keeping_gathered_skills(folder: SkillsFolder, config: str) -> str:
    """A first studio.toml would end the search for skills beyond `skills/`, unless it asks for it."""
    with suppress(InputError):
        skills = filter(is_skill_md, folder.scan().paths)
        if any(not path.startswith("skills/") or "/." in path for path in skills):
            return set_value(config, ("files", "repository"), True)
    return config


def _vacant(folder: SkillsFolder, path: str, but: Path | None = None) -> Path:
    file = folder.file(path)
    # Where the file system folds case, a name that changes only in case finds the file itself.
    if os.path.lexists(file) and not (but and file.exists() and file.samefile(but)):
        raise InputError(f"{path} exists already; choose another name")
    return file


def listing_tool(server: str, tool: str, table: str = "mcp") -> Edit:
    """The edit of studio.toml that lets the workspace use one of a server's tools."""
    return partial(add_to_list, key=(table, server, "tools"), item=tool)


def returning(tool: str, answer: str, handled: ToolSpec | None = None) -> Edit:
    """The edit of studio.toml that makes a tool give this answer. JSON is written as TOML, if that can hold it.

    `handled` is the tool as its handler describes it. That is written down, and the handler is taken off."""
    values: dict[str, Any] = {}
    if handled:
        values = {"description": handled.description, "parameters": without_nulls(handled.parameters)}
    values["returns"] = toml_value(answer)

    def edit(text: str) -> str:
        for key, value in values.items():
            if key == "returns" or value_at(text, ("tools", tool, key)) is None:
                text = set_value(text, ("tools", tool, key), value)
        return remove_key(text, ("tools", tool, "handler"))

    return edit
