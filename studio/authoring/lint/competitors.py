"""Which skills can meet in one turn, and whose triggers a text hits, without trying every pair."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from studio.library.library import Library
from studio.library.skill import Skill
from studio.library.triggers import MatchText, Trigger, TriggerMatch, best_match, compile_regex, regex_source
from studio.library.validation.authority import agents_for

COMPARED = 20
"""Where any number of skills may share something, each is compared with only this many."""

_REGEXES_PER_SET = 100
_TOKEN = re.compile(r"[a-z0-9]+|\w")  # Other scripts go letter by letter, since some have no spaces.

SkillTrigger = tuple[Skill, Trigger]
_ByTokens = dict[tuple[str, ...], list[SkillTrigger]]


def has_stricter_preconditions(one: Skill, other: Skill) -> bool:
    """Whether `one` has a precondition that `other` lacks, and so leaves it some messages."""
    senders, allowed = set(other.spec.sender), set(one.spec.sender)
    needs_more = not set(one.spec.requires) <= set(other.spec.requires)
    return needs_more or bool(allowed and not (senders and senders <= allowed))


class CompetitorIndex:
    """Finds the skills that compete with a skill for a message."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.agents = {skill: agents_for(library, skill) for skill in library.skills.values()}
        self.routed = [skill for skill in self.agents if skill.spec.routing not in ("never", "manual")]
        self.matching = [skill for skill in self.routed if skill.spec.routing != "always"]

    def with_route(self, kind: str) -> list[Skill]:
        """The skills whose `route` is this, highest priority first."""
        return sorted((s for s in self.routed if s.spec.routing == kind), key=lambda s: -s.spec.priority)

    def meet(self, one: Skill, other: Skill) -> list[str]:
        """The agents for which both can be candidates for one message."""
        mine, theirs = one.spec.sender, other.spec.sender
        if one is other or (mine and theirs and set(mine).isdisjoint(theirs)):
            return []
        return [name for name in self.agents[one] if name in self.agents[other]]

    def compose(self, one: Skill, other: Skill) -> bool:
        """Whether some agent's mode, and their `conflicts`, let both into one prompt."""
        if one.name in other.spec.conflicts or other.name in one.spec.conflicts:
            return False
        joins = "always" in (one.spec.routing, other.spec.routing)
        agents = [self.agents[one][name] for name in self.meet(one, other)]
        return any(joins or (agent.mode == "multi" and agent.max_skills > 1) for agent in agents)

    def hits(self, skill: Skill, subject: MatchText) -> Iterator[tuple[Skill, TriggerMatch]]:
        """Each trigger of a competitor of this skill that would select it for this text."""
        for other, trigger in self._candidates(subject):
            hit = trigger.search(subject) if self.meet(skill, other) else None
            if hit and not best_match(other.vetoes, subject):
                yield other, hit

    def _candidates(self, subject: MatchText) -> Iterator[SkillTrigger]:
        tokens = _TOKEN.findall(subject.folded)
        for length, phrases in self._phrases.items():
            runs = (tuple(tokens[at : at + length]) for at in range(len(tokens) - length + 1))
            for run in dict.fromkeys(runs):
                yield from phrases.get(run, ())[:COMPARED]
        for regexes, owned in self._regexes:
            yield from (owned[index] for index in sorted(regexes.Match(subject.folded) or ())[:COMPARED])

    @cached_property
    def _triggers(self) -> list[SkillTrigger]:
        strongest = sorted(self.matching, key=lambda skill: -skill.spec.priority)
        return [(skill, trigger) for skill in strongest for trigger in skill.triggers]

    @cached_property
    def _phrases(self) -> dict[int, _ByTokens]:
        by_length: dict[int, _ByTokens] = defaultdict(lambda: defaultdict(list))
        for skill, trigger in self._triggers:
            if trigger.regex is None:
                tokens = tuple(_TOKEN.findall(trigger.phrase))
                by_length[len(tokens)][tokens].append((skill, trigger))
        return by_length

    @cached_property
    def _regexes(self) -> list[tuple[Any, list[SkillTrigger]]]:
        owned = [pair for pair in self._triggers if pair[1].regex is not None]
        groups = (owned[at : at + _REGEXES_PER_SET] for at in range(0, len(owned), _REGEXES_PER_SET))
        return [(regexes, group) for group in groups if (regexes := _regex_set(group))]


def _regex_set(group: list[SkillTrigger]) -> Any:
    """One pass over a text tries them all. None if together they are too large for RE2."""
    import re2

    regexes = re2.Set.SearchSet(compile_regex(".").ascii.options)
    try:
        for _, trigger in group:
            regexes.Add(regex_source(trigger.text))
        regexes.Compile()
    except re2.error:
        return None
    return regexes
