"""The classifier's scores for many messages at once, for tools that look at traffic as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from studio.routing.intent.classifier import IntentClassifier
from studio.routing.intent.linear_algebra import Floats


@dataclass(frozen=True)
class MessageScores:
    """One row for each message. Triggers, preconditions and history play no part."""

    skills: tuple[str, ...]
    """The columns of `scores`: the audience's skills that have examples or a description."""
    scores: Floats
    """About 1 for one of the skill's own examples, and about 0 for an unrelated message."""
    confidence: Floats
    """The probability that the message is for its highest-scoring skill, and not for none."""
    vectors: Floats | None
    """Unit vectors, centred so that unrelated messages have a cosine near 0. None without an encoder."""

    @classmethod
    def of(cls, classifier: IntentClassifier, messages: Sequence[str]) -> Self:
        scores = np.zeros((len(messages), len(classifier.names)), np.float32)
        confidence, known = np.zeros(len(messages), np.float32), classifier.model.vectors
        vectors = None if known is None else np.zeros((len(messages), known.shape[1]), np.float32)
        for row, message in enumerate(messages):
            prediction = classifier.predict(classifier.focus(message))
            scores[row], confidence[row] = prediction.scores, prediction.confidence
            if vectors is not None:
                vectors[row] = prediction.vector
        return cls(tuple(classifier.names), scores, confidence, vectors)
