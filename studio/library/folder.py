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
TRAINING = "skills/training/"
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
    training: list[str] = field(default_factory=list)
    agent_skills: dict[str, list[str]] = field(default_factory=dict)
    """Each SKILL.md, with the other files of its folder, named from that folder."""
    sidecars: dict[str, str] = field(default_factory=dict)
    operator: list[str] = field(default_factory=list)
    near_misses: dict[str, str] = field(default_factory=dict)
    """Files that are not read but were probably meant to be, each with its remedy."""
    data: list[str] = field(default_factory=list)
    """Every other file. A release holds them, since handlers may read them."""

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
        elif is_training(path):
            self.training.append(path)
        elif path.startswith(FRAGMENTS) and path.lower().endswith(".md"):
            self.fragments.append(path)
        elif path.endswith(".toml") and not path.startswith(FRAGMENTS):
            self.skills.append(path)
        else:
            self.data.append(path)
            if remedy := _near_miss(path):
                self.near_misses[path] = remedy

    @property
    def sources(self) -> list[str]:
        """The files whose text makes a library."""
        skills = [*self.skills, *self.fragments, *self.agent_skills, *self.sidecars.values()]
        return [*self.operator, *skills, *self.training]


def is_training(path: str) -> bool:
    return path.startswith(TRAINING) and path.lower().endswith(".jsonl")


def _near_miss(path: str) -> str | None:
    lower, stem = path.lower(), path.rpartition("/")[2].partition(".")[0]
    if path.startswith(FRAGMENTS):
        return f"rename it to {stem}.md" if lower.endswith((".txt", ".markdown", ".toml")) else None
    if path.startswith(TRAINING) and lower.endswith(
        (".json", ".ndjson", ".jsonl.txt", ".csv", ".tsv", ".xlsx")
    ):
        return f'save it as {stem}.jsonl, with lines such as {{"message": "...", "expect": ["skill"]}}'
    if lower.endswith((".toml", ".toml.txt")):
        return f"rename it to {stem}.toml"
    return "move it into a folder named after the skill" if lower == "skills/skill.md" else None


@dataclass
class Scan:
    """What a walk of the skills folder found."""

    paths: list[str] = field(default_factory=list)
    problems: list[Diagnostic] = field(default_factory=list)
    outside: dict[str, Path] = field(default_factory=dict)
    """The real place of each file that a link takes out of the workspace."""


class SkillsFolder:
    """Lists and reads the files under `skills/`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._texts: dict[str, tuple[tuple[int, int, int], str]] = {}

    def file(self, path: str) -> Path:
        return self.path / path.removeprefix("skills/")

    def scan(self) -> Scan:
        """Every file that is not hidden, and what could not be listed. A linked folder is entered once."""
        found, homes = Scan(), (real_path(self.path), real_path(self.path.parent))
        for path, is_linked in self._walk(str(self.path), "skills", False, {str(homes[0])}, found.problems):
            found.paths.append(path)
            if is_linked and not is_inside(target := real_path(self.file(path)), homes):
                found.outside[path] = target
            if len(found.paths) > MAX_FILES:
                found.problems.append(_unreadable("skills", f"more than {MAX_FILES:,} files; move some out"))
                break
        return found

    def _walk(
        self, folder: str, prefix: str, is_linked: bool, seen: set[str], problems: list[Diagnostic]
    ) -> Iterator[tuple[str, bool]]:
        """Each file, and whether a link leads to it."""
        if prefix.count("/") > MAX_DEPTH:
            message = f"folders are nested more than {MAX_DEPTH} deep; flatten them"
            return problems.append(_unreadable(prefix, message))
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
        except OSError as error:
            message = f"cannot list this folder ({error.strerror}); check its access"
            return problems.append(_unreadable(prefix, message))
        for entry in entries:
            if entry.name.startswith(".") or entry.name in ("__pycache__", "node_modules", "__MACOSX"):
                continue
            path, is_link = f"{prefix}/{entry.name}", entry.is_symlink()
            if not (os.path.isdir(entry.path) if is_link else entry.is_dir()):
                yield path, is_linked or is_link
            elif not is_link or self._is_new(os.path.realpath(entry.path), seen):
                yield from self._walk(entry.path, path, is_linked or is_link, seen, problems)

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


def real_path(path: Path) -> Path:
    """With links followed. Unlike `Path.resolve`, it accepts a loop."""
    return Path(os.path.realpath(path))


def is_inside(file: Path, places: Iterable[Path]) -> bool:
    return any(map(file.is_relative_to, places))


def _unreadable(path: str, message: str) -> Diagnostic:
    return Diagnostic(path, 1, 1, "error", "unreadable", message)
