"""Files, plus unsaved text, into a Library. Work is repeated only for what changed."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from studio.library.config import Config
from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG, FRAGMENTS, FolderLayout, SkillsFolder
from studio.library.library import Library
from studio.library.links import forbidden_links, link_errors
from studio.library.parsed_file import ParsedFile
from studio.library.skill import Skill, read_fragment, read_skill
from studio.library.skill_md import read_skill_md
from studio.library.validation.incremental import SkillChecks

Parsed = TypeVar("Parsed")


class _Disk(NamedTuple):
    layout: FolderLayout
    texts: dict[str, str]
    problems: list[Diagnostic]
    outside: dict[str, Path]
    unsaved: set[str]
    """The files that were not read, since the editor had their text."""


class Loader:
    """Loads one skills folder, from any thread. It returns the same Library until something changes."""

    def __init__(self, path: Path, release: str | None = None) -> None:
        self.folder = SkillsFolder(path)
        self.release = release
        self.unsaved: dict[str, str] = {}
        """The editor's text by path. It stands in for the file, which need not exist."""
        self._lock = threading.RLock()
        self._parsed: dict[Hashable, Any] = {}
        self._used: dict[Hashable, Any] = {}
        self._checks = SkillChecks()
        self._disk: _Disk | None = None
        self._latest: tuple[object, Library] | None = None
        self._runnable: tuple[Library, Library] | None = None
        self._stand_in: tuple[object, Library] | None = None
        self._good: dict[str, str] = {}

    def text(self, path: str) -> str | Diagnostic:
        """Any file's text as the author sees it, or why it cannot be read."""
        unsaved = self.unsaved.get(path)
        return self.folder.read(path) if unsaved is None else unsaved

    def load(self, *, rescan: bool = True) -> Library:
        """The library as it is written now, errors and all. Without `rescan`, only unsaved text is new."""
        with self._lock:
            unsaved = dict(self.unsaved)
            if rescan or self._disk is None or self._disk.unsaved != unsaved.keys():
                self._disk = self._read_disk(set(unsaved))
            disk = self._disk
            texts = {path: unsaved.get(path, text) for path, text in disk.texts.items()}
            state = (disk.layout, texts, disk.problems, disk.outside)
            if self._latest is None or self._latest[0] != state:
                self._parsed, self._used = self._used, {}
                self._latest = state, self._build(*state)
            return self._latest[1]

    def _read_disk(self, unsaved: set[str]) -> _Disk:
        scan = self.folder.scan()
        layout, texts = FolderLayout.of({*scan.paths, *unsaved}), {}
        for path in layout.sources:
            if isinstance(text := "" if path in unsaved else self.folder.read(path), Diagnostic):
                scan.problems.append(text)
            texts[path] = text if isinstance(text, str) else ""
        return _Disk(layout, texts, scan.problems, scan.outside, unsaved)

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
        texts = {path: document.text for path, document in current.documents.items()}
        if not current.config_errors:
            self._good |= {path: text for path, text in texts.items() if path not in current.errors}
        older = {
            path: good
            for path in current.errors
            if texts.get(path) != (good := self._good.get(path)) and good
        }
        older = {path: text for path, text in older.items() if path in texts}
        if not older:
            return current
        unread = [
            p for p in current.read_problems if p.code in ("encoding", "unreadable") and p.path not in older
        ]
        state = (current.layout, texts | older, unread, self._disk.outside if self._disk else {})
        # While the author types in a broken file this stays one Library, and what is cached for it holds.
        if self._stand_in is None or self._stand_in[0] != (state, older):
            self._stand_in = (state, older), replace(self._build(*state), stale=tuple(older))
        return self._stand_in[1]

    def _once(self, parse: Callable[..., Parsed], *arguments: Hashable) -> Parsed:
        key = (parse, *arguments)
        if key not in self._used:
            self._used[key] = self._parsed[key] if key in self._parsed else parse(*arguments)
        return self._used[key]  # type: ignore[no-any-return]

    def _build(
        self,
        layout: FolderLayout,
        texts: Mapping[str, str],
        problems: list[Diagnostic],
        outside: Mapping[str, Path],
    ) -> Library:
        documents = {path: self._once(ParsedFile, path, text) for path, text in texts.items()}
        config, config_problems = self._once(_read_config, documents.get(CONFIG))
        forbidden = forbidden_links(outside, config, self.folder.path.parent)
        documents |= {path: self._once(ParsedFile, path, "") for path in forbidden if path in documents}
        skills: list[Skill] = [self._once(read_skill, documents[path]) for path in layout.skills]
        for path, resources in layout.agent_skills.items():
            sidecar = documents.get(layout.sidecars.get(path, ""))
            skills.append(self._once(read_skill_md, documents[path], sidecar, tuple(resources)))
        fragments = [
            self._once(read_fragment, documents[path], path[len(FRAGMENTS) : -len(".md")])
            for path in layout.fragments
        ]
        return Library(
            folder=self.folder.path,
            layout=layout,
            documents=documents,
            config=config,
            entries=tuple(sorted(skills, key=lambda skill: (skill.name, skill.path))),
            fragments={fragment.name: fragment for fragment in fragments},
            read_problems=(*problems, *config_problems, *link_errors(forbidden, layout)),
            links_out={path: path not in forbidden for path in outside},
            release=self.release,
            checks=self._checks,
        )


def _read_config(document: ParsedFile | None) -> tuple[Config, list[Diagnostic]]:
    config, problems = document.parse(Config) if document else (None, [])
    return config or Config(), problems
