"""Published versions, under skills/.releases/."""

from pathlib import Path

from studio.errors import InputError
from studio.library.library import Library
from studio.library.loader import Loader


class Releases:
    def __init__(self, root: Path) -> None:
        self.path = root / "skills" / ".releases"

    def current(self) -> str | None:
        """The name of the published release, if there is one."""
        pointer = self.path / "current"
        return pointer.read_text(encoding="utf-8-sig").strip() if pointer.is_file() else None

    def folder(self, name: str) -> Path:
        """A release's frozen copy of the skills folder."""
        if not name.isalnum() or not (self.path / name).is_dir():
            raise InputError(f"there is no release '{name}' in {self.path}")
        return self.path / name

    def statuses(self, draft: Library) -> dict[str, str]:
        """For each skill's path: draft (never published), changed or published."""
        name = self.current()
        released = (
            {skill.name: skill.digest for skill in Loader(self.folder(name), name).load().entries}
            if name
            else {}
        )
        return {
            skill.path: "draft"
            if skill.name not in released
            else "published"
            if released[skill.name] == skill.digest
            else "changed"
            for skill in draft.entries
        }
