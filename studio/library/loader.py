"""Builds a Library from the files and the editor's unsaved text. Work is repeated only for what changed."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar

from studio.library.cases import CaseSet, parse_cases
from studio.library.config import Config
from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG, FRAGMENTS, FolderLayout, SkillsFolder
from studio.library.foreign_toml import is_foreign_toml
from studio.library.library import Library
from studio.library.parsed_file import ParsedFile
from studio.library.skill import Skill, included_owners, read_fragment, read_skill
from studio.library.skill_md import exported_from, read_skill_md
from studio.library.skill_names import skill_names
from studio.library.symlinks import forbidden_links, link_errors
from studio.library.validation.validator import Validator
from studio.system import file_transaction

Parsed = TypeVar("Parsed")


class _Sources(NamedTuple):
    """All that a Library is built from. Equal sources give the same Library."""

    layout: FolderLayout
    texts: dict[str, str]
    problems: list[Diagnostic]
    outside: dict[str, Path]


class Loader:
    """Loads one skills folder, from any thread. It returns the same Library until something changes."""

    def __init__(self, path: Path, release: str | None = None) -> None:
        if release is None:
            for folder in (path, path.parent):
                file_transaction.recover(folder)
        self.folder = SkillsFolder(path, is_release=release is not None)
        self.release = release
        self.unsaved: dict[str, str] = {}
        """The editor's text by path. It stands in for the file, which need not exist."""
        self._lock = threading.RLock()
        self._parsed: dict[Hashable, Any] = {}
        self._used: dict[Hashable, Any] = {}
        self._validator = Validator()
        self._disk: tuple[set[str], _Sources] | None = None
        self._latest: tuple[_Sources, Library] | None = None
        self._runnable: tuple[Library, Library] | None = None
        self._repaired: tuple[object, Library] | None = None
        self._last_good: dict[str, str] = {}

    def text(self, path: str) -> str | Diagnostic:
        """Any file's text as the author sees it, or why it cannot be read."""
        unsaved = self.unsaved.get(path)
        return self.folder.read(path) if unsaved is None else unsaved

    def load(self, *, rescan: bool = True) -> Library:
        """The library as it is written now, errors and all. Without `rescan`, only unsaved text is new."""
        with self._lock:
            unsaved = dict(self.unsaved)
            if rescan or self._disk is None or self._disk[0] != unsaved.keys():
                self._disk = set(unsaved), self._read_disk(set(unsaved))
            disk = self._disk[1]
            sources = disk._replace(
                texts={path: unsaved.get(path, text) for path, text in disk.texts.items()}
            )
            if self._latest is None or self._latest[0] != sources:
                self._parsed, self._used = self._used, {}
                self._latest = sources, self._build(sources)
            return self._latest[1]

    def _read_disk(self, unsaved: set[str]) -> _Sources:
        scan = self.folder.scan()
        layout, texts = FolderLayout.of({*scan.paths, *unsaved}), {}
        if layout.data and CONFIG in layout.operator and isinstance(settings := self.text(CONFIG), str):
            config, _ = self._once(_read_config, self._once(ParsedFile, CONFIG, settings))
            layout.set_aside_documents(
                tuple(filter(None, (key.documents_folder for key in config.context.values())))
            )
        for path in layout.sources:
            if isinstance(text := "" if path in unsaved else self.folder.read(path), Diagnostic):
                scan.problems.append(text)
            texts[path] = text if isinstance(text, str) else ""
        for path in [path for path in layout.skills if is_foreign_toml(path, texts[path])]:
            layout.skills.remove(path)
            layout.data.append(path)
            del texts[path]
        for path in _own_exports(layout, texts):
            del layout.agent_skills[path], texts[path]
        return _Sources(layout, texts, scan.problems, scan.outside)

    def load_runnable(self) -> Library:
        """As `load`, but a file with errors stands as it was when a call to this last found it valid."""
        return self.load_both()[1]

    def load_both(self, *, rescan: bool = True) -> tuple[Library, Library]:
        """What `load` and `load_runnable` give, from one reading."""
        with self._lock:
            current = self.load(rescan=rescan)
            if self._runnable is None or self._runnable[0] is not current:
                self._runnable = current, self._with_last_good_files(current)
            return self._runnable

    def _with_last_good_files(self, current: Library) -> Library:
        assert self._latest is not None
        sources, good = self._latest[0], self._last_good
        if not current.config_errors:
            good |= {path: text for path, text in sources.texts.items() if path not in current.errors}
        broken = (path for path in current.errors if path in sources.texts and good.get(path))
        if not (older := {path: good[path] for path in broken if good[path] != sources.texts[path]}):
            return current
        problems = [problem for problem in sources.problems if problem.path not in older]
        sources = sources._replace(texts=sources.texts | older, problems=problems)
        # While the author types in a broken file this stays one Library, and what is cached for it holds.
        if self._repaired is None or self._repaired[0] != (sources, older):
            self._repaired = (sources, older), replace(self._build(sources), stale=tuple(older))
        return self._repaired[1]

    def _once(self, parse: Callable[..., Parsed], *arguments: Hashable) -> Parsed:
        key = (parse, *arguments)
        if key not in self._used:
            self._used[key] = self._parsed[key] if key in self._parsed else parse(*arguments)
        return self._used[key]  # type: ignore[no-any-return]

    def _build(self, sources: _Sources) -> Library:
        layout, texts, problems, outside = sources
        parsed_files = {path: self._once(ParsedFile, path, text) for path, text in texts.items()}
        config, config_problems = self._once(_read_config, parsed_files.get(CONFIG))
        forbidden = forbidden_links(outside, config, self.folder.path.parent)
        parsed_files |= {path: self._once(ParsedFile, path, "") for path in forbidden if path in parsed_files}
        skills: list[Skill] = [self._once(read_skill, parsed_files[path]) for path in layout.skills]
        names = {path[len(FRAGMENTS) : -len(".md")]: parsed_files[path] for path in layout.fragments}
        taken = frozenset([*names, *(skill.name for skill in skills)])
        found = self._once(skill_names, tuple(layout.agent_skills), self.folder.root.name, taken)
        for path, (folder, name) in found.items():
            sidecar = parsed_files.get(layout.sidecars.get(path, ""))
            resources = tuple(layout.agent_skills[path])
            skills.append(self._once(read_skill_md, parsed_files[path], sidecar, resources, folder, name))
        fragments = {name: self._once(read_fragment, file, name) for name, file in names.items()}
        if any(fragment.spec.owns for fragment in fragments.values()):
            named = {skill.name: skill for skill in skills} | fragments
            skills = [self._once(_with_owners, skill, included_owners(skill, named)) for skill in skills]
        training = CaseSet()
        for path in layout.training:
            training.extend(self._once(parse_cases, parsed_files[path].text, path))
        return Library(
            folder=self.folder.path,
            root=self.folder.root,
            layout=layout,
            parsed_files=parsed_files,
            config=config,
            entries=tuple(sorted(skills, key=lambda skill: (skill.name, skill.path))),
            fragments=fragments,
            training_lines=tuple(training.cases),
            read_problems=(*problems, *config_problems, *training.problems, *link_errors(forbidden, layout)),
            links_out={path: path not in forbidden for path in outside},
            release=self.release,
            validator=self._validator,
        )


def _with_owners(skill: Skill, owners: tuple[tuple[str, str], ...]) -> Skill:
    return replace(skill, fragment_owners=owners) if owners else skill


def _own_exports(layout: FolderLayout, texts: dict[str, str]) -> list[str]:
    """The gathered SKILL.md files that `export` made from skills which are here too."""
    origins = {
        path: exported_from(texts[path]) for path in layout.agent_skills if not path.startswith("skills/")
    }
    if not any(origins.values()):
        return []
    names = {PurePosixPath(path).stem for path in layout.skills}
    names |= {PurePosixPath(path).parent.name for path in layout.agent_skills if not origins.get(path)}
    return [path for path, name in origins.items() if name in names]


def _read_config(document: ParsedFile | None) -> tuple[Config, list[Diagnostic]]:
    config, problems = document.parse(Config) if document else (None, [])
    return config or Config(), problems
