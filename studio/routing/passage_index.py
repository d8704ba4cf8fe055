"""Finding the passages nearest to a message, by the router's encoder and by shared words."""

from functools import lru_cache

import numpy as np

from studio.library.library import Library
from studio.library.own_words import own_words
from studio.library.passages import MAX_PASSAGES
from studio.routing.intent.encoder import Encoder
from studio.routing.intent.encoder_files import EncoderError, EncoderFiles
from studio.routing.intent.tfidf import TfidfIndex


class PassageIndex:
    """The passages of one context key, ready to be searched."""

    def __init__(self, passages: tuple[tuple[str, str], ...], encoder: Encoder | None) -> None:
        texts = [text for _, text in passages]
        self._passages, self._encoder, self._words = passages, encoder, TfidfIndex(texts)
        self._vectors = encoder.examples(texts) if encoder else None

    def nearest(self, message: str, most: int) -> list[dict[str, str]]:
        """The best passages first, each with its file."""
        text = own_words(message)
        scores = self._words.similarity(text)
        if self._encoder and self._vectors is not None:
            scores = scores + np.vecdot(self._vectors, self._encoder.message(text))
        best = np.argsort(-scores, kind="stable")[:most]
        return [{"file": file, "text": passage} for file, passage in (self._passages[row] for row in best)]


_index = lru_cache(maxsize=16)(PassageIndex)


def nearest_passages(library: Library, files: EncoderFiles, key: str, message: str) -> list[dict[str, str]]:
    """The value of a context key that has `documents`. The first call encodes them, and so may be slow."""
    try:
        encoder = files.load()
    except EncoderError:  # The route's notes say why, and words alone still rank.
        encoder = None
    passages = library.passages[key][:MAX_PASSAGES]
    return (
        _index(passages, encoder).nearest(message, library.config.context[key].passages) if passages else []
    )
