"""The checks of each skill's names and authority, repeated only where an edit can have changed their outcome."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG
from studio.library.skill import Fragment, Skill
from studio.library.validation.authority import check_authority
from studio.library.validation.references import check_names

if TYPE_CHECKING:
    from studio.library.library import Library


class SkillChecks:
    """Shared by the versions of one folder. An outcome depends on studio.toml, the names and what is included."""

    def __init__(self) -> None:
        self._last: tuple[object, set[Skill], list[Diagnostic]] = (None, set(), [])

    def run(self, library: "Library") -> list[Diagnostic]:
        everything = library.everything
        names = [(skill.name, skill.path, skill.keys.path) for skill in everything]
        setting = (library.documents.get(CONFIG), library.config_errors, names)
        last_setting, checked, found = self._last
        due: Sequence[Skill]
        if setting == last_setting:
            due = _affected(everything, checked)
            paths = {document.path for skill in due for document in skill.documents}
            found = [problem for problem in found if problem.path not in paths]
        else:
            due, found = everything, []
        found += check_names(library, due)
        if not library.config_errors:  # Otherwise one slip in studio.toml would be reported in every skill.
            found += check_authority(library, [skill for skill in due if not isinstance(skill, Fragment)])
        self._last = setting, set(everything), found
        return found


def _affected(everything: Sequence[Skill], checked: set[Skill]) -> list[Skill]:
    """What changed, and whatever includes it, however indirectly."""
    names = fresh = {skill.name for skill in everything if skill not in checked}
    while fresh := {skill.name for skill in everything if not fresh.isdisjoint(skill.references)} - names:
        names = names | fresh
    return [skill for skill in everything if skill.name in names]
