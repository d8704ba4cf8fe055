"""Published versions, under skills/.releases/: a frozen folder for each, and one history that names the current."""

import json
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from studio.errors import InputError, StudioError
from studio.library.diagnostics import Diagnostic
from studio.library.folder import locate
from studio.library.library import Library
from studio.library.loader import Loader
from studio.library.releases.snapshots import MAX_RELEASE_BYTES, MAX_RESOURCE_BYTES, Snapshot, content_hash
from studio.library.secrets import Secrets
from studio.library.skill import Skill
from studio.system.folder_walk import RELEASED_TREE
from studio.system.private_files import IgnoredFiles
from studio.system.storage import write_atomically, writing
from studio.text import count, json_object, unknown

FORMAT = 1
_MANIFEST = ".release.json"
_NAME = re.compile(r"[0-9a-f]{12}")
_FOR_GIT = {".gitattributes": "* -text\n", ".gitignore": "/.lock\n/.*.tmp\n"}


class PublishRefusedError(StudioError):
    """The draft may not be published as it is."""


@dataclass(frozen=True)
class HistoryEntry:
    """One line of the history: from `time` on, `release` was the published one."""

    release: str
    action: Literal["publish", "rollback"]
    time: str
    note: str = ""

    @property
    def when(self) -> str:
        return f"{self.time[:16].replace('T', ' ')} UTC"


