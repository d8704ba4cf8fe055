"""Every skill's verdict, with a reason that an author can act on."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from studio.library.skill import Skill
from studio.routing.eligibility import EligibleSkills
from studio.routing.route import ADVICE, Outcome, Verdict
from studio.routing.selection import Candidate, Rejection
from studio.text import one_line

if TYPE_CHECKING:
    from studio.routing.intent.classifier import IntentClassifier, Prediction

_FAINT = 0.1
_CONTENDER = 0.2
_DETAILED = 5
"""Beyond so many of the best, a skill that is no contender gets a brief verdict, with no nearest example."""
_ADD_EXAMPLE = f"{ADVICE}the message belongs here, add it to `examples`"
_PAST_CONTINUATION = (
    f"{_ADD_EXAMPLE}, since an example wins over the last turn. A new chat shows where it goes on its own"
)
_BARS = ["vetoed", "ineligible", "not_routed", "invalid"]


class Verdicts:
    """The verdicts on one message. `brief` keeps, by skill and score, those that read the same for any message."""

    def __init__(
        self,
        classifier: "IntentClassifier | None",
        prediction: "Prediction | None",
        brief: dict[tuple[int, float], Verdict],
        evidence: bool,
    ) -> None:
        self._with_evidence = evidence
        self._classifier, self._prediction, self._brief = classifier, prediction, brief
        self._numbers = classifier.numbers if classifier else {}
        self._scores: list[float] = (
            prediction.scores.clip(0, 1).astype(float).round(2).tolist() if prediction else []
        )

    def best_first(
        self,
        selected: Sequence[Candidate],
        rejections: Sequence[Rejection],
        skills: EligibleSkills,
        explain: Collection[str] | None,
    ) -> Iterator[Verdict]:
        rest = dict(skills.eligible)
        for candidate in selected:
            del rest[candidate.skill.name]
            yield self._on_candidate(
                candidate, "primary" if candidate is selected[0] else "joined", candidate.reason
            )
        continuing = {candidate.skill.name for candidate in selected if candidate.tier == "continuation"}
        for candidate, why, winner in rejections:
            if rest.pop(candidate.skill.name, None):
                advice = _PAST_CONTINUATION if winner in continuing and candidate.hit else ""
                yield self._on_candidate(candidate, "lost", f"{candidate.reason}, but {why}{advice}", winner)
        leader = selected[0] if selected and selected[0].tier not in ("fallback", "always") else None
        if self._classifier and self._prediction:
            names, scores, excluded = self._classifier.names, self._scores, self._prediction.excluded
            ranked = iter((-self._prediction.scores).argsort(kind="stable").tolist())
            remaining = (skill for number in ranked if (skill := rest.pop(names[number], None)))
            for best in islice(remaining, _DETAILED):
                yield self._on_score(best, leader)
            yield from [
                self._on_score(skill, leader)
                if scores[number] >= _CONTENDER or number in excluded
                else self._brief.get((number, scores[number])) or self._briefly(skill)
                for number in (ranked if explain is None else ())
                if (skill := rest.pop(names[number], None))
            ]
        unscored = islice((name for name in rest if name not in self._numbers), _DETAILED)
        wanted = rest if explain is None else dict.fromkeys([*unscored, *explain])
        for skill in filter(None, map(rest.get, wanted)):
            if skill.name in self._numbers:
                yield self._on_score(skill, leader)
            else:
                yield _no_match(skill.name, _unlearned(skill))
        barred = [verdict for verdict in skills.barred if explain is None or verdict.skill in explain]
        for verdict in sorted(barred, key=lambda one: _BARS.index(one.verdict)):
            scored = verdict.verdict != "invalid" and verdict.skill in self._numbers
            yield verdict.model_copy(update=self._evidence(verdict.skill)) if scored else verdict

    def _on_candidate(
        self, candidate: Candidate, outcome: Outcome, reason: str, winner: str | None = None
    ) -> Verdict:
        return Verdict(
            skill=candidate.skill.name,
            verdict=outcome,
            reason=reason,
            matched=candidate.words[:200] if candidate.hit else None,
            beaten_by=winner,
            **self._evidence(candidate.skill.name),
        )

    def _on_score(self, skill: Skill, leader: Candidate | None) -> Verdict:
        assert self._prediction
        prediction, number, evidence = self._prediction, self._numbers[skill.name], self._evidence(skill.name)
        score = self._scores[number]
        if prediction.known == ():
            reason = "this message is labelled no skill in training/"
        elif exclusion := prediction.excluded.get(number):
            reason = f'its description says that it is not for "{one_line(exclusion, 60)}"'
        elif score >= _CONTENDER and leader:
            name = leader.skill.name
            reason = f"scores {score:.2f}, but {name} {self._edge(leader, score)}"
            return Verdict(skill=skill.name, verdict="lost", reason=reason, beaten_by=name, **evidence)
        else:
            reason = _too_far(skill, score)
        return Verdict(skill=skill.name, verdict="no_match", reason=reason, **evidence)

    def _briefly(self, skill: Skill) -> Verdict:
        key = _, score = self._numbers[skill.name], self._scores[self._numbers[skill.name]]
        self._brief[key] = Verdict(
            skill=skill.name, verdict="no_match", reason=_too_far(skill, score), score=score
        )
        return self._brief[key]

    def _edge(self, leader: Candidate, score: float) -> str:
        if leader.tier == "continuation":
            return leader.reason + _PAST_CONTINUATION
        if leader.tier != "examples":
            return f"was {leader.reason}" if leader.tier in ("hint", "model") else leader.reason
        lead = self._scores[self._numbers[leader.skill.name]]
        if lead > score:
            return f"scores {lead:.2f}{_ADD_EXAMPLE}"
        return f"scores {lead:.2f} and leads by priority, name or the conversation so far"

    def _evidence(self, name: str) -> dict[str, Any]:
        classifier, prediction, number = self._classifier, self._prediction, self._numbers.get(name)
        if classifier is None or prediction is None or number is None:
            return {}
        score = self._scores[number]
        if not self._with_evidence:
            return {"score": score}
        words = (
            [word for word in classifier.keywords(prediction.text, number) if len(word) > 2]
            if score >= _FAINT
            else []
        )
        return {
            "score": score,
            "example": classifier.nearest_text(prediction, number),
            "words": tuple(words[:8]),
        }


def _too_far(skill: Skill, score: float) -> str:
    source = "examples" if skill.spec.examples else "description"
    no_trigger = ", and no trigger matched" if skill.triggers else ""
    if score < _FAINT:
        return f"nothing like its {source}{no_trigger}"
    return f"not close enough to its {source}{no_trigger}{_ADD_EXAMPLE}"


@lru_cache(maxsize=8192)
def _no_match(skill: str, reason: str) -> Verdict:
    """Most verdicts of a large library are the same for every message."""
    return Verdict(skill=skill, verdict="no_match", reason=reason)


def _unlearned(skill: Skill) -> str:
    if skill.spec.routing == "fallback":
        return "is a fallback, and another skill was selected"
    if skill.triggers:
        return "none of its triggers is in the message"
    return "has no triggers, examples or description; add some"
