"""Where each imported skill came from, so that importing it again is an update and not a second skill.

The record is in the user's state folder. Without it, a skill is known by its name and unchanged parts.
"""

import json
import re
from pathlib import Path
from typing import Any

from studio.authoring.formats.portable_skill import SkillToImport, kind_of
from studio.library.front_matter import read_front_matter
from studio.library.library import Library
from studio.library.releases.snapshots import Snapshot, file_hashes
from studio.library.skill import Skill, digest
from studio.system.storage import state_folder, write_atomically
from studio.text import json_object


class Origins:
    """The earlier imports into one workspace."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self._by_path = {skill.path: skill for skill in library.skills_and_fragments}
        self._file = state_folder() / "imports" / f"{digest(str(library.folder))}.json"
        self._records = (json_object(self._file.read_text("utf-8")) if self._file.is_file() else None) or {}

    def earlier(self, item: SkillToImport) -> Skill | None:
        """The skill here that is a version of this item."""
        path = self._record(item).get("path")
        skill = self._by_path.get(path) if path else self.library.named.get(item.name)
        if skill is None or kind_of(skill) != item.kind:
            return None
        front = read_front_matter(item.text)
        shares_text = item.kind == "markdown" and (
            front.fields.get("description", 0) == skill.front_matter.get("description")
            or item.text[front.body :].strip() == (skill.spec.prompt.strip() or None)
        )
        return skill if path or shares_text else None

    def is_unchanged_upstream(self, item: SkillToImport) -> bool:
        return self._record(item).get("upstream") == _fingerprint(item)

    def is_edited_here(self, item: SkillToImport, skill: Skill) -> bool | None:
        """None if there is no record to tell by."""
        written = self._record(item).get("written")
        return written != Snapshot(self.library).fingerprint(skill) if written else None

    def files_of(self, item: SkillToImport) -> set[str]:
        """The resources that came with it the last time."""
        return set(self._record(item).get("files", ()))

    def remember(self, imported: list[tuple[SkillToImport, str]], library: Library) -> None:
        """Each item is now the skill at that path of this library."""
        snapshot, by_path = Snapshot(library), {skill.path: skill for skill in library.skills_and_fragments}
        for item, path in imported:
            if skill := by_path.get(path):
                self._records[_key(item)] = {
                    "path": path,
                    "files": list(item.resources),
                    "upstream": _fingerprint(item),
                    "written": snapshot.fingerprint(skill),
                }
        if imported:
            write_atomically(self._file, json.dumps(self._records))

    def _record(self, item: SkillToImport) -> dict[str, Any]:
        return dict(self._records.get(_key(item), {}))


def _key(item: SkillToImport) -> str:
    file = Path(re.sub(r":\d+$", "", item.source))
    return f"{file.resolve()}\n{item.kind}\n{item.original_name}"


def _fingerprint(item: SkillToImport) -> str:
    files = map("\0".join, sorted(file_hashes(item.resources).items()))
    return digest(item.text, item.sidecar or "", *files)
