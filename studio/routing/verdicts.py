"""Every skill's verdict, with a reason that an author can act on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from studio.library.skill import Skill
from studio.routing.route import Outcome, Verdict
from studio.routing.selection import Candidate, Rejection

if TYPE_CHECKING:
    from studio.routing.intent.classifier import IntentClassifier, Prediction

_FAINT = 0.05
_CONTENDER = 0.15
_BARS = ["vetoed", "ineligible", "not_routed", "invalid"]


class Verdicts:
    """The verdicts on one message. `faint` keeps those that read the same for every message."""

    def __init__(
        self,
        reader: "IntentClassifier | None",
        reading: "Prediction | None",
        faint: dict[tuple[int, float], Verdict],
    ) -> None:
        self._reader, self._reading, self._faint = reader, reading, faint
        self._numbers = reader.numbers if reader else {}
        self._scores: list[float] = []
        self._ranked: list[int] = []
        if reader and reading:
            self._scores = reading.scores.clip(0, 1).astype(float).round(2).tolist()
            self._nearest: list[int] = reader.nearest(reading).tolist()
            self._ranked = (-reading.scores).argsort(kind="stable").tolist()

    def best_first(
        self,
        selected: Sequence[Candidate],
        losses: Sequence[Rejection],
        eligible: Mapping[str, Skill],
        barred: Sequence[Verdict],
    ) -> Iterator[Verdict]:
        for claim in selected:
            yield self._claimed(claim, "primary" if claim is selected[0] else "joined", claim.reason)
        rest = dict(eligible)
        for claim in selected:
            del rest[claim.skill.name]
        for claim, why, winner in losses:
            if rest.pop(claim.skill.name, None):
                yield self._claimed(claim, "lost", f"{claim.reason}, but {why}", winner)
        leader = selected[0] if selected and selected[0].tier not in ("fallback", "always") else None
        if reader := self._reader:
            for number in self._ranked:
                if skill := rest.pop(reader.names[number], None):
                    key = self._nearest[number], self._scores[number]
                    yield self._faint.get(key) or self._scored(skill, number, leader)
        for skill in rest.values():
            yield Verdict(skill=skill.name, verdict="no_match", reason=_unlearned(skill))
        for verdict in sorted(barred, key=lambda item: _BARS.index(item.verdict)):
            scored = verdict.verdict != "invalid" and verdict.skill in self._numbers
            yield verdict.model_copy(update=self._evidence(verdict.skill)) if scored else verdict

    def _claimed(self, claim: Candidate, outcome: Outcome, reason: str, winner: str | None = None) -> Verdict:
        return Verdict(
            skill=claim.skill.name,
            verdict=outcome,
            reason=reason,
            matched=claim.hit.words[:200] if claim.hit else None,
            beaten_by=winner,
            **self._evidence(claim.skill.name),
        )

    def _scored(self, skill: Skill, number: int, leader: Candidate | None) -> Verdict:
        score, evidence = self._scores[number], self._evidence(skill.name)
        if score >= _CONTENDER and leader:
            name = leader.skill.name
            reason = f"scores {score:.2f}, but {name} {self._edge(leader, score)}"
            return Verdict(skill=skill.name, verdict="lost", reason=reason, beaten_by=name, **evidence)
        source = "examples" if skill.spec.examples else "description"
        reason = f"not close enough to its {source}" if score >= _FAINT else f"nothing like its {source}"
        if skill.triggers:
            reason += ", and no trigger matched"
        if score >= _FAINT:
            reason += "; if the message belongs here, add it to `examples`"
        verdict = Verdict(skill=skill.name, verdict="no_match", reason=reason, **evidence)
        if score < _FAINT:
            self._faint[self._nearest[number], score] = verdict
        return verdict

    def _edge(self, leader: Candidate, score: float) -> str:
        if leader.tier != "examples":
            return f"was {leader.reason}" if leader.tier in ("hint", "model") else leader.reason
        lead = self._scores[self._numbers[leader.skill.name]]
        if lead > score:
            return f"scores {lead:.2f}; if the message belongs here, add it to `examples`"
        return f"scores {lead:.2f} and leads by priority, name or the conversation so far"

    def _evidence(self, name: str) -> dict[str, Any]:
        reader, reading, number = self._reader, self._reading, self._numbers.get(name)
        if reader is None or reading is None or number is None:
            return {}
        score = self._scores[number]
        words = reader.shared_words(reading.text, number) if score >= _FAINT else ()
        return {"score": score, "example": reader.head.texts[self._nearest[number]], "words": words}


def _unlearned(skill: Skill) -> str:
    if skill.spec.routing == "fallback":
        return "is a fallback, and another skill was selected"
    if skill.triggers:
        return "none of its triggers is in the message"
    return "has no triggers, examples or description; add some"
