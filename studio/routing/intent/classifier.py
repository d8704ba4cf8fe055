"""The learned tier's view of one text: a score for each skill, and the odds that the best is meant."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from studio.library.skill import Skill
from studio.routing.history import READ_CHARS, excerpt
from studio.routing.intent.background_phrases import EVERYDAY, Act
from studio.routing.intent.calibration import EMBEDDING_WEIGHTS, LEXICAL_WEIGHTS, Features
from studio.routing.intent.encoder import Encoder
from studio.routing.intent.kernel_ridge import KernelRidge, TextFeatures
from studio.routing.intent.linear_algebra import Floats, Indices, unit
from studio.routing.intent.tfidf import TfidfIndex, subjects_of, words_of

TrainingSet = tuple[tuple[str, tuple[str, ...]], ...]
"""Each skill's name, and the texts that it is learned from."""

_CLAIMED = 0.5
"""An everyday phrase as like an example as this belongs to that skill, as "thanks" may."""
_SAME = 0.98
_SURE = 8.0
_HANDFUL = 5
_TELLING = 5
"""A word tells of a skill if it is this many times likelier in its examples than in all."""
SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


@lru_cache(maxsize=4096)
def _texts_of(examples: tuple[str, ...], description: str) -> tuple[str, ...]:
    """A skill's examples and its description; a long description counts sentence by sentence as well."""
    description = description.strip()[: 4 * READ_CHARS]
    sentences = [part for part in SENTENCE_END.split(description) if part.count(" ") >= 3][:8]
    texts = (text.strip() for text in (*examples, description, *sentences))
    return tuple(dict.fromkeys(excerpt(text) for text in texts if text))


@dataclass(frozen=True, slots=True)
class Prediction:
    text: str
    sample: TextFeatures
    scores: Floats
    """For each skill, by its number."""
    best: int
    runners_up: list[int]
    margin: float
    """The best score's lead over the second."""
    features: Features
    odds: float
    """The log odds that the text asks for one of the skills at all."""
    is_example: bool
    """Whether the text is, word for word, one of the best skill's examples."""

    @property
    def confidence(self) -> float:
        return 1 / (1 + math.exp(-self.odds))


