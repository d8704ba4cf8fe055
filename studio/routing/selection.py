"""The skills that each tier puts forward, and the selection among them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from studio.library.schema import Tier
from studio.library.skill import Skill
from studio.library.triggers import TriggerMatch
from studio.routing.preconditions import clash

CLOSE = 0.1
"""Scores this near each other are a close call."""


@dataclass(frozen=True, slots=True)
class Candidate:
    """A skill that a tier puts forward, with its reason."""

    skill: Skill
    tier: Tier
    reason: str
    hit: TriggerMatch | None = None
    negated: bool = False
    """Whether the trigger follows words such as "I don't want to"."""
    score: float = 0
    """How well a triggered skill's examples fit, which settles equal triggers."""

    @property
    def strength(self) -> tuple[int, int]:
        return self.skill.spec.priority, self.hit.specificity if self.hit else 0

    @property
    def words(self) -> str:
        """What the trigger matched."""
        return self.hit.words if self.hit else ""


class Rejection(NamedTuple):
    """A candidate that was not selected, and the skill that it lost to, if any."""

    candidate: Candidate
    why: str
    winner: str | None


@dataclass
class Proposal:
    """The candidates that triggers, examples and the conversation leave standing, and those that they do not."""

    candidates: list[Candidate] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    doubted: list[Candidate] = field(default_factory=list)
    """Trigger matches in a message that seems to be about something else."""
    notes: list[str] = field(default_factory=list)
    unsure: bool = False
    settled: bool = False
    """Whether it is certain that no skill is wanted."""

    def overruled(self, chosen: Sequence[str]) -> "Proposal":
        """What is left once router_llm has settled the doubts: the triggers that nothing spoke against."""
        why, winner = f"router_llm chose {chosen[0] if chosen else 'no skill'}", next(iter(chosen), None)
        kept = [one for one in self.candidates if one.hit and one not in self.doubted]
        lost = [Rejection(one, why, winner) for one in self.candidates if one not in kept]
        return Proposal(kept, lost + [rejection for rejection in self.rejections if rejection.candidate.hit])


def by_strength(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Strongest first. Equals keep their order."""
    return sorted(candidates, key=lambda one: (one.strength, round(one.score, 2)), reverse=True)


def select(candidates: Iterable[Candidate], room: int) -> tuple[list[Candidate], list[Rejection]]:
    """The first candidates that fit together. An `always` skill takes no room."""
    selected: list[Candidate] = []
    rejections, seen = [], set()
    for candidate in candidates:
        if candidate.skill in seen:
            continue
        seen.add(candidate.skill)
        if rejection := _rejection(candidate, selected, room):
            rejections.append(rejection)
        else:
            selected.append(candidate)
    return selected, rejections


def is_tied(selected: list[Candidate], rejections: list[Rejection]) -> bool:
    """Whether the leading trigger has an equal that could not compose with it, and fits about as well."""
    return any(
        lead.hit and lost.hit and lost.strength == lead.strength and lead.score - lost.score < CLOSE
        for lead in selected[:1]
        for lost, _, _ in rejections
    )


def _rejection(candidate: Candidate, selected: list[Candidate], room: int) -> Rejection | None:
    for other in selected:
        if why := clash(candidate.skill, other.skill):
            return Rejection(candidate, why, other.skill.name)
    if candidate.tier == "always" or len(selected) < room:
        return None
    why = _why_beaten(candidate, selected[0]) if room == 1 else f"max_skills is {room}"
    return Rejection(candidate, why, selected[0].skill.name)


def _why_beaten(candidate: Candidate, winner: Candidate) -> str:
    name = winner.skill.name
    if winner.tier in ("hint", "model") and candidate.tier != winner.tier:
        return f"{name} was {winner.reason}"
    if winner.strength[0] > candidate.strength[0]:
        return f"{name} has higher priority ({winner.strength[0]} over {candidate.strength[0]})"
    if not candidate.hit:
        return f"there is room for one skill, and {name} {winner.reason if winner.hit else 'fits better'}"
    if winner.strength > candidate.strength:
        return f"{name} is more specific: it {winner.reason}"
    if round(winner.score, 2) > round(candidate.score, 2):
        return f"{name} has an equal trigger, and the examples favour it"
    return f"{name} ties and comes first by name; set a priority to choose"
