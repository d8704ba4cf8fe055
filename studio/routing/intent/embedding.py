"""The vectors that the classifiers compare: an encoder's two layers, blended and centred."""

from collections.abc import Sequence

import numpy as np

from studio.routing.intent.background_phrases import BACKGROUND
from studio.routing.intent.encoder import Encoder
from studio.routing.intent.linear_algebra import Floats, unit


class Embedding:
    """Subtracts the mean of everyday phrases, so that unrelated texts have a cosine near 0 with any encoder.

    `style` is the weight of the middle layer, which knows how a thing is said, beside the final layer's topic.
    """

    def __init__(self, encoder: Encoder, style: float) -> None:
        self.encoder, self._style = encoder, np.float32(style)
        self._centre = self._blend(encoder.layers(BACKGROUND)).mean(axis=0)

    def one(self, text: str) -> Floats:
        return self._centred(self.encoder.message_layers(text))

    def many(self, texts: Sequence[str]) -> Floats:
        return self._centred(self.encoder.layers(texts))

    def _blend(self, layers: Floats) -> Floats:
        return unit(layers[..., 0, :] + self._style * layers[..., 1, :])

    def _centred(self, layers: Floats) -> Floats:
        """A text with no known word stays zero."""
        vectors = self._blend(layers)
        return unit(vectors - self._centre * vectors.any(axis=-1, keepdims=True))
