"""Several requests in one message: split it into clauses, and see which ask for something of their own."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from studio.routing.intent.calibration import Features
from studio.routing.intent.classifier import IntentClassifier, Prediction, overlap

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
    reading: Prediction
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


def find_intents(reader: IntentClassifier, whole: Prediction) -> list[Intent]:
    """What the message asks for, best first."""
    single = [Intent(whole.best, whole)] if whole.odds > 0 else []
    if whole.is_example:
        return single
    parts = split(reader, whole) if _is_worth_splitting(reader, whole) else []
    lead = leading(parts, whole) if parts else Intent(whole.best, whole)
    if others := joiners(reader, whole, [lead], parts):
        return sorted([lead, *others], key=lambda item: -whole.scores[item.reading.best])
    if single:
        joins = reader.calibration.companion
        return single + [
            Intent(companion, whole)
            for companion in companions(whole)
            if joins(second_label_features(reader, whole, companion)) > 0
        ]
    # Small talk around a request can drown it.
    return [lead] if lead.reading.odds > _RESCUE and lead.skill == whole.best else []


def _is_worth_splitting(reader: IntentClassifier, whole: Prediction) -> bool:
    """Each clause costs an encoding, so look first for a trace of a skill unlike the best one."""
    if whole.odds <= 0 or _EMPHATIC.search(whole.text):
        return True
    return bool(
        (whole.scores * (1 - reader.class_similarity(whole.best).clip(0, 1))).max() > _ANOTHER_SUBJECT
    )


def split(reader: IntentClassifier, whole: Prediction) -> list[Intent]:
    """Each clause with its best skill, or nothing if there is only one."""
    clauses = clauses_of(whole.text)
    readings = [(reader.read(clause.text), clause) for clause in clauses] if len(clauses) > 1 else []
    return [Intent(reading.best, reading, clause) for reading, clause in readings]


def leading(parts: Sequence[Intent], whole: Prediction) -> Intent:
    return max(
        parts, key=lambda item: (item.skill == whole.best and item.reading.odds > -1, item.reading.odds)
    )


def joiners(
    reader: IntentClassifier, whole: Prediction, known: Sequence[Intent], parts: Sequence[Intent]
) -> list[Intent]:
    """The parts that ask for something besides what is known."""
    found = list(known)
    for part in sorted(parts, key=lambda item: -item.reading.odds):
        is_new = all(part.skill != item.skill and part.clause is not item.clause for item in found)
        if is_new and reader.calibration.separate(separateness(reader, whole, found, part)) > 0:
            found.append(part)
    return found[len(known) :]


def separateness(
    reader: IntentClassifier, whole: Prediction, known: Sequence[Intent], part: Intent
) -> Features:
    """The signs that a clause is a request of its own, and not a detail of one that is known."""
    assert part.clause
    reading, clause = part.reading, part.clause
    skills = [item.skill for item in known if item.skill is not None]
    joint = clause.before or clause.after
    return {
        "odds": min(reading.odds, 4),
        "margin": reading.margin,
        "in_whole": float(whole.scores[reading.best]),
        "typical_of_whole": reader.centroid_similarity(whole.sample, reading.best),
        "known_in_whole": max((float(whole.scores[skill]) for skill in skills), default=0.5),
        "known_odds": min(known[0].reading.odds, 4),
        "overlap": max(overlap(reading, item.reading) for item in known),
        "class_similarity": max(
            (float(reader.class_similarity(reading.best)[skill]) for skill in skills), default=0
        ),
        "length": math.log(min(len(clause.text.split()) or 1, 8)),
        "emphatic": bool(_EMPHATIC.search(joint)),
        "contrast": "but" in joint.lower(),
        "skills": reading.features["skills"],
    }


def companions(whole: Prediction) -> list[int]:
    """The skills that score well enough to be needed beside the best one."""
    return [skill for skill in whole.runners_up if whole.scores[skill] > _COMPANION]


def second_label_features(reader: IntentClassifier, whole: Prediction, skill: int) -> Features:
    """The signs that a skill accounts for a part of the message that the best one does not."""
    own, best = reader.distinctive_terms(whole.text, skill), reader.distinctive_terms(whole.text, whole.best)
    class_similarity, centroid_similarity = (
        float(reader.class_similarity(whole.best)[skill]),
        reader.centroid_similarity(whole.sample, skill),
    )
    own_word = max((mark for word, mark in own.items() if mark > best.get(word, 0)), default=0)
    best_word = max((mark for word, mark in best.items() if mark > own.get(word, 0)), default=0)
    return {
        "score": float(whole.scores[skill]),
        "best_score": whole.features["score"],
        "class_similarity": class_similarity,
        "centroid_similarity": centroid_similarity,
        "unexplained": centroid_similarity - class_similarity * whole.features["centroid_similarity"],
        "own_word": own_word,
        "each_a_word": min(own_word, best_word),
        "length": math.log(max(len(whole.text.split()), 1)),
        "crowd": min(len(reader.names), 100) / 100,
        "scarcity": max(1 / int(reader.head.counts[skill]), whole.features["scarcity"]),
    }
