"""Runs every check on a version of the skills folder."""

from collections.abc import Sequence

from studio.library.contents import Contents
from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG
from studio.library.skill import Fragment, Skill
from studio.library.validation.authority import check_authority
from studio.library.validation.graphs import check_cycles, check_depth, check_includes
from studio.library.validation.outputs import check_output_fields
from studio.library.validation.references import NameChecker, check_config, check_file_names
from studio.library.validation.state import check_state
from studio.library.validation.training import check_training


class Validator:
    """Shared by the versions of one folder, so that a skill is checked again only if an edit can affect it."""

    def __init__(self) -> None:
        self._last: tuple[object, set[Skill], list[Diagnostic]] = (None, set(), [])

    def validate(self, library: Contents, *, released: bool = False) -> list[Diagnostic]:
        found = [*library.read_problems, *check_file_names(library), *self._check_skills(library)]
        found += (problem for skill in library.entries for problem in skill.own_problems)
        found += [
            *check_cycles(library),
            *check_training(library),
            *check_output_fields(library, released=released),
        ]
        if not library.config_errors:
            found += [*check_config(library), *check_depth(library), *check_state(library)]
        return library.not_ignored([*found, *check_includes(library, found)])

    def _check_skills(self, library: Contents) -> list[Diagnostic]:
        """A skill's outcome depends on studio.toml, the names that exist, and the text that it includes."""
        skills = library.skills_and_fragments
        names = [(skill.name, skill.path, skill.settings_file.path) for skill in skills]
        shared = (library.parsed_files.get(CONFIG), library.config_errors, names)
        _, checked, found = self._last if self._last[0] == shared else (None, set(), [])
        due = _affected(skills, checked) if checked else skills
        paths = {file.path for skill in due for file in skill.parsed_files} if found else ()
        checker = NameChecker(library)
        found = [problem for problem in found if problem.path not in paths]
        found += (problem for skill in due for problem in checker.in_skill(skill))
        if not library.config_errors:  # Otherwise one slip in studio.toml would be reported in every skill.
            found += check_authority(library, [skill for skill in due if not isinstance(skill, Fragment)])
        self._last = shared, set(skills), found
        return found


def _affected(skills: Sequence[Skill], checked: set[Skill]) -> list[Skill]:
    """What changed, and whatever includes it, however indirectly."""
    names = fresh = {skill.name for skill in skills if skill not in checked}
    while fresh := {skill.name for skill in skills if not fresh.isdisjoint(skill.references)} - names:
        names = names | fresh
    return [skill for skill in skills if skill.name in names]