class IntentClassifier:
    def __init__(self, training_set: TrainingSet, encoder: Encoder | None) -> None:
        self.encoder = encoder
        self.calibration = EMBEDDING_WEIGHTS if encoder else LEXICAL_WEIGHTS
        self.names = [name for name, _ in training_set]
        self.numbers = {name: number for number, name in enumerate(self.names)}
        classes = [texts for _, texts in training_set]
        examples = [text for texts in classes for text in texts]
        self.head = head = KernelRidge([*classes, _unclaimed(examples, encoder)], encoder)
        self._own = len(examples)
        self._rows = [slice(*bounds) for bounds in pairwise(head.starts.tolist())]
        self._centroids = None if head.centroids is None else head.centroids[: len(training_set)]
        self._counts: list[int] = head.counts.tolist()
        self.read = lru_cache(128)(self._read)
        self._uses = lru_cache(8)(self._count_uses)
        self._subjects = lru_cache(1024)(lambda skill: subjects_of(" ".join(classes[skill])))
        self._word_uses = lru_cache(1024)(self._count_word)

    def _read(self, text: str) -> Prediction:
        sample = self.head.sample(text)
        scores = sample.scores[:-1]
        best, *runners_up = (-scores).argsort(kind="stable")[:3].tolist()
        top, second = float(scores[best]), float(scores[runners_up[0]]) if runners_up else 0.0
        rows = self._rows[best]
        shared = float(sample.shared[rows].max())
        is_example = shared > _SAME
        is_hollow = not is_example and self._shares_only_grammar(text, best)
        features = {
            "score": top,
            "second": second,
            "centroid_similarity": self.centroid_similarity(sample, best),
            "shared": 0 if is_hollow else shared,
            "everyday": float(sample.similarity[self._own :].max(initial=0)),
            "skills": math.log(min(max(len(scores), 2), 150)),
            "scarcity": 1 / int(rows.stop - rows.start),
        }
        odds = self.calibration.in_scope(features)
        if is_example:
            odds = max(odds, _SURE)
        elif not shared and (sample.vector is None or not sample.vector.any()):
            odds = -_SURE
        elif is_hollow and sample.vector is None:
            odds = min(odds, -1.0)
        return Prediction(text, sample, scores, best, runners_up, top - second, features, odds, is_example)

    def _shares_only_grammar(self, text: str, skill: int) -> bool:
        """A handful of examples cannot show that "where is my" says nothing of the subject."""
        subjects = subjects_of(text) if self._counts[skill] <= _HANDFUL else None
        return bool(subjects and subjects.isdisjoint(self._subjects(skill)))

    def centroid_similarity(self, sample: TextFeatures, skill: int) -> float:
        """How like the skill's examples as a whole the text is."""
        if self._centroids is None or sample.vector is None:
            return float(sample.similarity[self._rows[skill]].mean())
        return float(self._centroids[skill] @ sample.vector)

    def closest(self, sample: TextFeatures, skill: int) -> float:
        """How like the nearest of the skill's examples the text is."""
        return float(sample.similarity[self._rows[skill]].max())

    def class_similarity(self, skill: int) -> Floats:
        """How like this skill each skill is. Unknown, and so zero, without an encoder."""
        if self._centroids is None:
            return np.zeros(len(self.names), np.float32)
        class_similarity: Floats = np.vecdot(self._centroids, self._centroids[skill])
        return class_similarity

    def nearest(self, reading: Prediction) -> Indices:
        """For each skill, the place in `head.texts` of its example nearest to the text."""
        similarity, labels = reading.sample.similarity[: self._own], self.head.labels[: self._own]
        rows = np.flatnonzero(similarity == np.maximum.reduceat(similarity, self.head.starts[:-1])[labels])[
            ::-1
        ]
        nearest = np.empty(len(self.names), np.intp)
        nearest[labels[rows]] = rows
        return nearest

    def nearest_text(self, reading: Prediction, skill: int) -> str:
        rows = self._rows[skill]
        return self.head.texts[rows][int(reading.sample.similarity[rows].argmax())]

    def shared_words(self, text: str, skill: int) -> tuple[str, ...]:
        """The text's telling words that the skill's examples use too."""
        usual = _TELLING * self._counts[skill] / len(self.head.texts)
        uses = self._uses(text)
        return tuple(
            [word for word, each, total in uses if each[skill] > usual * total and len(word) > 2][:8]
        )

    def distinctive_terms(self, text: str, skill: int) -> dict[str, float]:
        """For the text's words, how far each is both usual in the skill's examples and rare outside them."""
        count = self._counts[skill]
        return {
            word: each[skill] / math.sqrt(count * (total + 1))
            for word, each, total in self._uses(text)
            if each[skill]
        }

    def _count_uses(self, text: str) -> list[tuple[str, list[int], int]]:
        """Each word of the text, with how many of each skill's examples use it, and how many in all."""
        return [(word, *self._word_uses(word)) for word in dict.fromkeys(words_of(text))]

    def _count_word(self, word: str) -> tuple[list[int], int]:
        rows = self.head.lexicon.postings(word)
        return np.bincount(self.head.labels[rows], minlength=len(self._counts)).tolist(), len(rows)


def acts_of(text: str, encoder: Encoder | None) -> dict[Act, float]:
    """How far the text is a yes, an ending, a detail and so on, whatever it is about."""
    scores = _act_head(encoder).sample(text).scores.clip(0, 1)
    return dict(zip(EVERYDAY, scores.tolist(), strict=True))


def overlap(one: Prediction, other: Prediction) -> float:
    """How like each other two texts are."""
    if one.sample.vector is not None and other.sample.vector is not None:
        return float(one.sample.vector @ other.sample.vector)
    first, second = ({word for word in words_of(reading.text) if len(word) > 3} for reading in (one, other))
    return len(first & second) / max(len(first | second), 1)


def _unclaimed(examples: list[str], encoder: Encoder | None) -> list[str]:
    phrases = [phrase for group in EVERYDAY.values() for phrase in group]
    if encoder:
        everyday = encoder.examples(phrases)
        centre = everyday.mean(axis=0)
        closest = (unit(everyday - centre) @ unit(encoder.examples(examples) - centre).T).max(axis=1).tolist()
    else:
        lexicon = TfidfIndex(examples, spelling=False)
        closest = [lexicon.similarity(phrase).max() for phrase in phrases]
    return [phrase for phrase, similarity in zip(phrases, closest, strict=True) if similarity < _CLAIMED]


@lru_cache(maxsize=3)
def _act_head(encoder: Encoder | None) -> KernelRidge:
    return KernelRidge(list(EVERYDAY.values()), encoder)


_fitted = lru_cache(maxsize=6)(IntentClassifier)


def fit(skills: Iterable[Skill], encoder: Encoder | None) -> IntentClassifier:
    """Versions of a library share one reader for as long as their examples and descriptions agree."""
    _act_head(encoder)
    return _fitted(
        tuple((skill.name, _texts_of(skill.spec.examples, skill.spec.description)) for skill in skills),
        encoder,
    )
