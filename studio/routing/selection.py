"""A skill's case for being selected, and the selection among such cases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from studio.library.patterns import TriggerMatch
from studio.library.schema import Tier
from studio.library.skill import Skill
from studio.routing.preconditions import clash


@dataclass(frozen=True, slots=True)
class Candidate:
    skill: Skill
    tier: Tier
    reason: str
    hit: TriggerMatch | None = None

    @property
    def strength(self) -> tuple[int, int]:
        return self.skill.spec.priority, self.hit.specificity if self.hit else 0


class Rejection(NamedTuple):
    claim: Candidate
    why: str
    winner: str | None


@dataclass
class Proposal:
    """What examples and the conversation add to the triggers' claims, and what they take away."""

    claims: list[Candidate] = field(default_factory=list)
    losses: list[Rejection] = field(default_factory=list)
    doubted: list[Candidate] = field(default_factory=list)
    """Trigger matches in a message that seems to be about something else."""
    notes: list[str] = field(default_factory=list)
    unsure: bool = False
    ended: bool = False

    def overruled(self, chosen: Sequence[str]) -> "Proposal":
        """What is left once router_llm has settled the doubts."""
        why, winner = (
            (f"router_llm chose {chosen[0]}", chosen[0]) if chosen else ("router_llm chose no skill", None)
        )
        return Proposal(losses=[Rejection(claim, why, winner) for claim in (*self.claims, *self.doubted)])


def by_strength(claims: Iterable[Candidate]) -> list[Candidate]:
    """Strongest first. Equals keep their order."""
    return sorted(claims, key=lambda claim: claim.strength, reverse=True)


def select(claims: Iterable[Candidate], room: int) -> tuple[list[Candidate], list[Rejection]]:
    """The first claims that fit together. An `always` skill takes no room."""
    selected: list[Candidate] = []
    losses, seen = [], set()
    for claim in claims:
        if claim.skill in seen:
            continue
        seen.add(claim.skill)
        if loss := _loss(claim, selected, room):
            losses.append(loss)
        else:
            selected.append(claim)
    return selected, losses


def is_tied(selected: list[Candidate], losses: list[Rejection]) -> bool:
    """Whether the leading trigger has an equal that could not compose with it."""
    if not selected or not selected[0].hit:
        return False
    return any(loss.claim.hit and loss.claim.strength == selected[0].strength for loss in losses)


def _loss(claim: Candidate, selected: list[Candidate], room: int) -> Rejection | None:
    for other in selected:
        if why := clash(claim.skill, other.skill):
            return Rejection(claim, why, other.skill.name)
    if claim.tier == "always" or len(selected) < room:
        return None
    why = _beaten(claim, selected[0]) if room == 1 else f"max_skills is {room}"
    return Rejection(claim, why, selected[0].skill.name)


def _beaten(claim: Candidate, winner: Candidate) -> str:
    name = winner.skill.name
    if winner.tier in ("hint", "model") and claim.tier != winner.tier:
        return f"{name} was {winner.reason}"
    if winner.strength[0] > claim.strength[0]:
        return f"{name} has higher priority ({winner.strength[0]} over {claim.strength[0]})"
    if not claim.hit:
        return f"there is room for one skill, and {name} {winner.reason if winner.hit else 'fits better'}"
    if winner.strength > claim.strength:
        return f"{name} is more specific: it {winner.reason}"
    return f"{name} ties and comes first by name; set a priority to choose"