class Releases:
    """Publishes, lists, loads and rolls back the releases of one workspace."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = root / "skills" / ".releases"
        self._log = self.path / "history.jsonl"

    def current(self) -> str | None:
        """The name of the published release, if there is one."""
        lines = self._lines()
        return self._entry(*lines[-1]).release if lines else None

    def history(self) -> list[HistoryEntry]:
        """Oldest first."""
        return [self._entry(number, line) for number, line in self._lines()]

    def previous(self) -> str | None:
        """Where a rollback goes. Each one goes further back, and none returns to a release that was undone."""
        standing: list[str] = []
        for entry in self.history():
            while entry.action == "rollback" and entry.release in standing:
                standing.pop()
            standing.append(entry.release)
        return standing[-2] if len(standing) > 1 else None

    def find(self, start: str) -> str:
        """The release whose name starts so."""
        names = dict.fromkeys(entry.release for entry in self.history())
        found = [name for name in names if name.startswith(start)]
        if len(found) > 1:
            raise InputError(f"'{start}' could be {' or '.join(found[:5])}; give more of the name")
        if not found:
            raise InputError(unknown("release", start, names, "`studio history` lists them"))
        return found[0]

    def folder(self, name: str) -> Path:
        """A release's frozen copy of the skills folder."""
        if not _NAME.fullmatch(name) or not (self.path / name).is_dir():
            raise InputError(f"there is no release '{name}' in {self.path}; `studio history` lists them")
        return self.path / name

    def load(self, name: str) -> Library:
        """A release, checked against its name."""
        recorded = self._manifest(name)["files"]
        library = Loader(self.folder(name), name).load()
        # A file that a handler has since written beside itself is no part of the release.
        data = [path for path in library.layout.data if path in recorded]
        found = Snapshot(replace(library, layout=replace(library.layout, data=data)))
        if found.name != name:
            differing = (path for path, _ in sorted(recorded.items() ^ found.hashes.items()))
            raise InputError(
                f"release {name} was altered after it was published ({next(differing, _MANIFEST)}); "
                f"restore {self.path / name} from git, or publish again"
            )
        return found.library

    def fingerprints(self, name: str) -> dict[str, str]:
        """Each skill's and fragment's `Snapshot.fingerprint` in a release, without loading it."""
        return dict(self._manifest(name)["fingerprints"])

    def statuses(self, draft: Library) -> dict[str, str]:
        """For each skill's path: draft (not in the release), changed (it, or text or a file it needs) or published."""
        name = self.current()
        released, snapshot = self.fingerprints(name) if name else {}, Snapshot(draft)

        def status(skill: Skill) -> str:
            if skill.name not in released:
                return "draft"
            return "published" if released[skill.name] == snapshot.fingerprint(skill) else "changed"

        return {skill.path: status(skill) for skill in draft.entries}

    def publish(self, draft: Library, note: str = "") -> str:
        """Freeze a valid draft and make it the published release. Returns its name."""
        snapshot, secrets = Snapshot(draft), Secrets(self.root, draft.config)
        if obstacles := self.obstacles(snapshot):
            heading = f"not published: {count(len(obstacles), 'error')}"
            raise PublishRefusedError("\n".join([heading, *map(str, obstacles[:20])]))
        with self._locked():
            try:
                self.load(snapshot.name)
            except InputError:  # It is new, or damaged.
                with writing(self.path):
                    self._freeze(snapshot)
            if self.current() != snapshot.name:
                self._record(snapshot.name, "publish", secrets.redact(note))
        return snapshot.name

    def rollback(self, name: str | None = None) -> str:
        """Publish the previous release again, or a named one. The draft is left alone."""
        if self.current() is None:
            raise InputError(
                "nothing is published yet, so there is nothing to roll back; run `studio publish`"
            )
        with self._locked():
            if (target := self.find(name) if name else self.previous()) is None:
                raise InputError("there is no earlier release; `studio history` lists those to name")
            self.load(target)
            if target != self.current():
                self._record(target, "rollback")
        return target

    def obstacles(self, draft: Snapshot) -> list[Diagnostic]:
        """What nothing can override: errors, unconverted documents, oversized or private files, and secrets."""
        found, secrets = list(_size_errors(draft)), Secrets(self.root, draft.library.config)
        is_too_large = bool(found)
        found += () if is_too_large else self._private_files(draft)
        for path in () if is_too_large else draft.hashes:
            if leak := secrets.find(draft.content(path)):
                message = f"this line holds the value of {leak[1]}; keep it in .env and name the variable"
                found.append(Diagnostic(path, leak[0], 1, "error", "holds-key", message))
        # A document that only this machine failed to convert would be missing wherever the release is served.
        found[:0] = [
            replace(problem, severity="error")
            for problem in draft.library.diagnostics
            if problem.severity == "error" or problem.code == "unconverted-document"
        ]
        return [
            replace(item, message=secrets.redact(item.message), subject=secrets.redact(item.subject))
            for item in found
        ]

    def _private_files(self, draft: Snapshot) -> Iterator[Diagnostic]:
        """Releases are committed, so a copy must not bring into git a file that is kept out of it."""
        ignored, release = IgnoredFiles(self.root), self.path / draft.name
        for path in draft.hashes:
            copy = locate(release, release / RELEASED_TREE / self.root.name, path)
            if ignored.has(self.root / path) and not ignored.has(copy):
                message = (
                    "git ignores this file, but would take its copy in the release; "
                    "move it out of skills/, or ignore skills/.releases/ too"
                )
                yield Diagnostic(path, 1, 1, "error", "private-file", message)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        for name, text in _FOR_GIT.items():
            if not (self.path / name).exists():
                write_atomically(self.path / name, text)
        try:
            with FileLock(self.path / ".lock", timeout=60):
                yield
        except Timeout:
            raise StudioError("another publish or rollback is still running; try again later") from None

    def _freeze(self, snapshot: Snapshot) -> None:
        """The folder gets its name only when it is whole."""
        scratch, final = self.path / ".new.tmp", self.path / snapshot.name
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            for path, hashed in snapshot.hashes.items():
                if content_hash(content := snapshot.content(path)) != hashed:
                    raise PublishRefusedError(f"{path} changed while it was being published; publish again")
                file = locate(scratch, scratch / RELEASED_TREE / self.root.name, path)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
                if path in snapshot.copied and snapshot.copied[path].stat().st_mode & 0o100:
                    file.chmod(file.stat().st_mode | 0o111)
            prints = {name: snapshot.fingerprint(skill) for name, skill in snapshot.library.named.items()}
            manifest = {"format": FORMAT, "files": snapshot.hashes, "fingerprints": prints}
            write_atomically(scratch / _MANIFEST, json.dumps(manifest, indent=1) + "\n")
            shutil.rmtree(final, ignore_errors=True)
            scratch.rename(final)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _record(self, name: str, action: Literal["publish", "rollback"], note: str = "") -> None:
        entry = HistoryEntry(name, action, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), note)
        lines = [*(line for _, line in self._lines()), json.dumps({"format": FORMAT, **asdict(entry)})]
        write_atomically(self._log, "\n".join(lines) + "\n")

    def _lines(self) -> list[tuple[int, str]]:
        text = self._log.read_text(encoding="utf-8-sig", errors="replace") if self._log.is_file() else ""
        return [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]

    def _entry(self, number: int, line: str) -> HistoryEntry:
        fields = _read(line, f"{self._log}:{number}", release=str, action=str, time=str)
        return HistoryEntry(fields["release"], fields["action"], fields["time"], str(fields.get("note", "")))

    def _manifest(self, name: str) -> dict[str, Any]:
        file = self.folder(name) / _MANIFEST
        text = file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
        return _read(text, f"{file}:1", files=dict, fingerprints=dict)


def _size_errors(draft: Snapshot) -> Iterator[Diagnostic]:
    sizes = {path: file.stat().st_size for path, file in draft.copied.items()}
    for path, size in sizes.items():
        if size > MAX_RESOURCE_BYTES:
            message = f"a release holds no file over {MAX_RESOURCE_BYTES // 10**6} MB; move it out of skills/"
            yield Diagnostic(path, 1, 1, "error", "too-large", message)
    if sum(sizes.values()) > MAX_RELEASE_BYTES:
        message = f"a release holds at most {MAX_RELEASE_BYTES // 10**9} GB; move large files out of skills/"
        yield Diagnostic("skills", 1, 1, "error", "too-large", message)


def _read(text: str, place: str, **shape: type) -> dict[str, Any]:
    fields = json_object(text)
    if fields and fields.get("format", FORMAT) != FORMAT:
        raise InputError(f"{place}: this has format {fields['format']}, not {FORMAT}; upgrade Skill Studio")
    if fields is None or not all(isinstance(fields.get(key), kind) for key, kind in shape.items()):
        raise InputError(f"{place}: this is damaged, perhaps by a merge; mend it or restore it from git")
    return fields
