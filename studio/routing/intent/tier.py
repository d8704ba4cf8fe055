"""What examples and the conversation have to say, given what the triggers matched."""

from collections.abc import Mapping, Sequence

from studio.library.patterns import MatchText
from studio.library.skill import Skill
from studio.routing.history import PreviousTurn, excerpt
from studio.routing.intent.classifier import IntentClassifier, Prediction, overlap
from studio.routing.intent.continuation import Dialogue, Move, plain_move
from studio.routing.intent.multi_intent import Intent, find_intents, joiners, split
from studio.routing.selection import Candidate, Proposal, Rejection
from studio.text import one_line

_CLOSE = 0.12
"""Scores this near each other are a close call."""
_EQUAL = 0.04
"""Scores this near each other are equal, and priority decides."""
_UNSURE = 0.7
_RIVAL_ODDS, _RIVALLED = 1.0, 0.65
"""A trigger is doubted when another skill has these odds, and its own has less than this share of that score."""
_OVERRULE_ODDS, _OVERRULED = 2.0, 0.2
_STRAY_ODDS = -1.0
_FOREIGN = 0.2
_MERE_WORDS = 0.6
"""A message that is less like its trigger than this is not just the trigger in other words."""


def propose(
    message: str,
    reader: IntentClassifier | None,
    reading: Prediction | None,
    eligible: Mapping[str, Skill],
    matches: Sequence[Candidate],
    before: PreviousTurn | None,
) -> Proposal:
    if reader and reading:
        tier = LearnedTier(reader, reading, eligible)
        return tier.beside(matches) if matches else tier.alone(before)
    return _follow(plain_move(excerpt(message), before), before, eligible) if before else Proposal()


def _follow(move: Move, before: PreviousTurn, eligible: Mapping[str, Skill]) -> Proposal:
    """The outcome of a message that asks for nothing new."""
    claims = [Candidate(eligible[name], "continuation", "continues the last turn") for name in before.skills]
    if move.kind == "continue":
        return Proposal(claims, unsure=move.unsure)
    why = "the message ends the subject" if move.kind == "end" else "the message changes the subject"
    losses = [
        Rejection(Candidate(claim.skill, claim.tier, "had the last turn"), why, None) for claim in claims
    ]
    return Proposal(losses=losses, ended=move.kind == "end")


