"""Naming a topic by the words that set its messages apart."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count

from studio.inbox.message_groups import Entry

_WORD = re.compile(r"[^\W\d_]{2,20}")
_SAMPLE = 5000
_STOP_WORD_WEIGHT = 0.3


class TopicNames:
    """Gives each topic a name that could be a skill's, and that no skill or other topic has."""

    def __init__(self, traffic: Sequence[Entry], taken: Iterable[str]) -> None:
        import stopwordsiso

        sample = traffic[:: len(traffic) // _SAMPLE + 1]
        self._size, self._uses = len(sample), _uses(sample)
        self._stop_words = stopwordsiso.stopwords("en")
        self._taken = {name.casefold() for name in taken}

    def of(self, entries: Sequence[Entry]) -> str:
        """The entries come most typical first, and the words keep the order that they have there."""
        entries = entries[:200]
        uses = _uses(entries)

        def weight(word: str) -> float:
            rarity = math.log(1 + self._size / (1 + self._uses[word]))
            return (uses[word] - 0.5) * rarity * (_STOP_WORD_WEIGHT if word in self._stop_words else 1)

        best = sorted(uses, key=weight, reverse=True)[:3]
        words = [word for word in uses if word in best and weight(word) >= 0.4 * weight(best[0])]
        name = "-".join(words) or "topic"
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        self._taken.add(name := next(name for name in names if name not in self._taken))
        return name


def _uses(entries: Iterable[Entry]) -> Counter[str]:
    return Counter(word for entry in entries for word in dict.fromkeys(_WORD.findall(entry.keys[0])))
