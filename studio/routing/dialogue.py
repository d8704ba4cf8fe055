"""A message in a conversation: it continues the previous route, turns to another skill, or ends it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from studio.routing.calibration import Features
from studio.routing.history import Exchange
from studio.routing.intents import Intent, find_intents, split
from studio.routing.reader import Reader, Reading, overlap
from studio.routing.replies import Reply

_RELATED = 0.25
_PLAIN_DETAIL = 0.8
_UNSURE = 0.7
_CLEAR = 1.0
"""The odds at which a message asks for a skill in its own right, whatever came before."""


@dataclass(frozen=True, slots=True)
class Move:
    kind: Literal["request", "accept", "continue", "end", "leave"]
    """`accept` takes up what the assistant spoke of, and `leave` turns to something that no skill does."""
    intents: Sequence[Intent] = ()
    unsure: bool = False


def plain_move(text: str, before: Exchange) -> Move:
    """The move where no skill has examples."""
    reply = Reply(text, before, None)
    if reply.is_ending:
        return Move("end")
    return Move("continue", unsure=not reply.is_plain) if reply.follows_by_words() else Move("leave")


class Dialogue:
    def __init__(self, reader: Reader, whole: Reading, before: Exchange) -> None:
        self._reader, self._whole, self._before = reader, whole, before
        self._previous = [reader.numbers[name] for name in before.skills if name in reader.numbers]
        self._reply = reply = Reply(whole.text, before, reader.encoder)
        self._core = max([whole, *(part.reading for part in split(reader, whole))], key=lambda one: one.odds)
        """The message, or the clause of it that most clearly asks for something."""
        spoken = reply.offer or before.answered
        self._spoken = reader.read(spoken) if spoken else None

    def move(self) -> Move:
        whole, reply = self._whole, self._reply
        intents = find_intents(self._reader, whole)
        if whole.is_example or (len(intents) > 1 and all(one.reading.odds > _CLEAR for one in intents)):
            return Move("request", intents)
        if reply.is_ending and self._core.odds < 2 * _CLEAR:
            return Move("end")
        switch = self._reader.calibration.switch
        odds, rival = max(((switch(self.signs(skill)), skill) for skill in self.rivals()), default=(-9, 0))
        if odds > 0 and self._spoken and self._spoken.scores[rival] > self._core.scores[rival]:
            return Move("accept", [Intent(rival, self._spoken)], odds < _UNSURE)
        if odds > 0:
            return Move("request", [Intent(rival, self._core)], odds < _UNSURE)
        if whole.best in self._previous and whole.odds > _CLEAR:
            return Move("request", [Intent(whole.best, whole)])
        if self._is_unrelated():
            return Move("request", intents) if intents else Move("leave")
        return Move("continue", unsure=odds > -_UNSURE or not (reply.is_plain or self._is_on_topic()))

    def rivals(self) -> set[int]:
        """The skills that the conversation may be turning to."""
        readings = [self._core, *([self._spoken] if self._spoken else [])]
        found = {self._whole.best, *(reading.best for reading in readings)}
        if self._previous:  # "Book it" means the kind of booking that is nearest to the subject at hand.
            kinship = self._reader.kinship(self._previous[0])
            kinship[self._previous] = -9
            found |= {int((reading.scores + kinship).argmax()) for reading in readings}
        return found - set(self._previous)

    def signs(self, skill: int) -> Features:
        """The signs that the conversation turns to this skill."""
        reader, core, spoken, reply = self._reader, self._core, self._spoken, self._reply
        kinship = max((float(reader.kinship(skill)[one]) for one in self._previous), default=0)
        said, meant = self._lead(spoken, skill)
        asked, typical = self._lead(core, skill)
        accepts = reply.assent if reply.offer else 0
        return {
            "score": math.sqrt(max(self._whole.scores[skill], 0)),
            "core_score": float(core.scores[skill]),
            "own_word": self._hallmark([skill]),
            "previous_word": self._hallmark(self._previous),
            "assent": reply.assent,
            "kindred_score": kinship * float(self._whole.scores[skill]),
            "lead": asked,
            "typical_lead": typical,
            "typical": reader.typical(core.sample, skill),
            "odds": max(-3, min(core.odds, 3)),
            "kinship": kinship,
            "kindred_request": kinship * max(-3, min(core.odds, 3)),
            "spoken_lead": said,
            "spoken_typical_lead": meant,
            "accepted": accepts,
            "accepted_lead": accepts * said,
            "accepted_typical": accepts * reader.typical(spoken.sample, skill) if spoken else 0,
            "answering": bool(reply.question and not reply.offer),
            "detail": reply.acts["detail"],
        }

    def _hallmark(self, skills: Sequence[int]) -> float:
        marks = (self._reader.hallmarks(self._whole.text, skill).values() for skill in skills)
        return max((mark for each in marks for mark in each), default=0)

    def _lead(self, reading: Reading | None, skill: int) -> tuple[float, float]:
        """How far the text favours the skill over the previous ones: in score, and in being typical."""
        if reading is None:
            return 0, 0
        reader, sample = self._reader, reading.sample
        score = max((float(reading.scores[one]) for one in self._previous), default=0)
        typical = max((reader.typical(sample, one) for one in self._previous), default=0)
        return float(reading.scores[skill]) - score, reader.typical(sample, skill) - typical

    def _is_on_topic(self) -> bool:
        typical = max((self._reader.typical(self._whole.sample, one) for one in self._previous), default=0)
        return typical > _RELATED or self._reply.acts["detail"] > _PLAIN_DETAIL

    def _is_unrelated(self) -> bool:
        """Whether the message stands on its own, with nothing in common with what came before."""
        reader, whole, before = self._reader, self._whole, self._before
        if not reader.encoder:
            return not self._reply.follows_by_words()
        if self._reply.leans_back():
            return False
        said = [overlap(whole, reader.read(text)) for text in (before.asked, before.answered) if text]
        known = [reader.closest(whole.sample, one) for one in self._previous]
        return max(said + known, default=0) < _RELATED
