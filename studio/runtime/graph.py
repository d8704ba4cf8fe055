"""The graph of the chain steps that may follow a route."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

from studio.events import ChainNode
from studio.library.library import Library
from studio.library.skill import Skill
from studio.runtime.conditions import format_condition

NO_SKILL_STEP = "(chat)"


class ChainGraph:
    """Step one, and every skill that follows it through `after`."""

    def __init__(
        self,
        library: Library,
        routed: tuple[str, ...],
        resumed: Iterable[tuple[str, ...]] = (),
        first: str = "",
    ) -> None:
        """Each group of `resumed` skills gets one step, after those that could set what it requires."""
        self.first = first or (routed[0] if routed else NO_SKILL_STEP)
        self.step_of = dict.fromkeys(routed, self.first)
        """The step in which each skill runs. A skill has only one."""
        self.later: dict[str, Skill] = {}
        self._add_followers(library, routed)
        self.sources: dict[str, dict[str, str]] = {self.first: {}}
        """The steps that each one waits for, with the names that its `after` gives them."""
        self.resumed: dict[str, tuple[str, ...]] = {}
        """The steps that are given a waiting message, in order, with their skills."""
        self._known: dict[str, frozenset[str]] = {}
        """For a step that a resumed one waits for, the skills that may come before it."""
        for skills in resumed:
            if set(skills) <= set(routed):
                self.resumed[self.first] = skills
            elif skills := tuple(
                name for name in skills if name in library.skills and name not in self.step_of
            ):
                self._add_resumed(library, skills)
        for name, skill in sorted(self.later.items()):
            # Every cycle holds an invalid skill, so letting those wait for step one alone leaves none.
            after = routed[:1] if library.first_error(skill) else skill.spec.after
            known = self._known.get(name, self.step_of)
            self.sources[name] = {self.step_of[source]: source for source in after if source in known}
        replying = (name for name in self.step_of if name in library.named and library.named[name].spec.reply)
        self.repliers = {self.step_of[name] for name in replying}
        """The steps whose output is the reply in place of step one's."""

    def _add_resumed(self, library: Library, skills: tuple[str, ...]) -> None:
        needed = {key for name in skills for key in library.skills[name].spec.requires}
        setters = {name for name, tool in library.config.tools.items() if needed & tool.sets.keys()}
        before = [name for name, skill in self.later.items() if setters & set(skill.spec.tools)]
        if before:  # Or one of them could wait for the step that waits for it.
            self._known = dict.fromkeys(self.later, frozenset(self.step_of)) | self._known
        self.sources[skills[0]] = {name: name for name in (self.first, *self.resumed, *before)}
        self.resumed[skills[0]] = skills
        self.step_of |= dict.fromkeys(skills, skills[0])
        self._add_followers(library, skills)

    def lead_of(self, step: str) -> str:
        """The last resumed step that is or leads to this one, or else step one."""
        leading = {step, *self.upstream(step)} if self.resumed else set()
        return next((name for name in reversed(self.resumed) if name in leading), self.first)

    def _add_followers(self, library: Library, skills: tuple[str, ...]) -> None:
        frontier = list(skills)
        for name in frontier:
            for skill in library.followers.get(name, ()):
                if skill.name not in self.step_of:
                    self.step_of[skill.name], self.later[skill.name] = skill.name, skill
                    frontier.append(skill.name)

    def nodes(self) -> tuple[ChainNode, ...]:
        order = TopologicalSorter(self.sources).static_order() if len(self.sources) > 1 else self.sources
        return tuple(
            ChainNode(
                step=name,
                after=tuple(self.sources[name]),
                when=format_condition(self.later[name].spec.when) if name in self.later else "",
                reply=name in self.repliers or name in self.resumed,
                resumes=name in self.resumed,
            )
            for name in order
        )

    def upstream(self, step: str) -> set[str]:
        """Every step that is settled by the time this one starts, whichever branch is faster."""
        found, frontier = set(), [step]
        for name in frontier:
            fresh = [source for source in self.sources[name] if source not in found]
            found.update(fresh)
            frontier += fresh
        return found
