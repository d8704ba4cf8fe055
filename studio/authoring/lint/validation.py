"""Everything that `studio validate` reports, for a whole workspace or for some paths."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from studio.authoring.lint import lint
from studio.authoring.lint.agent_skills import BUDGET, OVER_BUDGET, check_host_keys
from studio.errors import InputError
from studio.library.diagnostics import Diagnostic
from studio.library.folder import real_path
from studio.library.library import Library
from studio.library.loader import Loader
from studio.system.folder_walk import holds_skill_md, is_skill_md
from studio.system.storage import find_root


@dataclass(frozen=True)
class Rules:
    """What counts as a problem."""

    strict: bool = False
    """Warnings fail too, and so do keys that only some hosts know."""
    ignore: Sequence[str] = ()
    """Codes of warnings to leave out. `*` matches anything."""
    budget: int = BUDGET


@dataclass
class Findings:
    """The problems of the skills that were checked."""

    root: Path
    """Where the problems' paths are counted from."""
    skills: int = 0
    problems: list[Diagnostic] = field(default_factory=list)

    @property
    def errors(self) -> int:
        return sum(problem.severity == "error" for problem in self.problems)


def validate_workspace(root: Path, rules: Rules) -> Findings:
    loader = Loader(root / "skills")
    library = loader.load()
    return Findings(root, len(library.entries), _problems(loader, library, rules))


def validate_paths(folder: Path, paths: Iterable[Path], rules: Rules) -> Findings:
    """The skills at, below or around these paths. One that the workspace at `folder` lacks is opened alone."""
    folder = real_path(folder)
    waiting = {real_path(_existing(folder, path)) for path in paths}
    found = Findings(folder)
    is_workspace = any((folder / name).exists() for name in ("skills", ".git", "SKILL.md"))
    if is_workspace and any(path.is_relative_to(folder) for path in waiting):
        waiting -= _add(found, folder, waiting, rules)
    for path in sorted(waiting):
        if path in waiting and (root := _root_for(path)):
            waiting -= _add(found, root, waiting, rules)
    found.problems = sorted(set(found.problems))
    return found


def _existing(folder: Path, path: Path) -> Path:
    for place in (folder / path, path):
        if place.exists():
            return place
    raise InputError(f"{path} does not exist; give a skill's file, or a folder with skills in it")


def _root_for(path: Path) -> Path | None:
    """None for a file that belongs to no skill, since a hook may pass any file."""
    if not path.is_dir():
        around = (folder.parent for folder in path.parents if folder.name == "skills")
        return path.parent if is_skill_md(path.name) else next(around, None)
    if not (holds_skill_md(path) or path.name == "skills" or (path / "skills").is_dir()):
        raise InputError(f"there is no SKILL.md at or below {path}; give a folder with skills in it")
    return find_root(path)


def _add(found: Findings, root: Path, chosen: set[Path], rules: Rules) -> set[Path]:
    """Add what the workspace at `root` has for the chosen paths, and return those that it knows."""
    loader = Loader(root / "skills")
    library, known = loader.load(), set()
    around = {folder: path for path in chosen for folder in path.parents}

    def is_chosen(path: str) -> bool:
        file = real_path(library.file(path))
        matches = chosen.intersection((file, *file.parents))
        if path in library.layout.agent_skills and file.parent in around:
            matches |= {other for other in chosen if other.is_relative_to(file.parent)}
        known.update(matches)
        return bool(matches)

    skills = [skill for skill in library.entries if is_chosen(skill.path)]
    layout, files = library.layout, {path for skill in skills for path in skill.paths}
    files.update(filter(is_chosen, (*layout.operator, *layout.checks, *layout.fragments)))
    files.update(path for path, owner in layout.evals.items() if owner in files)
    collections = {skill.collection for skill in skills if skill.is_markdown}
    beside = {skill.path for skill in library.entries if skill.collection in collections}
    found.skills += len(skills)
    for problem in _problems(loader, library, rules):
        path = problem.path
        if path in files or (path in beside if problem.code == OVER_BUDGET else is_chosen(path)):
            found.problems.append(replace(problem, path=_counted_from(found.root, root / path)))
    return known


def _counted_from(folder: Path, file: Path) -> str:
    return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()


def _problems(loader: Loader, library: Library, rules: Rules) -> list[Diagnostic]:
    problems = [*library.diagnostics, *lint(library, budget=rules.budget)]
    if rules.strict:
        problems += library.not_ignored(check_host_keys(library))
    if library.layout.checks or library.layout.evals:
        from studio.authoring.lint.check_files import check_file_problems

        problems += check_file_problems(loader, library)
    return sorted(
        problem
        for problem in problems
        if problem.severity == "error" or not any(fnmatchcase(problem.code, code) for code in rules.ignore)
    )


def github_annotations(findings: Findings) -> Iterable[str]:
    """Workflow commands, which GitHub shows on a pull request's lines. Their paths start at the top of the clone."""
    root = findings.root
    top = next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), root)
    for problem in findings.problems:
        file = _escaped(_counted_from(top, root / problem.path)).replace(":", "%3A").replace(",", "%2C")
        span = f"line={problem.line},col={problem.column},endColumn={problem.column + problem.length}"
        yield f"::{problem.severity} file={file},{span},title={problem.code}::{_escaped(problem.message)}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
