"""The steps that may follow a route, known before any of them runs."""

from graphlib import TopologicalSorter

from studio.events import ChainNode
from studio.library.library import Library
from studio.library.skill import Skill
from studio.runtime.conditions import format_condition

NO_SKILL_STEP = "(chat)"


class ChainGraph:
    """Step one, and every skill that follows it through `after`."""

    def __init__(
        self, library: Library, routed: tuple[str, ...], waiting: tuple[str, ...] = (), first: str = ""
    ) -> None:
        """The `waiting` skills get one step, after those that could set what they require."""
        self.first = first or (routed[0] if routed else NO_SKILL_STEP)
        self.step_of = dict.fromkeys(routed, self.first)
        """The step in which each skill runs. A skill has only one."""
        self.later: dict[str, Skill] = {}
        self._add_followers(library, routed)
        self.sources: dict[str, dict[str, str]] = {self.first: {}}
        """The steps that each one waits for, with the names that its `after` gives them."""
        self.waiting = tuple(name for name in waiting if name in library.skills and name not in self.step_of)
        self.resumed = self.waiting[0] if self.waiting else None
        early, before = set(self.step_of), []
        if self.resumed:
            needed = {key for name in self.waiting for key in library.skills[name].spec.requires}
            setters = {name for name, tool in library.config.tools.items() if needed & tool.sets.keys()}
            before = [name for name, skill in self.later.items() if setters & set(skill.spec.tools)]
            self.sources[self.resumed] = {name: name for name in (self.first, *before)}
            self.step_of |= dict.fromkeys(self.waiting, self.resumed)
            self._add_followers(library, self.waiting)
        for name, skill in sorted(self.later.items()):
            # Every cycle holds an invalid skill, so letting those wait for step one alone leaves none.
            after = routed[:1] if library.first_error(skill) else skill.spec.after
            if before and name in early:  # Or it could wait for the step that waits for it.
                after = tuple(source for source in after if source in early)
            self.sources[name] = {self.step_of[source]: source for source in after if source in self.step_of}
        replying = (name for name in self.step_of if name in library.named and library.named[name].spec.reply)
        self.repliers = {self.step_of[name] for name in replying}
        """The steps whose output is the reply in place of step one's."""

    def _add_followers(self, library: Library, skills: tuple[str, ...]) -> None:
        frontier = list(skills)
        for name in frontier:
            for skill in library.followers.get(name, ()):
                if skill.name not in self.step_of:
                    self.step_of[skill.name], self.later[skill.name] = skill.name, skill
                    frontier.append(skill.name)

    def nodes(self) -> tuple[ChainNode, ...]:
        return tuple(
            ChainNode(
                step=name,
                after=tuple(self.sources[name]),
                when=format_condition(self.later[name].spec.when) if name in self.later else "",
                reply=name in self.repliers or name == self.resumed,
                resumes=name == self.resumed,
            )
            for name in TopologicalSorter(self.sources).static_order()
        )

    def upstream(self, step: str) -> set[str]:
        """Every step that is settled by the time this one starts, whichever branch is faster."""
        found, frontier = set(), [step]
        for name in frontier:
            fresh = [source for source in self.sources[name] if source not in found]
            found.update(fresh)
            frontier += fresh
        return found
