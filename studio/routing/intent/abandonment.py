"""Recognises a message that gives up the task under way, as opposed to an answer, a refusal or thanks."""

import re
from functools import lru_cache

from studio.routing.intent.background_phrases import BACKGROUND
from studio.routing.intent.dialogue_acts import ActClassifier
from studio.routing.intent.encoder import Encoder

_GIVES_UP = """
never mind | nevermind | oh never mind then | forget it | forget about that | just forget the whole thing | drop it |
leave it | scrap that | don't bother | don't worry about it | I've changed my mind | I no longer want to do this |
I don't need it any more | let's not do this | I don't want to go ahead | stop | please stop this | I give up |
I'll keep it after all | on second thoughts leave it as it is | cancel that request | abort | skip it |
I don't want to continue | I'll do it another time
"""
_GIVES_UP_ELSEWHERE = """
vergiss es | hat sich erledigt | laisse tomber | oubliez ça | olvídalo | déjalo | lascia perdere | deixa para lá |
laat maar | забудь | неважно | 算了 | 不用了 | やっぱりやめます | 됐어요 | انس الأمر | रहने दो
"""
"""For the lexical model. A multilingual encoder needs none, and to an English one all foreign text looks alike."""
_GOES_ON = """
no | nope | no thanks | not that one | no, the other one | yes | yes, cancel it | please cancel my order | go ahead |
I don't know | I forgot my password | I forget the number | I can't remember | I don't have it | I don't mind |
I don't mind which | it doesn't matter which colour | don't forget the receipt | leave it at the door | I will drop it off |
it stopped working | I don't like it | I don't want a replacement | it doesn't fit | wait a moment | let me check |
thanks | thank you, that helps | okay | that's wrong | try again | I want to change the date | keep going
"""
_SURE = 0.5
_CLAUSE = re.compile(r"[^,.;:!?，。！？、—]+")
_LONGEST = 200


def _phrases(text: str) -> tuple[str, ...]:
    return tuple(phrase.strip() for phrase in text.split("|"))


@lru_cache(maxsize=3)
def _classifier(encoder: Encoder | None) -> ActClassifier:
    gives_up = _phrases(_GIVES_UP if encoder else f"{_GIVES_UP}|{_GIVES_UP_ELSEWHERE}")
    known = set(gives_up)
    others = [phrase for phrase in BACKGROUND if phrase.lower().strip(".!") not in known]
    return ActClassifier({"gives up": gives_up, "goes on": (*_phrases(_GOES_ON), *others)}, encoder)


def gives_up(text: str, encoder: Encoder | None, *, asks_for_other: bool) -> bool:
    """One clause must give up. The whole must lean that way too, unless the rest asks for another skill."""

    def score(part: str) -> float:
        return _classifier(encoder).predict(part.strip())["gives up"]

    if not asks_for_other and (len(text) > _LONGEST or score(text) < _SURE / 2):
        return False
    return any(score(part) > _SURE for part in (text[:_LONGEST], *_CLAUSE.findall(text)[:4]))
