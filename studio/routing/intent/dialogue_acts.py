"""What an utterance does, whatever it is about: agree, decline, close, offer, ask and so on."""

from functools import lru_cache

from studio.routing.history import sentences_of
from studio.routing.intent.background_phrases import ASSISTANT_ACTS, USER_ACTS
from studio.routing.intent.embedding import Embedding
from studio.routing.intent.encoder import Encoder
from studio.routing.intent.kernel_ridge import KernelRidge

_STYLE = 1.0
_QUESTION_MARKS = ("?", "？", "؟", "\u037e")


class ActClassifier:
    """Scores a text from 0 to 1 for each act, by the built-in phrases."""

    def __init__(self, acts: dict[str, tuple[str, ...]], encoder: Encoder | None) -> None:
        self._names = list(acts)
        self._embedding = Embedding(encoder, _STYLE) if encoder else None
        texts = [text for phrases in acts.values() for text in phrases]
        self._model = KernelRidge(
            list(acts.values()), self._embedding.many(texts) if self._embedding else None
        )
        self.predict = lru_cache(1024)(self._predict)

    def _predict(self, text: str) -> dict[str, float]:
        scores = self._model.predict(text, self._embedding.one(text) if self._embedding else None).scores
        return dict(zip(self._names, scores.clip(0, 1).tolist(), strict=True))


@lru_cache(maxsize=3)
def user_acts(encoder: Encoder | None) -> ActClassifier:
    return ActClassifier(USER_ACTS, encoder)


@lru_cache(maxsize=3)
def assistant_acts(encoder: Encoder | None) -> ActClassifier:
    return ActClassifier(ASSISTANT_ACTS, encoder)


def is_question(text: str) -> bool:
    return text.rstrip(" \n*_)\"'").endswith(_QUESTION_MARKS)


def closing_question(answer: str) -> str | None:
    """What the assistant asked at the end of its answer."""
    return next(filter(is_question, reversed(sentences_of(answer)[-2:])), None)


def is_courtesy(text: str, encoder: Encoder | None) -> bool:
    """Whether the text is only a greeting or thanks."""
    acts = user_acts(encoder).predict(text)
    return acts["greet"] + acts["thank"] > 0.5
