"""The checks of each skill's names and authority, repeated only where an edit can have changed their outcome."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG
from studio.library.skill import Fragment, Skill
from studio.library.validation.authority import check_authority
from studio.library.validation.names import check_names

if TYPE_CHECKING:
    from studio.library.library import Library


class SkillChecks:
    """Shared by the versions of one folder. An outcome depends on studio.toml, the names and what is included."""

    def __init__(self) -> None:
        self._last: tuple[object, set[Skill], list[Diagnostic]] = (None, set(), [])

    def run(self, library: "Library") -> list[Diagnostic]:
        everything = library.everything
        names = [(one.name, one.path, one.keys.path) for one in everything]
        setting = (library.documents.get(CONFIG), library.config_errors, names)
        last_setting, checked, found = self._last
        due: Sequence[Skill]
        if setting == last_setting:
            due = _affected(everything, checked)
            paths = {document.path for one in due for document in one.documents}
            found = [problem for problem in found if problem.path not in paths]
        else:
            due, found = everything, []
        found += check_names(library, due)
        if not library.config_errors:  # Otherwise one slip in studio.toml would be reported in every skill.
            found += check_authority(library, [one for one in due if not isinstance(one, Fragment)])
        self._last = setting, set(everything), found
        return found


def _affected(everything: Sequence[Skill], checked: set[Skill]) -> list[Skill]:
    """What changed, and whatever includes it, however indirectly."""
    names = fresh = {one.name for one in everything if one not in checked}
    while fresh := {one.name for one in everything if not fresh.isdisjoint(one.references)} - names:
        names = names | fresh
    return [one for one in everything if one.name in names]
