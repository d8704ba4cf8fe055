"""The classifier that is fitted to examples: kernel ridge regression on meaning and shared words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from studio.routing.intent.encoder import Encoder
from studio.routing.intent.linear_algebra import Floats, Indices, solve, unit
from studio.routing.intent.tfidf import TfidfIndex

_WORDS_SHARE = 0.15
_COHESION = 0.4
"""How far each example is drawn towards its class's mean, which takes out some of its accidents."""
_SHARPNESS = 2.0
_RIDGE = 0.03
_LEXICAL_RIDGE = 0.3
_EXACT_ROWS = 2600
"""A full solve grows with the cube of this. Beyond it, each message gets a small solve of its own."""
_NEIGHBOURS = 128


@dataclass(frozen=True, slots=True)
class TextFeatures:
    """One text as a head sees it."""

    scores: Floats
    """For each class. They add up to about one."""
    similarity: Floats
    """To each example: by meaning, or without an encoder by words."""
    shared: Floats
    """To each example, by words."""
    vector: Floats | None


class KernelRidge:
    def __init__(self, classes: Sequence[Sequence[str]], encoder: Encoder | None) -> None:
        """`classes` holds each class's examples. Only the last may have none."""
        self.texts = [text for examples in classes for text in examples]
        self.counts: Indices = np.array([len(examples) for examples in classes])
        self.starts: Indices = np.cumsum(self.counts) - self.counts
        self.labels: Indices = np.repeat(np.arange(len(classes)), self.counts)
        self._encoder = encoder
        self.lexicon = TfidfIndex(self.texts, spelling=encoder is None)
        self.vectors: Floats | None = None
        self.centroids: Floats | None = None
        if encoder:
            # Centring takes out what all the examples share, which differs from encoder to encoder.
            vectors = encoder.examples(self.texts)
            self._centre = vectors.mean(axis=0)
            vectors, counts = self._centred(vectors), self.counts[self.counts > 0]
            sums = np.add.reduceat(vectors, self.starts[: len(counts)])
            pull = (sums * _COHESION / counts[:, None]).astype(np.float32)
            self.vectors, self.centroids = unit(vectors + pull[self.labels]), unit(sums.astype(np.float32))
        self._weights: Floats | None = None
        if len(self.texts) <= _EXACT_ROWS:
            targets = np.eye(len(classes), dtype=np.float32)[self.labels]
            self._weights = solve(self._gram(np.arange(len(self.texts))), targets).T.copy()

    def sample(self, text: str) -> TextFeatures:
        shared = self.lexicon.similarity(text)
        if self._encoder is None or self.vectors is None:
            return TextFeatures(self._scores(shared), shared, shared, None)
        vector = self._centred(self._encoder.message(text))
        similarity = np.vecdot(self.vectors, vector)  # `@` would wake BLAS's threads, which then spin.
        return TextFeatures(self._scores(_kernel(similarity.copy(), shared)), similarity, shared, vector)

    def _scores(self, kernel: Floats) -> Floats:
        if self._weights is not None:
            scores: Floats = np.vecdot(self._weights, kernel)
            return scores
        rows = np.argpartition(kernel, -_NEIGHBOURS)[-_NEIGHBOURS:]
        shares = solve(self._gram(rows), kernel[rows])
        return np.bincount(self.labels[rows], shares, len(self.counts)).astype(np.float32)

    def _gram(self, rows: Indices) -> Floats:
        gram = self.lexicon.among(rows)
        if self.vectors is not None:
            vectors = self.vectors[rows]
            gram = _kernel(vectors @ vectors.T, gram)
        np.fill_diagonal(gram, 1 + (_LEXICAL_RIDGE if self.vectors is None else _RIDGE))
        return gram

    def _centred(self, vectors: Floats) -> Floats:
        """A text with no known word stays zero, and so is like nothing."""
        return unit(vectors - self._centre * vectors.any(axis=-1, keepdims=True))


def _kernel(cosines: Floats, shared: Floats) -> Floats:
    """Computed in the place of `cosines`, which may be a large matrix."""
    cosines *= _SHARPNESS
    np.exp(cosines, out=cosines)
    cosines *= (1 - _WORDS_SHARE) / np.e**_SHARPNESS
    cosines += _WORDS_SHARE * shared
    return cosines
