"""Several requests in one message: split it into clauses, and see which ask for something of their own."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from studio.routing.calibration import Features
from studio.routing.reader import Reader, Reading, overlap

_BREAK = re.compile(
    r"(\s*(?:(?:[.!?;,]+(?=\s|$)|[\n。！？；，]|(?<=\s)[&–—-](?=\s)"
    r"|\b(?:and|also|then|plus|but|as well as|by the way|btw)\b)\s*)+)",
    re.IGNORECASE,
)
_EMPHATIC = re.compile(r"\b(?:also|then|plus|as well as|by the way|btw)\b", re.IGNORECASE)
_CLAUSES = 8
_ANOTHER_SUBJECT = 0.08
_RESCUE = 2.5
_COMPANION = 0.15


@dataclass(frozen=True, slots=True)
class Clause:
    text: str
    before: str
    """What parts it from the previous clause."""
    after: str


@dataclass(frozen=True, slots=True)
class Intent:
    skill: int | None
    """None for a skill that has only triggers."""
    reading: Reading
    """Of the part of the message that asks for it."""
    clause: Clause | None = None


def clauses_of(text: str) -> list[Clause]:
    parts = ["", *_BREAK.split(text), ""]
    clauses = [
        Clause(parts[at] + "?" * ("?" in parts[at + 1]), parts[at - 1], parts[at + 1])
        for at in range(1, len(parts), 2)
        if parts[at]
    ]
    return clauses if len(clauses) <= _CLAUSES else clauses[: _CLAUSES // 2] + clauses[-_CLAUSES // 2 :]


def find_intents(reader: Reader, whole: Reading) -> list[Intent]:
    """What the message asks for, best first."""
    single = [Intent(whole.best, whole)] if whole.odds > 0 else []
    if whole.is_example:
        return single
    parts = split(reader, whole) if _is_worth_splitting(reader, whole) else []
    lead = leading(parts, whole) if parts else Intent(whole.best, whole)
    if others := joiners(reader, whole, [lead], parts):
        return sorted([lead, *others], key=lambda one: -whole.scores[one.reading.best])
    if single:
        joins = reader.calibration.companion
        return single + [
            Intent(one, whole) for one in companions(whole) if joins(companionship(reader, whole, one)) > 0
        ]
    # Small talk around a request can drown it.
    return [lead] if lead.reading.odds > _RESCUE and lead.skill == whole.best else []


def _is_worth_splitting(reader: Reader, whole: Reading) -> bool:
    """Each clause costs an encoding, so look first for a trace of a skill unlike the best one."""
    if whole.odds <= 0 or _EMPHATIC.search(whole.text):
        return True
    return bool((whole.scores * (1 - reader.kinship(whole.best).clip(0, 1))).max() > _ANOTHER_SUBJECT)


def split(reader: Reader, whole: Reading) -> list[Intent]:
    """Each clause with its best skill, or nothing if there is only one."""
    clauses = clauses_of(whole.text)
    readings = [(reader.read(clause.text), clause) for clause in clauses] if len(clauses) > 1 else []
    return [Intent(reading.best, reading, clause) for reading, clause in readings]


def leading(parts: Sequence[Intent], whole: Reading) -> Intent:
    return max(parts, key=lambda one: (one.skill == whole.best and one.reading.odds > -1, one.reading.odds))


def joiners(reader: Reader, whole: Reading, known: Sequence[Intent], parts: Sequence[Intent]) -> list[Intent]:
    """The parts that ask for something besides what is known."""
    found = list(known)
    for part in sorted(parts, key=lambda one: -one.reading.odds):
        is_new = all(part.skill != one.skill and part.clause is not one.clause for one in found)
        if is_new and reader.calibration.separate(separateness(reader, whole, found, part)) > 0:
            found.append(part)
    return found[len(known) :]


def separateness(reader: Reader, whole: Reading, known: Sequence[Intent], part: Intent) -> Features:
    """The signs that a clause is a request of its own, and not a detail of one that is known."""
    assert part.clause
    reading, clause = part.reading, part.clause
    skills = [one.skill for one in known if one.skill is not None]
    joint = clause.before or clause.after
    return {
        "odds": min(reading.odds, 4),
        "margin": reading.margin,
        "in_whole": float(whole.scores[reading.best]),
        "typical_of_whole": reader.typical(whole.sample, reading.best),
        "known_in_whole": max((float(whole.scores[skill]) for skill in skills), default=0.5),
        "known_odds": min(known[0].reading.odds, 4),
        "overlap": max(overlap(reading, one.reading) for one in known),
        "kinship": max((float(reader.kinship(reading.best)[skill]) for skill in skills), default=0),
        "length": math.log(min(len(clause.text.split()) or 1, 8)),
        "emphatic": bool(_EMPHATIC.search(joint)),
        "contrast": "but" in joint.lower(),
        "skills": reading.features["skills"],
    }


def companions(whole: Reading) -> list[int]:
    """The skills that score well enough to be needed beside the best one."""
    return [skill for skill in whole.runners_up if whole.scores[skill] > _COMPANION]


def companionship(reader: Reader, whole: Reading, skill: int) -> Features:
    """The signs that a skill accounts for a part of the message that the best one does not."""
    own, best = reader.hallmarks(whole.text, skill), reader.hallmarks(whole.text, whole.best)
    kinship, typical = float(reader.kinship(whole.best)[skill]), reader.typical(whole.sample, skill)
    own_word = max((mark for word, mark in own.items() if mark > best.get(word, 0)), default=0)
    best_word = max((mark for word, mark in best.items() if mark > own.get(word, 0)), default=0)
    return {
        "score": float(whole.scores[skill]),
        "best_score": whole.features["score"],
        "kinship": kinship,
        "typical": typical,
        "unexplained": typical - kinship * whole.features["typical"],
        "own_word": own_word,
        "each_a_word": min(own_word, best_word),
        "length": math.log(max(len(whole.text.split()), 1)),
        "crowd": min(len(reader.names), 100) / 100,
        "scarcity": max(1 / int(reader.head.counts[skill]), whole.features["scarcity"]),
    }
