"""The labels that a workspace has already: its examples, its training messages and its routing cases."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from studio.checks.routing.cases import workspace_cases
from studio.inbox.message_groups import Entry, duplicate_key
from studio.library.cases import Case
from studio.library.library import Library
from studio.workspace import Workspace


class Label(NamedTuple):
    """The skills that a message should reach, and where that is written."""

    skills: tuple[str, ...]
    kind: Literal["example", "training", "case"]
    text: str
    """The message as it stands there."""
    path: str
    agent: str | None = None


class KnownLabels:
    """Finds an entry's label by the keys of its messages."""

    def __init__(self, library: Library, cases: Iterable[Case]) -> None:
        self.cases = list(cases)
        """The routing cases under skills/checks/."""
        usable = (
            case
            for case in self.cases
            if not (case.about or case.history) and all(name in library.named for name in case.expect)
        )
        labels = [
            *(Label(case.expect, "case", case.message, case.path, case.agent) for case in usable),
            *(
                Label((name,), "example", text, skill.settings_path)
                for name, skill in library.skills.items()
                for text in skill.spec.examples
            ),
            *(
                Label(case.expect, "training", case.message, case.path, case.agent)
                for case in library.training
            ),
        ]
        self.by_key = {duplicate_key(label.text): label for label in labels}

    @classmethod
    def of_draft(cls, workspace: Workspace, library: Library) -> Self:
        return cls(library, workspace_cases(library, dict(workspace.draft.unsaved)).cases)

    def of(self, entry: Entry) -> Label | None:
        return next((self.by_key[key] for key in entry.keys if key in self.by_key), None)

    def held_out(self) -> list[Case]:
        """The cases that are no near-duplicate of anything that the router learns from."""
        labels = ((case, self.by_key.get(duplicate_key(case.message))) for case in self.cases)
        return [case for case, label in labels if label is None or label.kind == "case"]
