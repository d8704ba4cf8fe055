"""A skills folder on disk: which file is what, and its text, read again only when it changes."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from studio.errors import NOT_UTF8, line_of
from studio.library.diagnostics import Diagnostic

CONFIG = "skills/studio.toml"
HANDLERS = "skills/tools.py"
FRAGMENTS = "skills/fragments/"
CHECKS = "skills/checks/"
RECORDINGS = "skills/checks/recordings/"

MAX_FILE_BYTES = 2_000_000
MAX_FILES = 100_000
MAX_DEPTH = 32
SETTLED_NS = 50_000_000  # A file younger than a clock tick may change again with the same stamp.


@dataclass
class FolderLayout:
    """The role of each file. Paths start with `skills/`."""

    skills: list[str] = field(default_factory=list)
    fragments: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    agent_skills: dict[str, list[str]] = field(default_factory=dict)
    """Each SKILL.md, with the other files of its folder, named from that folder."""
    sidecars: dict[str, str] = field(default_factory=dict)
    operator: list[str] = field(default_factory=list)
    near_misses: dict[str, str] = field(default_factory=dict)
    """Files that are not read but were probably meant to be, each with its remedy."""

    @classmethod
    def of(cls, paths: Iterable[str]) -> "FolderLayout":
        layout, paths = cls(), sorted(paths)
        homes = {
            path[: -len("/skill.md")]: path
            for path in paths
            if path.lower().endswith("/skill.md") and path.count("/") > 1 and not path.startswith(FRAGMENTS)
        }
        layout.agent_skills = {path: [] for path in homes.values()}
        for path in paths:
            home = path.rpartition("/")[0]
            while home and home not in homes:
                home = home.rpartition("/")[0]
            if not home:
                layout._place(path)
            elif path == f"{home}/skill.toml":
                layout.sidecars[homes[home]] = path
            elif path != homes[home]:
                layout.agent_skills[homes[home]].append(path[len(home) + 1 :])
        return layout

    def _place(self, path: str) -> None:
        if path in (CONFIG, HANDLERS):
            self.operator.append(path)
        elif path.startswith(CHECKS):
            if not path.startswith(RECORDINGS):  # They are generated, and read by their scenarios alone.
                self.checks.append(path)
        elif path.startswith(FRAGMENTS):
            if path.lower().endswith(".md"):
                self.fragments.append(path)
            elif path.lower().endswith((".txt", ".markdown", ".toml")):
                self.near_misses[path] = f"rename it to {Path(path).name.partition('.')[0]}.md"
        elif path.endswith(".toml"):
            self.skills.append(path)
        elif path.lower().endswith((".toml", ".toml.txt")):
            self.near_misses[path] = f"rename it to {Path(path).name.partition('.')[0]}.toml"
        elif path.lower() == "skills/skill.md":
            self.near_misses[path] = "move it into a folder named after the skill"

    @property
    def sources(self) -> list[str]:
        """The files whose text makes a library."""
        return [*self.operator, *self.skills, *self.fragments, *self.agent_skills, *self.sidecars.values()]


class SkillsFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._texts: dict[str, tuple[tuple[int, int, int], str]] = {}

    def file(self, path: str) -> Path:
        return self.path / path.removeprefix("skills/")

    def scan(self) -> tuple[list[str], list[Diagnostic]]:
        """Every file that is not hidden, and what could not be listed. A linked folder is entered once."""
        problems: list[Diagnostic] = []
        paths = []
        for path in self._walk(str(self.path), "skills", {os.path.realpath(self.path)}, problems):
            paths.append(path)
            if len(paths) > MAX_FILES:
                problems.append(_unreadable("skills", f"more than {MAX_FILES:,} files; move some out"))
                break
        return paths, problems

    def _walk(self, folder: str, prefix: str, seen: set[str], problems: list[Diagnostic]) -> Iterator[str]:
        if prefix.count("/") > MAX_DEPTH:
            problems.append(
                _unreadable(prefix, f"folders are nested more than {MAX_DEPTH} deep; flatten them")
            )
            return
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
        except OSError as error:
            problems.append(
                _unreadable(prefix, f"cannot list this folder ({error.strerror}); check its access")
            )
            return
        for entry in entries:
            if entry.name.startswith(".") or entry.name in ("__pycache__", "node_modules", "__MACOSX"):
                continue
            if not (os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()):
                yield f"{prefix}/{entry.name}"
            elif not entry.is_symlink() or self._is_new(os.path.realpath(entry.path), seen):
                yield from self._walk(entry.path, f"{prefix}/{entry.name}", seen, problems)

    @staticmethod
    def _is_new(target: str, seen: set[str]) -> bool:
        if any(Path(target).is_relative_to(other) or Path(other).is_relative_to(target) for other in seen):
            return False
        seen.add(target)
        return True

    def read(self, path: str) -> str | Diagnostic:
        """A file's text with plain line ends, or why it cannot be read."""
        file = os.path.join(self.path, path.removeprefix("skills/"))
        try:
            status = os.stat(file)
            stamp = (status.st_mtime_ns, status.st_size, status.st_ino)
            if (known := self._texts.get(path)) and known[0] == stamp:
                return known[1]
            if not os.path.isfile(file):
                return _unreadable(path, "not a regular file; remove it")
            if status.st_size > MAX_FILE_BYTES:
                return _unreadable(path, f"larger than {MAX_FILE_BYTES // 10**6} MB; split it")
            with open(file, encoding="utf-8-sig") as stream:
                text = stream.read()
        except UnicodeDecodeError as error:
            return Diagnostic(path, line_of(error), 1, "error", "encoding", NOT_UTF8)
        except OSError as error:
            return _unreadable(path, f"cannot be read ({error.strerror}); check the file and its access")
        if time.time_ns() - status.st_mtime_ns > SETTLED_NS:
            self._texts[path] = stamp, text
        return text


def _unreadable(path: str, message: str) -> Diagnostic:
    return Diagnostic(path, 1, 1, "error", "unreadable", message)
