"""The routing benchmarks' data: a folder of sets, each with `skills.jsonl` and `dev.jsonl`.

docs/routing.md names the sets and their authors. None of them is part of this project.
"""

import json
import os
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from studio.routing.intent.encoder_files import EncoderFiles
from studio.workspace import Workspace

Row = dict[str, Any]

SHAPES = {
    "2 skills, 2 examples": (2, [2]),
    "5 skills, 1 to 10 examples": (5, [1, 2, 3, 10]),
    "6 skills, description only": (6, [0]),
    "10 skills, 5 examples": (10, [5]),
    "40 skills, description only": (40, [0]),
    "40 skills, 10 examples": (40, [10]),
}


@dataclass(frozen=True)
class DataSet:
    name: str
    skills: list[Row]
    cases: list[Row]

    @property
    def openings(self) -> list[Row]:
        """The cases that start a conversation and ask for one skill at most."""
        return [case for case in self.cases if not case.get("history") and len(case["expect"]) < 2]

    def workspace(self, root: Path) -> Workspace:
        """A real workspace of these skills, with its encoder downloaded."""
        (root / "skills").mkdir(parents=True, exist_ok=True)
        for skill in self.skills:
            keys = {key: value for key, value in skill.items() if key != "name"}
            (root / "skills" / f"{skill['name']}.toml").write_text(tomli_w.dumps(keys), encoding="utf-8")
        workspace = Workspace(root)
        EncoderFiles.of(workspace.library()).fetch()
        return workspace


def data_folder() -> Path:
    """The script's first argument, else the folder that ROUTING_DATA names."""
    named = next((word for word in sys.argv[1:] if not word.startswith("-")), os.environ.get("ROUTING_DATA"))
    if not named:
        raise SystemExit("name the folder of routing sets, as an argument or in ROUTING_DATA")
    return Path(named)


def read_sets(folder: Path) -> list[DataSet]:
    def rows(path: Path) -> list[Row]:
        return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]

    found = sorted(folder.glob("*/skills.jsonl"))
    if not found:
        raise SystemExit(f"{folder} holds no <set>/skills.jsonl")
    return [DataSet(path.parent.name, rows(path), rows(path.with_name("dev.jsonl"))) for path in found]


def small_workspaces(sets: list[DataSet], seed: int, draws: int) -> Iterator[DataSet]:
    """Workspaces as they begin, drawn from the sets and named by their shape.

    Their out-of-scope messages come from the broadest set, or from their own if it mostly has such.
    """
    chance, broadest = random.Random(seed), max(sets, key=lambda one: len(one.skills))
    for source in sets:
        openings = source.openings
        mostly_outside = sum(not case["expect"] for case in openings) > len(openings) / 2
        others = openings if mostly_outside else broadest.openings
        for shape, (size, counts) in SHAPES.items():
            for _ in range(0 if size > len(source.skills) else draws if size < 20 else -(-draws // 3)):
                skills = [
                    skill | {"examples": chance.sample(skill["examples"], chance.choice(counts))}
                    for skill in chance.sample(source.skills, size)
                ]
                names = {skill["name"] for skill in skills}
                inside = [case for case in openings if names & set(case["expect"])]
                outside = [case | {"expect": []} for case in others if not names & set(case["expect"])]
                cases = chance.sample(inside, min(len(inside), 60)) + chance.sample(outside, 30)
                yield replace(source, name=shape, skills=skills, cases=cases)
