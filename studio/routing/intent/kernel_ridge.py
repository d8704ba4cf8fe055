"""The model that scores a text for each class: kernel ridge regression, averaged with the nearest centroid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from studio.routing.intent.linear_algebra import Floats, Indices, solve, unit
from studio.routing.intent.tfidf import TfidfIndex

_LEXICAL_DIMENSIONS = 100
"""Trigrams count as so many more dimensions of the vectors, and so matter less beside a larger encoder."""
_SHRINKAGE = 0.3
"""How far each text is drawn towards its class's mean, which takes out some of its accidents."""
_CENTROID_SHARE = 0.25
"""Ridge regression tells close classes apart. The centroid steadies it where a class has few texts."""
_SHARPNESS = 2.0
_RIDGE = 0.02
_LEXICAL_RIDGE = 0.3
_EXACT_ROWS = 2600
"""A full solve grows with the cube of this. Beyond it, each message gets a small solve of its own."""
_NEIGHBOURS = 96


class ClassScores(NamedTuple):
    """How one text compares with the classes and their texts."""

    scores: Floats
    """For each class: near 1 for one of its own texts, and near 0 for an unrelated one."""
    centroid: Floats
    """The cosine with each class's mean."""
    similarity: Floats
    """The cosine with each text: of their vectors, or of their trigrams where there is no vector."""
    lexical: Floats
    """The cosine with each text's trigrams."""


class KernelRidge:
    """Fitted to each class's texts and, if there is an encoder, to a unit vector for each text."""

    def __init__(self, classes: Sequence[Sequence[str]], vectors: Floats | None) -> None:
        self.texts = [text for texts in classes for text in texts]
        counts = np.array([len(texts) for texts in classes])
        self.labels: Indices = np.repeat(np.arange(len(classes)), counts)
        self.rows = [
            slice(end - count, end)
            for end, count in zip(np.cumsum(counts).tolist(), counts.tolist(), strict=True)
        ]
        self.lexicon, self.vectors = TfidfIndex(self.texts), vectors
        self.centroids = np.zeros((len(classes), 1), np.float32)
        if vectors is None:
            lengths = self.lexicon.sum_lengths(self.labels)
        else:
            self._unknown = np.asarray(~vectors.any(axis=1))
            means = np.array([vectors[rows].mean(axis=0) for rows in self.rows])
            self.vectors = unit(vectors + _SHRINKAGE * means[self.labels] * ~self._unknown[:, None])
            self.centroids = np.array([self.vectors[rows].sum(axis=0) for rows in self.rows])
            lengths = np.linalg.norm(self.centroids, axis=1)
        self._lengths: Floats = lengths.clip(1, None)
        self.centroids /= self._lengths[:, None]
        self._weights: Floats | None = None
        if len(self.texts) <= _EXACT_ROWS:
            targets = np.eye(len(classes), dtype=np.float32)[self.labels]
            self._weights = solve(self._gram(np.arange(len(self.texts))), targets).T.copy()

    def predict(self, text: str, vector: Floats | None, without: int | None = None) -> ClassScores:
        """Score a text. `without` is its own row, to score it as if it had not been taught."""
        kernel = similarity = lexical = self.lexicon.similarity(text)
        if self.vectors is not None and vector is not None:
            # `@` would wake BLAS's threads, which then spin. Texts that the encoder cannot read compare lexically.
            similarity = np.vecdot(self.vectors, vector) if vector.any() else lexical * self._unknown
            kernel = _kernel(similarity.copy(), lexical, len(vector))
        sums = np.bincount(self.labels, similarity, len(self.rows)).astype(np.float32)
        centroid = sums / self._lengths
        if without is not None:
            own, kernel = self.labels[without], np.delete(kernel, without)
            centroid[own] = (sums[own] - 1) / max(self._lengths[own] ** 2 - 2 * sums[own] + 1, 1) ** 0.5
        if self._weights is not None and without is None:
            ridge = np.vecdot(self._weights, kernel)
        else:
            nearest = np.argpartition(kernel, -min(_NEIGHBOURS, len(kernel)))[-_NEIGHBOURS:]
            rows = nearest if without is None else nearest + (nearest >= without)
            shares = solve(self._gram(rows), kernel[nearest])
            ridge = np.bincount(self.labels[rows], shares, len(self.rows)).astype(np.float32)
        return ClassScores(ridge + _CENTROID_SHARE * (centroid - ridge), centroid, similarity, lexical)

    def _gram(self, rows: Indices) -> Floats:
        gram = self.lexicon.among(rows)
        if self.vectors is not None:
            vectors, unknown = self.vectors[rows], np.ix_(self._unknown[rows], self._unknown[rows])
            cosines = vectors @ vectors.T
            cosines[unknown] = gram[unknown]
            gram = _kernel(cosines, gram, vectors.shape[1])
        np.fill_diagonal(gram, 1 + (_LEXICAL_RIDGE if self.vectors is None else _RIDGE))
        return gram


def _kernel(cosines: Floats, lexical: Floats, dimensions: int) -> Floats:
    """Computed in the place of `cosines`, which may be a large matrix."""
    share = _LEXICAL_DIMENSIONS / (_LEXICAL_DIMENSIONS + dimensions)
    cosines *= _SHARPNESS
    np.exp(cosines, out=cosines)
    cosines *= (1 - share) / np.e**_SHARPNESS
    cosines += share * lexical
    return cosines
