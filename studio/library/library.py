"""One immutable version of everything that the author wrote."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from studio.errors import InputError
from studio.library.config import Config
from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG, FolderLayout
from studio.library.parsed_file import ParsedFile
from studio.library.skill import Fragment, Skill, digest
from studio.library.validation import validate
from studio.library.validation.incremental import SkillChecks


@dataclass(frozen=True, eq=False)
class Library:
    folder: Path
    """Where resources are read from: `skills/`, or a release's copy of it."""
    layout: FolderLayout
    documents: Mapping[str, ParsedFile]
    config: Config
    entries: tuple[Skill, ...]
    """Every skill by name, the invalid ones too."""
    fragments: Mapping[str, Fragment]
    read_problems: tuple[Diagnostic, ...] = ()
    """From reading the folder, studio.toml and the fragments."""
    links_out: Mapping[str, bool] = field(default_factory=dict)
    """The files that links take out of the workspace, and whether studio.toml allows each."""
    release: str | None = None
    stale: tuple[str, ...] = ()
    """Files that are broken now, and stand here as they last worked."""
    checks: SkillChecks = field(default_factory=SkillChecks)

    @cached_property
    def version(self) -> str:
        """The release's name, or a digest of the draft's text."""
        return self.release or digest(
            *(f"{path}\0{document.text}" for path, document in sorted(self.documents.items()))
        )

    @cached_property
    def config_errors(self) -> list[Diagnostic]:
        """What keeps studio.toml from being read. Defaults never stand in for the operator's settings."""
        return [problem for problem in self.read_problems if problem.path == CONFIG]

    @cached_property
    def everything(self) -> tuple[Skill, ...]:
        """The skills, valid or not, and then the fragments."""
        return (*self.entries, *self.fragments.values())

    @cached_property
    def named(self) -> dict[str, Skill]:
        """Everything that `include` or a placeholder can name, valid or not."""
        return {**{skill.name: skill for skill in self.entries}, **self.fragments}

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        return sorted({*self.read_problems, *validate(self)})

    @cached_property
    def errors(self) -> dict[str, list[Diagnostic]]:
        """The errors of each file that has any."""
        by_path = defaultdict(list)
        for problem in self.diagnostics:
            if problem.severity == "error":
                by_path[problem.path].append(problem)
        return dict(by_path)

    def first_error(self, skill: Skill) -> Diagnostic | None:
        return next(
            (self.errors[document.path][0] for document in skill.documents if document.path in self.errors),
            None,
        )

    @cached_property
    def skills(self) -> dict[str, Skill]:
        """The valid skills."""
        return {skill.name: skill for skill in self.entries if not self.first_error(skill)}

    @cached_property
    def followers(self) -> dict[str, list[Skill]]:
        """For each skill, the skills whose `after` names it, valid or not."""
        followers = defaultdict(list)
        for skill in self.entries:
            for source in dict.fromkeys(skill.spec.after):
                followers[source].append(skill)
        return dict(followers)

    def needed_by(self, skill: Skill) -> list[Skill]:
        """The skill, then every fragment and skill whose text it needs, however indirectly."""
        found, seen = [skill], {skill}
        for item in found:
            for name in item.references:
                if (other := self.named.get(name)) and other not in seen:
                    seen.add(other)
                    found.append(other)
        return found

    def file(self, path: str) -> Path:
        """Where a path that starts with `skills/` is, in this version's folder."""
        return self.folder / path.removeprefix("skills/")

    def require_config(self) -> None:
        if self.config_errors:
            raise InputError("\n".join(map(str, self.config_errors)))
