"""Tells English from other languages, by script and by function words such as "the" and "und"."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Literal

_WORD = re.compile(r"[^\W\d_]+")
_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u02ff\u1e00-\u1eff\uff00-\uff5e\U0001d400-\U0001d7ff]")
_ACCENTED = re.compile(r"[\xc0-\u024f\u1e00-\u1eff]")
_READ_CHARS = 400
_FOREIGN_SHARE = 0.2


def need_multilingual(texts: Iterable[str]) -> bool:
    """Whether a fifth of the texts whose language shows are not English. One among English ones is not enough."""
    votes = Counter(map(language_of, texts))
    enough = votes["other"] > 1 or votes["other"] > votes["english"]
    return enough and votes["other"] >= _FOREIGN_SHARE * (votes["other"] + votes["english"])


def language_of(text: str) -> Literal["english", "other"] | None:
    """None if too little shows, as in a name or two nouns."""
    return _language_of(text[:_READ_CHARS])


@lru_cache(maxsize=32_768)
def _language_of(text: str) -> Literal["english", "other"] | None:
    words = _WORD.findall(text)
    letters = len(_OTHER_SCRIPT.findall(text))
    if letters > 1 and 3 * letters > sum(map(len, words)) - letters:  # One of them may be a whole word.
        return "other"
    without_names = {word.lower() for place, word in enumerate(words) if not (place and word.istitle())}
    votes = Counter(language for word in without_names for language in _languages_with(word))
    english, other = votes.pop("en", 0), max(votes.values(), default=0)
    other += sum(1 for word in without_names if _ACCENTED.search(word) and not _languages_with(word))
    if other > max(english, 1):
        return "other"
    return "english" if english >= max(other, 1) else None


@lru_cache(maxsize=32_768)
def _languages_with(word: str) -> list[str]:
    if len(word) == 1 and word not in "ai":  # Some lists hold the whole alphabet.
        return []
    return [language for language, words in _function_words().items() if word in words]


@cache
def _function_words() -> dict[str, set[str]]:
    import stopwordsiso

    return {language: stopwordsiso.stopwords(language) for language in stopwordsiso.langs()}