class LearnedTier:
    """One message's passage through the tier."""

    def __init__(self, reader: IntentClassifier, whole: Prediction, eligible: Mapping[str, Skill]) -> None:
        self._reader, self._whole, self._eligible = reader, whole, eligible

    def alone(self, before: PreviousTurn | None) -> Proposal:
        """When no trigger matched."""
        if before is None:
            return self._claim(find_intents(self._reader, self._whole), Proposal())
        move = Dialogue(self._reader, self._whole, before).move()
        if move.kind == "request":
            return self._claim(move.intents, Proposal(unsure=move.unsure))
        if move.kind == "accept":
            offer = move.intents[0]
            assert offer.skill is not None
            if skill := self._eligible.get(self._reader.names[offer.skill]):
                reason = f'follows on from "{one_line(offer.reading.text, 60)}"'
                return Proposal([Candidate(skill, "continuation", reason)], unsure=move.unsure)
            move = Move("continue", unsure=True)
        return _follow(move, before, self._eligible)

    def beside(self, matches: Sequence[Candidate]) -> Proposal:
        """When triggers matched: check each against the words around it, and add the other requests."""
        reader, proposal = self._reader, Proposal()
        parts = split(reader, self._whole)
        matched = {reader.numbers.get(match.skill.name) for match in matches}
        known = []
        for match in matches:
            place = self._place(match, parts)
            known.append(Intent(reader.numbers.get(match.skill.name), place.reading, place.clause))
            is_explained = place.skill in matched and place.reading.odds > 0
            if not is_explained and self._contest(match, place, proposal):
                known[-1] = place
        if all(item.clause for item in known):
            self._claim(joiners(reader, self._whole, known, parts), proposal)
        return proposal

    def _place(self, match: Candidate, parts: Sequence[Intent]) -> Intent:
        """The clause that holds the match, or the whole message."""
        for part in parts:
            subject = MatchText(part.reading.text)
            if any(trigger.search(subject) for trigger in match.skill.triggers):
                return part
        return Intent(self._whole.best, self._whole)

    def _contest(self, match: Candidate, place: Intent, proposal: Proposal) -> bool:
        """Doubt a trigger whose clause is about something else, and say whether another skill takes over."""
        assert match.hit
        reader, reading, words = self._reader, place.reading, one_line(match.hit.words, 60)
        if match.hit.words.casefold() not in MatchText(reading.text).folded:  # It lies beyond what was read.
            return False
        number, rival = reader.numbers.get(match.skill.name), self._eligible.get(reader.names[reading.best])
        share = 0 if number is None else reading.scores[number] / max(reading.scores[reading.best], 0.01)
        rivalled = reading.odds > _RIVAL_ODDS and share < _RIVALLED and number != self._whole.best
        if rival and rivalled:
            doubt = f"reads like {rival.name}"
        elif reading.odds < _STRAY_ODDS and self._is_foreign(match, reading, examples=3):
            doubt = "is nothing like its examples"
        else:
            return False
        proposal.doubted.append(match)
        proposal.unsure = True
        proposal.notes.append(
            f'{match.skill.name} matched "{words}", but the message {doubt}; '
            "narrow the trigger, add an `unless`, or add an example"
        )
        overruled = (
            reading.odds > _OVERRULE_ODDS and share < _OVERRULED and self._is_foreign(match, reading, 1)
        )
        if rival and overruled:
            proposal.losses.append(Rejection(match, f"the message {doubt}", rival.name))
            self._claim([place], proposal)
        return overruled

    def _is_foreign(self, match: Candidate, reading: Prediction, examples: int) -> bool:
        """Whether a skill with so many examples shows by them that the text is not for it."""
        assert match.hit
        reader, number = self._reader, self._reader.numbers.get(match.skill.name)
        if number is None or len(match.skill.spec.examples) < examples:
            return False
        if reading.odds < 0 and (
            not reader.encoder or len(reading.text.split()) < len(match.hit.words.split()) + 3
        ):
            return False  # Words alone, or so few of them, cannot tell a new subject from a new wording.
        trigger = reader.read(excerpt(match.hit.words))
        return (
            reader.centroid_similarity(reading.sample, number) < _FOREIGN
            and overlap(reading, trigger) < _MERE_WORDS
        )

    def _claim(self, intents: Sequence[Intent], proposal: Proposal) -> Proposal:
        for intent in intents:
            assert intent.skill is not None
            reading, rivals = intent.reading, self._close_calls(intent.reading, intent.skill)
            if not rivals:
                continue
            scores = {
                skill: round(float(reading.scores[self._reader.numbers[skill.name]]), 2) for skill in rivals
            }
            equals = [skill for skill in rivals if scores[skill] >= max(scores.values()) - _EQUAL]
            skill = max(equals, key=lambda item: item.spec.priority)
            settled = all(rival is skill or rival.spec.priority < skill.spec.priority for rival in rivals)
            proposal.unsure |= not settled or reading.odds < _UNSURE
            proposal.claims.append(Candidate(skill, "examples", self._reason(skill, intent)))
        return proposal

    def _close_calls(self, reading: Prediction, best: int) -> list[Skill]:
        """The eligible skills that fit about as well as this one, best first."""
        names, scores, numbers = self._reader.names, reading.scores, [best]
        if best == reading.best and reading.margin <= _CLOSE:
            close = (scores > scores[best] - _CLOSE).nonzero()[0].tolist()
            # Equals stay in name order.
            numbers = sorted(close, key=lambda item: -round(float(scores[item]), 3))
        return [self._eligible[names[number]] for number in numbers if names[number] in self._eligible]

    def _reason(self, skill: Skill, intent: Intent) -> str:
        reader = self._reader
        text = reader.nearest_text(intent.reading, reader.numbers[skill.name])
        subject = f'"{one_line(intent.reading.text, 40)}" ' if intent.clause else ""
        similarity = "is like" if reader.encoder else "shares words with"
        source = "description" if text in skill.spec.description else f'example "{one_line(text, 60)}"'
        return f"{subject}{similarity} its {source}"
