"""What git ignores, read from its files. Git itself is not run, since a clone's settings can name commands."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class IgnoreRules:
    """The ignore files that apply in one folder. Paths are from the root of the walk."""

    files: tuple[tuple[str, int, Any], ...] = ()
    """Innermost first: what to put before a path, how much to cut from it, and the patterns."""

    @classmethod
    def above(cls, root: Path) -> "IgnoreRules":
        """The rules that the enclosing repository sets for `root`. None apply if they ignore it whole."""
        top = next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), None)
        if top is None:
            return cls()
        sources = [(parent, parent / ".gitignore") for parent in root.parents if parent.is_relative_to(top)]
        rules = cls(
            tuple(
                ("".join(f"{part}/" for part in root.relative_to(base).parts), 0, patterns)
                for base, file in [*sources, (top, top / ".git" / "info" / "exclude")]
                if (patterns := _read(file))
            )
        )
        return cls() if root != top and rules.ignores("") else rules

    def entering(self, folder: str, prefix: str) -> "IgnoreRules":
        """These rules and those of the folder's own .gitignore. `prefix` is the folder's path with its slash."""
        patterns = _read(Path(folder, ".gitignore"))
        return IgnoreRules((("", len(prefix), patterns), *self.files)) if patterns else self

    def ignores(self, path: str) -> bool:
        """A folder's path ends with a slash."""
        for lead, cut, patterns in self.files:
            name = (lead + path[cut:]).encode(errors="replace").decode()
            if (verdict := patterns.check_file(name).include) is not None:
                return bool(verdict)
        return False


def _read(file: Path) -> Any:
    with suppress(OSError):
        if file.is_file():
            return _compile(file.read_text(encoding="utf-8-sig", errors="replace"))
    return None


@lru_cache(maxsize=1024)
def _compile(text: str) -> Any:
    """Git passes over a line that is no pattern, where the library refuses the whole file."""
    if not (lines := [line for line in text.splitlines() if line.strip() and line[0] != "#"]):
        return None
    return _patterns(lines) or _patterns([line for line in lines if _patterns([line])])


def _patterns(lines: list[str]) -> Any:
    from pathspec import GitIgnoreSpec

    with suppress(Exception):  # ValueError, or the error of whichever regex engine it chose.
        return GitIgnoreSpec.from_lines(lines)
    return None
