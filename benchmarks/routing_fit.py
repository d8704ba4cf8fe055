"""Fit the weights of studio/routing/calibration.py, and print them. `python -m benchmarks.routing_fit DATA`

Every set and every shape of small workspace counts alike, so that the weights suit no one of them.
Set STUDIO_ENCODER=none for the lexical model's. It takes a few minutes.
"""

import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.routing_data import DataSet, Row, data_folder, read_sets, small_workspaces
from studio.routing.history import PreviousTurn
from studio.routing.intent.calibration import Calibration, Features, LogisticModel
from studio.routing.intent.classifier import IntentClassifier
from studio.routing.intent.continuation import Dialogue
from studio.routing.intent.encoder_files import EncoderFiles
from studio.routing.intent.multi_intent import (
    companions,
    find_intents,
    leading,
    second_label_features,
    separateness,
    split,
)

Observation = tuple[Features, bool, float]
"""Evidence, the truth, and its weight within its workspace's group."""

JOINTS = [" and ", ", and ", " and also ", ". Also, ", ". ", "? ", ", ", " and then "]
WHOLE_SET_WEIGHT = 3.0
MISSED_REQUEST = 1.7
"""A request that goes unanswered is worse than a skill too many."""


def scope_evidence(reader: IntentClassifier, data: DataSet) -> Iterator[Observation]:
    cases = [case for case in data.cases if not case.get("history")]
    outside = sum(not case["expect"] for case in cases)
    for case in cases:
        reading = reader.read(case["message"])
        if not case["expect"]:
            yield reading.features, False, 0.37 / outside
        elif reader.names[reading.best] in case["expect"]:
            yield reading.features, True, 1 / (len(cases) - outside)


def clause_evidence(reader: IntentClassifier, data: DataSet) -> Iterator[Observation]:
    """The set's own messages, and pairs of them joined into one."""
    chance, cases = random.Random(0), [case for case in data.cases if not case.get("history")]
    pairs = [chance.sample(data.openings, 2) for _ in range(min(len(cases) // 3, 400))]
    joined = [
        {
            "message": one["message"].rstrip(".?!") + chance.choice(JOINTS) + other["message"],
            "expect": one["expect"] + other["expect"],
        }
        for one, other in pairs
    ]
    for group, weight in ((cases, 1 / len(cases)), (joined, 0.2 / len(joined))):
        for case in group:
            whole = reader.read(case["message"])
            if parts := split(reader, whole):
                lead = leading(parts, whole)
                for part in parts:
                    if part.skill != lead.skill and reader.names[lead.reading.best] in case["expect"]:
                        wanted = reader.names[part.reading.best] in case["expect"]
                        yield (
                            separateness(reader, whole, [lead], part),
                            wanted,
                            weight * (MISSED_REQUEST if wanted else 1),
                        )


def companion_evidence(reader: IntentClassifier, data: DataSet) -> Iterator[Observation]:
    cases = [case for case in data.cases if not case.get("history")]
    for case in cases:
        whole = reader.read(case["message"])
        intents = find_intents(reader, whole)
        if intents and not intents[0].clause and reader.names[whole.best] in case["expect"]:
            for skill in companions(whole):
                wanted = reader.names[skill] in case["expect"]
                yield second_label_features(reader, whole, skill), wanted, 1 / len(cases)


def switch_evidence(reader: IntentClassifier, data: DataSet) -> Iterator[Observation]:
    """The set's own conversations, and openings put after one another as changes of subject."""
    chance = random.Random(0)
    real, guess = [], ()
    for last, case in pairwise(data.cases):
        if not case.get("history"):
            continue
        if len(case["history"]) <= 2 or not guess:
            guess = (reader.names[reader.read(last["message"]).best],)
        # Once from the true route and once from the router's own, so that it learns to recover from a slip.
        said = last["message"], case["history"][-1]["content"]
        real += [(PreviousTurn(skills, *said), case) for skills in (tuple(last["expect"]), guess) if skills]
        move = Dialogue(reader, reader.read(case["message"]), PreviousTurn(guess, *said)).move()
        guess = tuple(reader.names[one.skill] for one in move.intents) or guess
    inside = [case for case in data.openings if case["expect"]]
    made = [
        (PreviousTurn(tuple(last["expect"]), last["message"], ""), case)
        for last, case in (
            (chance.choice(inside), chance.choice(data.openings)) for _ in range(40 if inside else 0)
        )
    ]
    # In a conversation, a missed switch also costs the turns that follow it.
    for group, weight, miss in ((real, 4.0, 2.5), (made, 0.2, 1)):
        for before, case in group:
            dialogue = Dialogue(reader, reader.read(case["message"]), before)
            for skill in dialogue.rivals():
                wanted = reader.names[skill] in case["expect"]
                yield dialogue.signs(skill), wanted, weight * (miss if wanted else 1) / len(group)


def fit_odds(observations: list[Observation]) -> LogisticModel:
    """Weighted logistic regression by Newton's method, with a slight pull towards zero."""
    names = list(observations[0][0])
    inputs = np.array([[1.0, *features.values()] for features, _, _ in observations])
    truth, weight = (np.array([row[column] for row in observations], float) for column in (1, 2))
    weight /= weight.sum()
    fitted, pull = np.zeros(len(names) + 1), 3e-5
    for _ in range(30):
        chance = 1 / (1 + np.exp(-inputs @ fitted))
        curvature = (inputs.T * weight * chance * (1 - chance)) @ inputs + pull * np.eye(len(fitted))
        fitted -= np.linalg.solve(curvature, inputs.T @ (weight * (chance - truth)) + pull * fitted)
    bias, *weights = fitted.round(2).tolist()
    return LogisticModel(bias, **dict(zip(names, weights, strict=True)))


def lessons_of(skills: list[Row]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    return tuple((skill["name"], (*skill["examples"], skill["description"])) for skill in skills)


def refit(sets: list[DataSet]) -> Calibration:
    """Fit the weights in use, in place."""
    with tempfile.TemporaryDirectory() as root:
        files = EncoderFiles.of(sets[0].workspace(Path(root)).library())
    encoder = files.load()
    small = list(small_workspaces(sets, seed=0, draws=6))
    draws = Counter(data.name for data in small)
    weights = [WHOLE_SET_WEIGHT] * len(sets) + [1 / draws[data.name] for data in small]
    readers = [(IntentClassifier(lessons_of(data.skills), encoder), data) for data in (*sets, *small)]
    # In this order, since each builds on those before it, and the last on its own first fit.
    calibration = readers[0][0].calibration
    for name, evidence in (
        ("in_scope", scope_evidence),
        ("separate", clause_evidence),
        ("companion", companion_evidence),
        ("switch", switch_evidence),
        ("switch", switch_evidence),
    ):
        observations = []
        for (reader, data), scale in zip(readers, weights, strict=True):
            reader.read.cache_clear()
            observations += [
                (signs, truth, weight * scale) for signs, truth, weight in evidence(reader, data)
            ]
        odds, current = fit_odds(observations), getattr(calibration, name)
        current.bias, current.weights = odds.bias, odds.weights
    return calibration


def main() -> None:
    for name, odds in vars(refit(read_sets(data_folder()))).items():
        print(
            f"    {name}=Odds({odds.bias}, {', '.join(f'{key}={value}' for key, value in odds.weights.items())}),"
        )


if __name__ == "__main__":
    main()
