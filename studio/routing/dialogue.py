"""A message in a conversation: it continues the previous route, turns to another skill, or ends it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from studio.routing.calibration import Features
from studio.routing.everyday import Act
from studio.routing.history import Exchange
from studio.routing.intents import Intent, find_intents
from studio.routing.lexical import words_of
from studio.routing.reader import SENTENCE_END, Reader, Reading, acts_of, overlap

_CLOSING = 0.5
_RELATED = 0.2
_UNSURE = 0.7
_FAMILIAR = 0.25
_FRAGMENT = 4
"""So few words rarely stand on their own."""


@dataclass(frozen=True, slots=True)
class Move:
    kind: Literal["request", "accept", "continue", "end", "leave"]
    """`accept` takes up what the assistant offered, and `leave` turns to something that no skill does."""
    intents: Sequence[Intent] = ()
    unsure: bool = False


class Dialogue:
    def __init__(self, reader: Reader, whole: Reading, before: Exchange) -> None:
        self._reader, self._whole, self._before = reader, whole, before
        self._previous = [reader.numbers[name] for name in before.skills if name in reader.numbers]
        self._intents = find_intents(reader, whole)
        self._acts = acts_of(whole.text, reader.encoder)
        question = _last_question(before.answered)
        self._offer = reader.read(question) if question else None

    def move(self) -> Move:
        intents, whole = self._intents, self._whole
        if len(intents) > 1 or (intents and intents[0].skill in self._previous):
            return Move("request", intents)
        odds, rival = -9.0, whole.best
        for skill in self.rivals():
            odds, rival = max((odds, rival), (self._reader.calibration.switch(self.signs(skill)), skill))
        if odds > 0 and rival != whole.best and self._offer and rival == self._offer.best:
            return Move("accept", [Intent(rival, self._offer)], odds < _UNSURE)
        if odds > 0:
            return Move("request", [Intent(rival, whole)], odds < _UNSURE)
        if _is_ending(self._acts):
            return Move("end")
        if self._is_unrelated():
            return Move("request", intents) if intents else Move("leave")
        return Move("continue", unsure=odds > -_UNSURE)

    def rivals(self) -> set[int]:
        """The skills that the conversation may be turning to."""
        found = {self._whole.best}
        if self._offer:
            found |= {self._offer.best, int((self._whole.scores + self._offer.scores).argmax())}
        if self._previous:  # "Book it" means the kind of booking that is nearest to the subject at hand.
            kinship = self._reader.kinship(self._previous[0])
            kinship[self._previous] = -1
            found.add(int((self._whole.scores + kinship / 2).argmax()))
        return found - set(self._previous)

    def signs(self, skill: int) -> Features:
        """The signs that the conversation turns to this skill."""
        reader, whole, offer, previous = self._reader, self._whole, self._offer, self._previous
        offered = max(float(offer.scores[skill]), 0) if offer else 0
        return {
            "score": float(whole.scores[skill]),
            "typical": reader.typical(whole.sample, skill),
            "odds": max(-4, min(whole.odds, 4)) if skill == whole.best else -4,
            "previous_score": max((float(whole.scores[one]) for one in previous), default=0),
            "kinship": max((float(reader.kinship(skill)[one]) for one in previous), default=0),
            "offered": offered,
            "offer_agreed": offered * (self._opening("agree") - self._opening("decline")),
            "previous_offered": max((float(offer.scores[one]) for one in previous), default=0)
            if offer
            else 0,
            "answering": offer is not None,
            "detail": self._acts["detail"],
        }

    def _opening(self, act: Act) -> float:
        opening = self._whole.text.replace(".", ",").replace("!", ",").partition(",")[0]
        return max(self._acts[act], acts_of(opening, self._reader.encoder)[act] if opening else 0)

    def _is_unrelated(self) -> bool:
        """Whether the message stands on its own, with nothing in common with what came before."""
        reader, whole, before = self._reader, self._whole, self._before
        if not reader.encoder:
            return not _follows_by_words(whole.text, self._acts, before)
        if self._acts["other"] + self._acts["greet"] < 0.4:
            return False
        said = [reader.read(text) for text in (before.asked, before.answered) if text]
        links = [overlap(whole, one) for one in said] + [
            reader.closest(whole.sample, one) for one in self._previous
        ]
        return max(links, default=0) < _RELATED


def plain_move(text: str, before: Exchange) -> Move:
    """The move by words alone, where no skill has examples."""
    acts = acts_of(text, None)
    if _is_ending(acts):
        return Move("end")
    return Move("continue" if _follows_by_words(text, acts, before) else "leave")


def _is_ending(acts: dict[Act, float]) -> bool:
    declined = min(acts["decline"], acts["thank"]) * 2  # "No, thank you."
    return acts["close"] + declined > _CLOSING


def _follows_by_words(text: str, acts: dict[Act, float], before: Exchange) -> bool:
    words, act = words_of(text), max(acts, key=acts.__getitem__)
    if {word for word in words if len(word) > 4} & set(words_of(f"{before.asked} {before.answered}")):
        return True
    if act in ("other", "greet") and acts[act] > _FAMILIAR:
        return False
    answers = _last_question(before.answered) is not None and not text.rstrip().endswith("?")
    return answers or len(words) <= _FRAGMENT or acts[act] > _FAMILIAR


def _last_question(answer: str) -> str | None:
    sentences = SENTENCE_END.split(answer[-400:].strip())
    return next((sentence for sentence in reversed(sentences[-2:]) if sentence.endswith(("?", "？"))), None)
