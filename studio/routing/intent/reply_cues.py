"""A message as a reply, whatever it is about: a yes, an ending, or a follow-up. The cues are English."""

import re
from functools import cached_property

from studio.routing.history import PreviousTurn
from studio.routing.intent.classifier import SENTENCE_END, acts_of
from studio.routing.intent.encoder import Encoder
from studio.routing.intent.tfidf import words_of

_OFFER = re.compile(
    r"\b(?:anything|something) else\b|\bfurther\b|\bany other\b"
    r"|(?:^|[,;] )(?:(?:so|and|now) )?(?:(?:would|will|do|did) you (?:still |also )?(?:like|want|need|wish|care)"
    r"|(?:shall|should|can|may|could) (?:i|we)|want|need)\b",
    re.IGNORECASE,
)
_POINTS_BACK = {
    "it",
    "its",
    "they",
    "them",
    "their",
    "that",
    "those",
    "he",
    "she",
    "him",
    "her",
    "one",
    "too",
}
_STRONG = 0.5
_FAMILIAR = 0.3
_FRAGMENT = 4
"""So few words rarely stand on their own."""


class ReplyCues:
    def __init__(self, text: str, before: PreviousTurn, encoder: Encoder | None) -> None:
        self._text, self._before, self._encoder = text, before, encoder
        self._asks = text.rstrip().endswith(("?", "？"))
        self.acts = acts_of(text, encoder)
        closing = SENTENCE_END.split(before.answered.strip())[-2:]
        self.question = next((item for item in reversed(closing) if item.endswith(("?", "？"))), None)
        """What the assistant asked at the end of its answer."""
        self.offer = self.question if self.question and _OFFER.search(self.question) else None
        """The question, if it offers to do something rather than asks for a fact."""

    @cached_property
    def assent(self) -> float:
        """From -1, if it opens with a plain no, to 1 for a plain yes."""
        opening = re.split("[,.!]", self._text, maxsplit=1)[0]
        acts = acts_of(opening, self._encoder) if opening not in ("", self._text) else self.acts
        return acts["agree"] - acts["decline"] - acts["close"]

    @property
    def is_ending(self) -> bool:
        acts = self.acts
        if self._asks:
            return False
        if self.offer and self.assent < -_FAMILIAR:
            return acts["decline"] + acts["close"] + acts["thank"] > _STRONG
        return acts["close"] > max(_STRONG, acts["thank"]) or min(acts["decline"], acts["thank"]) > _FAMILIAR

    @property
    def is_plain(self) -> bool:
        """Whether it is beyond doubt a reply: a few words, or an answer to a question."""
        return not self._asks and (self.question is not None or len(words_of(self._text)) <= _FRAGMENT - 1)

    def is_follow_up(self) -> bool:
        """Whether it needs what came before in order to make sense."""
        acts, words = self.acts, words_of(self._text)
        alone = acts["other"] + acts["greet"]
        if self.question and not self.offer and not self._asks and acts["greet"] < _STRONG:
            return True
        if alone > _STRONG:
            return False
        familiar = sum(acts.values()) - alone > max(_FAMILIAR, 2 * alone)
        return familiar or len(words) <= _FRAGMENT or not _POINTS_BACK.isdisjoint(words)

    def follows_by_words(self) -> bool:
        earlier = words_of(f"{self._before.asked} {self._before.answered}")
        return self.is_follow_up() or any(len(word) > 4 and word in earlier for word in words_of(self._text))
