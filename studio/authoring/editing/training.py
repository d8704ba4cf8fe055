"""Teaching the router by labelling messages in `skills/training/`."""

from collections.abc import Iterable
from functools import partial
from itertools import count
from operator import attrgetter

from studio.authoring.editing.changes import Change
from studio.errors import InputError
from studio.library.cases import Case, case_line, with_cases
from studio.library.folder import MAX_FILE_BYTES, TRAINING, FolderLayout
from studio.library.library import Library
from studio.library.toml.edit import Edit
from studio.text import require_known, well_formed


def teach(library: Library, labels: Iterable[tuple[str, Iterable[str]]], agent: str | None = None) -> Change:
    """The change that labels each message with these skills; none means "no skill".

    A message that is labelled already is relabelled where it stands. `Buffers.apply` saves the change.
    """
    cases = [
        Case(well_formed(text.strip()), tuple(dict.fromkeys(names)), agent=agent) for text, names in labels
    ]
    require_teachable(library, cases)
    latest = {case.training_key: case for case in cases}
    paths = {line.path for line in library.training_lines if line.training_key in latest}
    known = [case for key, case in latest.items() if key in library.last_labels]
    added = _placed(library, [case for key, case in latest.items() if key not in library.last_labels])
    edits: dict[str, Edit] = {
        path: partial(_labelled, known, added.get(path, [])) for path in sorted({*paths, *added})
    }
    return Change(edits)


def _labelled(known: list[Case], new: list[Case], text: str) -> str:
    key = attrgetter("training_key")
    return with_cases(with_cases(text, known, key, append=False), new, key)


def require_teachable(library: Library, cases: list[Case]) -> None:
    """Raise InputError unless each case could be a training message."""
    if not FolderLayout.of([*library.layout.agent_skills, f"{TRAINING}messages.jsonl"]).training:
        raise InputError(
            f"{TRAINING} is a skill's folder, so it cannot hold training messages; rename the skill"
        )
    skills = library.entries_by_name
    for case in cases:
        if not case.message:
            raise InputError("an empty message teaches nothing")
        for name in case.expect:
            require_known("skill", name, skills)
            if skills[name].spec.routing in ("never", "manual"):
                raise InputError(f"no message selects {name}; change its `route` first")


def _placed(library: Library, cases: list[Case]) -> dict[str, list[Case]]:
    """New messages by file: messages.jsonl, then messages-2.jsonl and so on, each filled to half the limit."""
    paths = (f"{TRAINING}messages{f'-{number}' * (number > 1)}.jsonl" for number in count(1))
    placed: dict[str, list[Case]] = {}
    path, room = "", 0
    for case in cases:
        while room <= 0:
            path = next(paths)
            room = MAX_FILE_BYTES // 2 - len(well_formed(library.text(path)).encode())
        placed.setdefault(path, []).append(case)
        room -= len(case_line(case).encode()) + 1
    return placed
