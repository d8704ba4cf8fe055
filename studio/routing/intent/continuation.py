"""A message in a conversation: it continues the previous route, turns to another skill, or ends it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from studio.routing.history import PreviousTurn
from studio.routing.intent.calibration import Features
from studio.routing.intent.classifier import IntentClassifier, Prediction, overlap
from studio.routing.intent.multi_intent import Intent, find_intents, split
from studio.routing.intent.reply_cues import ReplyCues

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


def plain_move(text: str, before: PreviousTurn) -> Move:
    """The move where no skill has examples."""
    reply = ReplyCues(text, before, None)
    if reply.is_ending:
        return Move("end")
    return Move("continue", unsure=not reply.is_plain) if reply.follows_by_words() else Move("leave")


class Dialogue:
    def __init__(self, reader: IntentClassifier, whole: Prediction, before: PreviousTurn) -> None:
        self._reader, self._whole, self._before = reader, whole, before
        self._previous = [reader.numbers[name] for name in before.skills if name in reader.numbers]
        self._reply = reply = ReplyCues(whole.text, before, reader.encoder)
        self._core = max(
            [whole, *(part.reading for part in split(reader, whole))], key=lambda item: item.odds
        )
        """The message, or the clause of it that most clearly asks for something."""
        spoken = reply.offer or before.answered
        self._spoken = reader.read(spoken) if spoken else None

    def move(self) -> Move:
        whole, reply = self._whole, self._reply
        intents = find_intents(self._reader, whole)
        if whole.is_example or (len(intents) > 1 and all(intent.reading.odds > _CLEAR for intent in intents)):
            return Move("request", intents)
        if reply.is_ending and self._core.odds < 2 * _CLEAR:
            return Move("end")
        switch = self._reader.calibration.switch
        odds, rival = max(
            ((switch(self.switch_features(skill)), skill) for skill in self.rivals()), default=(-9, 0)
        )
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
            class_similarity = self._reader.class_similarity(self._previous[0])
            class_similarity[self._previous] = -9
            found |= {int((reading.scores + class_similarity).argmax()) for reading in readings}
        return found - set(self._previous)

    def switch_features(self, skill: int) -> Features:
        """The signs that the conversation turns to this skill."""
        reader, core, spoken, reply = self._reader, self._core, self._spoken, self._reply
        class_similarity = max(
            (float(reader.class_similarity(skill)[item]) for item in self._previous), default=0
        )
        said, meant = self._lead(spoken, skill)
        asked, centroid_similarity = self._lead(core, skill)
        accepts = reply.assent if reply.offer else 0
        return {
            "score": math.sqrt(max(self._whole.scores[skill], 0)),
            "core_score": float(core.scores[skill]),
            "own_word": self._hallmark([skill]),
            "previous_word": self._hallmark(self._previous),
            "assent": reply.assent,
            "kindred_score": class_similarity * float(self._whole.scores[skill]),
            "lead": asked,
            "typical_lead": centroid_similarity,
            "centroid_similarity": reader.centroid_similarity(core.sample, skill),
            "odds": max(-3, min(core.odds, 3)),
            "class_similarity": class_similarity,
            "kindred_request": class_similarity * max(-3, min(core.odds, 3)),
            "spoken_lead": said,
            "spoken_typical_lead": meant,
            "accepted": accepts,
            "accepted_lead": accepts * said,
            "accepted_typical": accepts * reader.centroid_similarity(spoken.sample, skill) if spoken else 0,
            "answering": bool(reply.question and not reply.offer),
            "detail": reply.acts["detail"],
        }

    def _hallmark(self, skills: Sequence[int]) -> float:
        marks = (self._reader.distinctive_terms(self._whole.text, skill).values() for skill in skills)
        return max((mark for each in marks for mark in each), default=0)

    def _lead(self, reading: Prediction | None, skill: int) -> tuple[float, float]:
        """How far the text favours the skill over the previous ones: in score, and in being typical."""
        if reading is None:
            return 0, 0
        reader, sample = self._reader, reading.sample
        score = max((float(reading.scores[item]) for item in self._previous), default=0)
        centroid_similarity = max(
            (reader.centroid_similarity(sample, item) for item in self._previous), default=0
        )
        return float(reading.scores[skill]) - score, reader.centroid_similarity(
            sample, skill
        ) - centroid_similarity

    def _is_on_topic(self) -> bool:
        centroid_similarity = max(
            (self._reader.centroid_similarity(self._whole.sample, item) for item in self._previous), default=0
        )
        return centroid_similarity > _RELATED or self._reply.acts["detail"] > _PLAIN_DETAIL

    def _is_unrelated(self) -> bool:
        """Whether the message stands on its own, with nothing in common with what came before."""
        reader, whole, before = self._reader, self._whole, self._before
        if not reader.encoder:
            return not self._reply.follows_by_words()
        if self._reply.is_follow_up():
            return False
        said = [overlap(whole, reader.read(text)) for text in (before.asked, before.answered) if text]
        known = [reader.closest(whole.sample, item) for item in self._previous]
        return max(said + known, default=0) < _RELATED
