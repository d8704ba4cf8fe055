"""Which facts of a reply are in nothing that its model was sent. No model is needed to tell."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from studio.facts import MONTHS, Kind, Mention, mentions, number_forms, plain
from studio.text import well_formed

if TYPE_CHECKING:
    from studio.conversation import Conversation
    from studio.messages import Message, ToolSpec
    from studio.trace import TurnTrace

_LANGUAGES = ("en", "fr", "de", "es", "it", "pt", "nl")
"""Those in which a source may spell a number out."""
_OTHER_WORDS = {"noon": "time 12:0", "midday": "time 12:0", "midnight": "time 0:0", "dozen": "number 12"}
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\[\\/"nrt])+')
_CAPITALS = re.compile(r"\b[A-Z0-9]{5,12}\b")
_PASSAGE = re.compile(r".{1,2000}(?:\s|$)|.{2000}", re.S)


@dataclass(frozen=True)
class Fact:
    """A number, price, date, time, code, link or address, and where the reply has it."""

    text: str
    start: int
    end: int
    kind: Kind


def ungrounded(reply: str, sources: Iterable[str]) -> list[Fact]:
    """The facts of the reply that no source states, however it writes them."""
    text = plain(reply)
    found = list(mentions(text))
    capitals = [match for match in _CAPITALS.finditer(text) if match[0].isalpha()]
    if not found and not capitals:
        return []
    known: set[str] = set()
    for source in reversed(
        list(sources)
    ):  # The latest usually hold every fact, and the rest need no reading.
        known |= _stated(source)
        if not capitals and all(item.forms & known for item in found):
            return []
    months = {MONTHS[word] for word in re.findall(r"[a-z]+", text.lower()) if word in MONTHS}
    facts = [
        Fact(reply[item.start : item.end], item.start, item.end, item.kind)
        for item in found
        if not _is_stated(item, known) and not _is_known_day(text[item.start : item.end], months, known)
    ]
    covered = {offset for item in found for offset in range(item.start, item.end)}
    for match in capitals:
        if match.start() not in covered and _is_unknown_code(match[0], known):
            facts.append(Fact(reply[match.start() : match.end()], match.start(), match.end(), "code"))
    return sorted(facts, key=lambda fact: fact.start)


def request_texts(messages: Iterable["Message"], tools: Iterable["ToolSpec"] = ()) -> Iterator[str]:
    """The sources that a request holds. What the model said since the last user message is the reply's own."""
    for tool in tools:
        yield json.dumps([tool.name, tool.description, tool.parameters], ensure_ascii=False)
    listed = list(messages)
    asked = max((index for index, message in enumerate(listed) if message.role == "user"), default=-1)
    for index, message in enumerate(listed):
        if message.role != "assistant" or index < asked:
            yield message.content
        yield from (call.arguments for call in message.tool_calls)
        yield from (attachment.name for attachment in message.attachments)


def ungrounded_in_turn(conversation: "Conversation", turn: "TurnTrace") -> list[Fact]:
    """The ungrounded facts of a finished turn's reply. Words that no model wrote have none."""
    if turn.finished is None:
        return []
    sources: list[str] = []
    written = ""
    for step in (turn.steps[name] for name in turn.finished.replied_by if name in turn.steps):
        answers = [attempt for attempt in step.finished_attempts if attempt.status == "ok"]
        if answers and step.started and not step.is_dry_run:
            sent = conversation.sent_messages(turn, step, answers[-1])
            sources += request_texts(sent, step.started.tools)
            written += "\n".join(answer.message.content for answer in answers if answer.message)
    return [fact for fact in ungrounded(turn.finished.reply, sources) if fact.text in written]


def _is_stated(mention: Mention, known: set[str]) -> bool:
    if mention.forms & known:
        return True
    return bool(mention.parts) and all(forms & known for forms in mention.parts)


def _is_known_day(written: str, months: set[int], known: set[str]) -> bool:
    """Whether it is a day that stands apart from its month, as the last in "May 20 to 22" does."""
    return any(f"date {month}-{written}" in known for month in months)


def _is_unknown_code(capitals: str, known: set[str]) -> bool:
    """A word in capitals is taken for a code if it has no vowel, or the sources have codes of its length."""
    if f"word {capitals.lower()}" in known:
        return False
    return f"capitals {len(capitals)}" in known or not re.search("[AEIOUY]", capitals)


@lru_cache(maxsize=4096)
def _stated(source: str) -> frozenset[str]:
    """The normal form of everything that a source states."""
    for _ in range(2):  # A tool's result may be JSON inside JSON.
        source = _JSON_ESCAPES.sub(lambda match: json.loads(f'"{match[0]}"'), source)
    text = plain(source)
    words = set(re.findall(r"[a-z]+", text.lower()))
    forms = {f"word {word}" for word in words}
    forms |= {_OTHER_WORDS[word] for word in words & _OTHER_WORDS.keys()}
    forms |= {f"month {MONTHS[word]}" for word in words & MONTHS.keys()}
    forms |= {f"capitals {len(code)}" for code in _CAPITALS.findall(text) if not code.isdigit()}
    for version in {text, plain(_with_digits(source))}:
        for mention in mentions(version):
            forms |= mention.forms | mention.implies
        for spaced in re.findall(r"\b\d(?:[ -]\d\b){2,20}", version):  # A code that was read out
            forms |= number_forms(spaced.replace("-", ""))
    return frozenset(forms)


def _with_digits(source: str) -> str:
    """The source with digits for the numbers that it spells out, in English and in its own language."""
    from text_to_num import alpha2digit

    source = well_formed(source)
    passages = []
    for passage in _PASSAGE.findall(source):  # The library's time grows with the square of the length.
        words = set(passage.lower().split())
        own = max(_LANGUAGES, key=lambda language: len(words & _common_words(language)))
        for language in dict.fromkeys([own, "en"]):
            passage = alpha2digit(passage, language, 0)
        passages.append(passage)
    return "".join(passages)


@cache
def _common_words(language: str) -> set[str]:
    from stopwordsiso import stopwords

    return set(stopwords(language))
