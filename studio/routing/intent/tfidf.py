"""Likeness by shared words: TF-IDF cosine, through an inverted index."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np

from studio.routing.intent.linear_algebra import Floats, Indices
from studio.text import fold

# In scripts written without spaces, each character counts as a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u2e80-\u9fff]|[^\W_\u0e00-\u0eff\u2e80-\u9fff]+")
_STEM = 5
_COMMON = 12
"""A term in more texts than this is quicker to pair up by matrix product."""
_GRAMMAR = """
    a an the this that these those some any i me my we us our you your he him his she her it its they them their
    am is are was were be been do does did have has had can could will would shall should may might must
    not no s t d m ll re ve don doesn didn isn won of in on at to for from with by about as into and or but if so
    than then there here what which who where when why how please just very
"""
_FUNCTION_WORDS = frozenset(_GRAMMAR.split())


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower() if text.isascii() else fold(text))


def subjects_of(text: str) -> set[str]:
    """The beginnings of the words that say what a text is about. Only English grammar is left out."""
    return {word.removesuffix("s")[:4] for word in words_of(text) if word not in _FUNCTION_WORDS}


def _terms(text: str, spelling: bool) -> tuple[str, ...]:
    words = words_of(text)
    stems = [word[:_STEM] for word in words]
    terms = [*stems, *(f"{item} {other}" for item, other in pairwise(["^", *stems, "$"]))] if words else []
    if spelling:
        terms += ["#" + f" {word} "[at : at + 4] for word in words for at in range(len(word) - 1)]
    return tuple(dict.fromkeys(terms))


_example_terms = lru_cache(maxsize=32768)(_terms)


class TfidfIndex:
    def __init__(self, texts: Sequence[str], *, spelling: bool) -> None:
        """`spelling` adds pieces of words as terms, for when no encoder knows that two forms are one word."""
        self._spelling, self._size = spelling, len(texts)
        each = [_example_terms(text, spelling) for text in texts]
        flat = list(chain.from_iterable(each))
        self._ids = {term: number for number, term in enumerate(dict.fromkeys(flat))}
        lengths = np.array([len(terms) for terms in each])
        # One entry for each term of each text, in text order.
        self._term = np.fromiter(map(self._ids.__getitem__, flat), np.intp, len(flat))
        self._text = np.repeat(np.arange(len(texts)), lengths)
        counts = np.bincount(self._term)
        idf = np.log((len(texts) + 1) / (counts + 1)) + 1
        norms = np.sqrt(np.bincount(self._text, idf[self._term] ** 2, len(texts)))
        self._weight = (idf[self._term] / norms[self._text]).astype(np.float32)
        self._idf: list[float] = idf.tolist()
        self._unseen = math.log(len(texts) + 1) + 1
        # The same entries in term order.
        order = np.argsort(self._term, kind="stable")
        self._postings = self._text[order], (self._weight * idf[self._term])[order]
        self._starts: list[int] = [0, *np.cumsum(counts).tolist()]

    def similarity(self, text: str) -> Floats:
        """The cosine with each text."""
        terms = _terms(text, self._spelling)
        known = [self._ids[term] for term in terms if term in self._ids]
        if not known:
            return np.zeros(self._size, np.float32)
        norm = math.sqrt(
            sum(self._idf[term] ** 2 for term in known) + (len(terms) - len(known)) * self._unseen**2
        )
        spans = [slice(self._starts[term], self._starts[term + 1]) for term in known]
        texts, weights = (np.concatenate([column[span] for span in spans]) for column in self._postings)
        return (np.bincount(texts, weights, self._size) / norm).astype(np.float32)

    def postings(self, word: str) -> Indices:
        """The texts that use the word."""
        term = self._ids.get(word[:_STEM])
        return self._postings[0][slice(0) if term is None else slice(*self._starts[term : term + 2])]

    def among(self, rows: Indices) -> Floats:
        """The cosine of each pair of these texts."""
        place = np.full(self._size, -1)
        place[rows] = np.arange(len(rows))
        entries = np.flatnonzero(place[self._text] >= 0)
        entries = entries[np.argsort(self._term[entries], kind="stable")]
        text, term, weight = place[self._text[entries]], self._term[entries], self._weight[entries]
        common = np.bincount(term)[term] > _COMMON
        terms, column = np.unique(term[common], return_inverse=True)
        dense = np.zeros((len(rows), len(terms)), np.float32)
        dense[text[common], column] = weight[common]
        pairs = dense @ dense.T
        text, term, weight = text[~common], term[~common], weight[~common]
        for gap in range(1, _COMMON):
            first = np.flatnonzero(term[gap:] == term[:-gap])
            one, other, product = text[first], text[first + gap], weight[first] * weight[first + gap]
            np.add.at(pairs.ravel(), one * len(rows) + other, product)
            np.add.at(pairs.ravel(), other * len(rows) + one, product)
        np.fill_diagonal(pairs, 1)
        return pairs
