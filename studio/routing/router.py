"""The local tiers: preconditions, then a hint, then triggers, then the fallback."""

from collections.abc import Sequence
from dataclasses import dataclass

from studio.library.library import Library
from studio.library.patterns import Hit, Subject, Trigger
from studio.library.schema import Complexity
from studio.library.skill import Skill
from studio.routing.preconditions import clash, failed_precondition
from studio.routing.route import Query, Route, Tier, Verdict
from studio.text import one_line, unknown

_ORDER = ["primary", "joined", "lost", "no_match", "vetoed", "ineligible", "not_routed", "invalid"]


@dataclass(frozen=True)
class Claim:
    """A skill's case for being selected."""

    skill: Skill
    tier: Tier
    reason: str
    hit: Hit | None = None

    @property
    def strength(self) -> tuple[int, int]:
        return self.skill.spec.priority, self.hit.specificity if self.hit else 0


class Router:
    def __init__(self, library: Library) -> None:
        self.library = library

    def route(self, query: Query, chosen: Sequence[str] = (), complexity: Complexity | None = None) -> Route:
        """Route with no model call. `chosen` and `complexity` are the model tier's answer, once it has one."""
        subject = Subject(query.message)
        verdicts = {
            skill.path: out for skill in self.library.entries if (out := self._bar(skill, query, subject))
        }
        eligible = {skill.name: skill for skill in self.library.entries if skill.path not in verdicts}
        matches = _by_strength(
            [
                Claim(skill, "triggers", f'matched "{one_line(hit.words, 60)}"', hit)
                for skill in eligible.values()
                if skill.spec.routing != "always" and (hit := _best_hit(skill.triggers, subject))
            ]
        )
        claims = [
            Claim(eligible[name], "model", "chosen by router_llm") for name in chosen if name in eligible
        ]
        notes = []
        if query.hint in eligible:
            claims.insert(0, Claim(eligible[query.hint], "hint", "named by the hint"))
        elif query.hint:
            notes.append(self._ignored_hint(query.hint, verdicts))
        claims += matches
        if not claims:
            claims = _standing(eligible, "fallback", "nothing else matched")[:1]
        selected = self._select(claims, _standing(eligible, "always", "joins every turn"), query, verdicts)
        for skill in eligible.values():
            verdicts.setdefault(
                skill.path, Verdict(skill=skill.name, verdict="no_match", reason=_no_match(skill))
            )
        tier = selected[0].tier if selected else "none"
        leading = [claim.skill for claim in selected if claim.tier != "always" or tier == "always"]
        return Route(
            skills=tuple(claim.skill.name for claim in selected),
            tier=tier,
            category=leading[0].spec.category if leading else None,
            complexity="complex"
            if complexity == "complex" or any(skill.spec.complexity == "complex" for skill in leading)
            else "base",
            candidates=tuple(sorted(verdicts.values(), key=lambda verdict: _ORDER.index(verdict.verdict))),
            ambiguous=tier in ("none", "fallback", "always")
            or (tier == "triggers" and _tied(matches, selected)),
            notes=tuple(notes),
        )

    def _bar(self, skill: Skill, query: Query, subject: Subject) -> Verdict | None:
        if error := self.library.first_error(skill):
            return Verdict(
                skill=skill.name, verdict="invalid", reason=f"{error.path}:{error.line}: {error.message}"
            )
        if failed := failed_precondition(skill, query, self.library.config):
            return Verdict(skill=skill.name, verdict="ineligible", reason=failed)
        if skill.spec.routing == "never":
            reason = (
                f"runs after {', '.join(skill.spec.after)}" if skill.spec.after else 'has route = "never"'
            )
            return Verdict(skill=skill.name, verdict="not_routed", reason=reason)
        if skill.name != query.hint and (veto := _best_hit(skill.vetoes, subject)):
            reason = f'`unless` matched "{one_line(veto.words, 60)}"'
            return Verdict(skill=skill.name, verdict="vetoed", reason=reason, matched=veto.words)
        return None

    def _ignored_hint(self, hint: str, verdicts: dict[str, Verdict]) -> str:
        if barred := next((verdict for verdict in verdicts.values() if verdict.skill == hint), None):
            return f"hint ignored: {hint} {barred.reason}"
        return f"hint ignored: {unknown('skill', hint, self.library.skills)}"

    def _select(
        self, claims: list[Claim], always: list[Claim], query: Query, verdicts: dict[str, Verdict]
    ) -> list[Claim]:
        agent = self.library.config.agents[query.agent]
        room = 1 if (query.mode or agent.mode) == "single" else agent.max_skills
        selected: list[Claim] = []
        for claim in (*claims, *always):
            if claim.skill.path in verdicts:
                continue
            loss = next((why for other in selected if (why := clash(claim.skill, other.skill))), None)
            if not loss and claim.tier != "always" and len(selected) >= room:
                loss = _beaten(claim, selected[0]) if room == 1 else f"max_skills is {room}"
            verdicts[claim.skill.path] = Verdict(
                skill=claim.skill.name,
                verdict="lost" if loss else "joined" if selected else "primary",
                reason=f"{claim.reason}, but {loss}" if loss else claim.reason,
                matched=claim.hit.words[:200] if claim.hit else None,
            )
            if not loss:
                selected.append(claim)
        return selected


def _best_hit(triggers: list[Trigger], subject: Subject) -> Hit | None:
    return max(filter(None, (trigger.search(subject) for trigger in triggers)), default=None)


def _by_strength(claims: list[Claim]) -> list[Claim]:
    return sorted(
        claims, key=lambda claim: claim.strength, reverse=True
    )  # Stable, so ties stay in name order.


def _standing(eligible: dict[str, Skill], kind: Tier, reason: str) -> list[Claim]:
    return _by_strength(
        [Claim(skill, kind, reason) for skill in eligible.values() if skill.spec.routing == kind]
    )


def _tied(matches: list[Claim], selected: list[Claim]) -> bool:
    return any(match.strength == matches[0].strength and match not in selected for match in matches)


def _beaten(claim: Claim, winner: Claim) -> str:
    name = winner.skill.name
    if winner.tier != claim.tier:
        return f"{name} was {winner.reason}"
    if winner.strength[0] > claim.strength[0]:
        return f"{name} has higher priority ({winner.strength[0]} over {claim.strength[0]})"
    if winner.strength > claim.strength:
        return f"{name} is more specific: it {winner.reason}"
    return f"{name} ties and comes first by name; set a priority to choose"


def _no_match(skill: Skill) -> str:
    if skill.spec.routing == "fallback":
        return "is a fallback, and another skill was selected"
    return "none of its triggers is in the message" if skill.triggers else "has no triggers; add some"
