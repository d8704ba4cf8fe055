"""Listing a workspace's files: all of `skills/` and, in a repository, every SKILL.md folder beside it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from studio.system.ignore_rules import IgnoreRules

MAX_DEPTH = 32
MAX_FOLDERS = 200_000

RELEASED_TREE = ".repository"
"""The folder of a release that holds the skills which were gathered from outside `skills/`."""

_GENERATED = ("__pycache__", "node_modules", "__MACOSX", "site-packages", ".venv", ".releases", RELEASED_TREE)
NEVER_ENTERED = frozenset((*_GENERATED, ".git", ".hg", ".svn", ".jj"))
_SCRATCH = (".tmp", ".deleted")


class _Folder(NamedTuple):
    """A folder that is to be listed."""

    place: str
    real: str
    prefix: str
    """Its path from the root, with a closing slash."""
    role: Literal["studio", "skill", "search"]
    """Under skills/, inside a SKILL.md folder, or merely on the way to one. A search keeps no files."""
    rules: IgnoreRules
    is_linked: bool = False
    is_ignored: bool = False


class FolderWalk:
    """One walk. With a `root`, SKILL.md folders are gathered from all of it, without what git ignores."""

    def __init__(self, skills: Path, root: Path | None = None, *, obey_git: bool = True) -> None:
        self.skills, self.root, self.obey_git = skills, root, obey_git and root is not None
        self.problems: list[tuple[str, str]] = []
        """Each path that could not be listed, and why."""
        self.folders: dict[str, bool] = {}
        """The real place of each folder that was listed, and whether its files are kept."""
        self._link_targets: set[str] = set()
        self._links: list[_Folder] = []

    def files(self) -> Iterator[tuple[str, bool]]:
        """The path of each file that is not hidden, and whether a link leads to it. No folder is listed twice."""
        outer = IgnoreRules.above(self.root) if self.root and self.obey_git else IgnoreRules()
        if self.root is None or self.skills.is_dir():
            rules = outer.entering(str(self.root), "") if self.obey_git else outer
            self._link_targets.add(real := os.path.realpath(self.skills))
            rules = IgnoreRules() if rules.ignores("skills/") else rules
            yield from self._walk(_Folder(str(self.skills), real, "skills/", "studio", rules))
        if self.root:
            yield from self._walk(_Folder(str(self.root), os.path.realpath(self.root), "", "search", outer))
        for link in self._links:  # Last, so that a skill is known by its real place if it has one here.
            if link.real not in self.folders and not Path(link.place).parent.is_relative_to(link.real):
                yield from self._walk(link)

    def _walk(self, folder: _Folder) -> Iterator[tuple[str, bool]]:
        entries = self._list(folder)
        names = {entry.name.lower() for entry in entries}
        if folder.role == "search" and folder.prefix and _is_copy(folder.place, names):
            return
        if self.obey_git and ".gitignore" in names and not folder.is_ignored:
            folder = folder._replace(rules=folder.rules.entering(folder.place, folder.prefix))
        if self.root and "skill.md" in names and folder.prefix != "skills/":
            if folder.is_ignored:
                return
            folder, self.folders[folder.real] = folder._replace(role="skill"), True
        is_evals = "/evals/" in f"/{folder.prefix}"  # Tests may be kept apart from their skills.
        for entry in entries:
            name, is_link = entry.name, entry.is_symlink()
            if name in NEVER_ENTERED:
                continue
            if os.path.isdir(entry.path) if is_link else entry.is_dir():
                if child := self._child(folder, entry):
                    yield from self._walk(child)
            elif name[0] != "." and (folder.role != "search" or (is_evals and name.endswith(".json"))):
                path = folder.prefix + name
                if folder.role == "studio" or not folder.rules.ignores(path):
                    yield path, folder.is_linked or is_link

    def _list(self, folder: _Folder) -> list[os.DirEntry[str]]:
        self.folders[folder.real] = folder.role != "search"
        if len(self.folders) > MAX_FOLDERS:
            if len(self.folders) == MAX_FOLDERS + 1:
                self.problems.append(
                    (".", f"more than {MAX_FOLDERS:,} folders; open one nearer the skills with -C")
                )
            return []
        problem = f"folders are nested more than {MAX_DEPTH} deep; flatten them"
        try:
            if folder.prefix.count("/") <= MAX_DEPTH + 1:
                with os.scandir(folder.place) as listing:
                    return sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
        except OSError as error:
            problem = f"cannot list this folder ({error.strerror}); check its access"
        if folder.role != "search":
            self.problems.append((folder.prefix[:-1], problem))
        return []

    def _child(self, parent: _Folder, entry: os.DirEntry[str]) -> _Folder | None:
        """The folder to list now, if this one is to be."""
        prefix, role, is_link = f"{parent.prefix}{entry.name}/", parent.role, entry.is_symlink()
        if entry.name[0] == ".":
            if self.root is None or entry.name.endswith(_SCRATCH):
                return None
            role = "search"
        # The studio's own files count whatever git makes of them, so skills/ is never cut short.
        is_ignored = parent.is_ignored or parent.rules.ignores(prefix)
        if prefix == "skills/" or (is_ignored and role != "studio"):
            return None
        real = os.path.realpath(entry.path) if is_link else parent.real + os.sep + entry.name
        child = _Folder(entry.path, real, prefix, role, parent.rules, parent.is_linked or is_link, is_ignored)
        if prefix.startswith("skills/") and role != "search":
            return child if not is_link or self._is_new_target(real) else None
        if not is_link:
            return None if real in self.folders else child
        if entry.name == "skills" or os.path.isfile(os.path.join(real, "SKILL.md")):
            self._links.append(child)
        return None

    def _is_new_target(self, target: str) -> bool:
        known = self._link_targets
        if any(Path(target).is_relative_to(other) or Path(other).is_relative_to(target) for other in known):
            return False
        known.add(target)
        return True


def _is_copy(folder: str, names: set[str]) -> bool:
    """Whether this is a cache or a second git worktree, whose skills are copies of others."""
    if "cachedir.tag" in names:
        return True
    if ".git" in names and (marker := Path(folder, ".git")).is_file():
        with suppress(OSError):
            return b"/worktrees/" in marker.read_bytes()
    return False


def is_skill_md(path: str) -> bool:
    return path[-9:].lower() in ("/skill.md", "skill.md")


def holds_skill_md(root: Path) -> bool:
    return any(is_skill_md(path) for path, _ in FolderWalk(root / "skills", root).files())


def is_repository(root: Path) -> bool:
    """Whether skills are gathered from the whole tree: there is no studio.toml, or it asks for that."""
    import tomllib

    try:
        with open(f"{root}/skills/studio.toml", "rb", buffering=0) as file:  # Every turn of a draft asks.
            text = file.read().decode("utf-8-sig", "replace")
        return "repository" in text and tomllib.loads(text)["files"]["repository"] is True
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, KeyError, TypeError):
        return False
    except (ValueError, RecursionError):
        return True  # It is being edited, and its skills should not vanish meanwhile.
