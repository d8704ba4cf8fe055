"""Which skills compete for the same requests, which can never win one, and which no case checks."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studio.authoring.lint.competitors import CompetitorIndex
from studio.authoring.lint.reachability import check_reachable
from studio.library.cases import Case
from studio.library.patterns import MatchText
from studio.library.skill import Skill
from studio.routing.route import Query
from studio.routing.router import Router
from studio.text import count, fold, one_line

BY_MEANING, BY_WORDS, NEARLY_SAME = 0.65, 0.5, 0.95
"""Cosines: the least at which two skills may compete, with and without an encoder, and one at which they do."""
NEIGHBOURS = 5
STANDS_OUT = 0.6
"""A pair's distance is at most this share of the distance to the fifth neighbour, so a whole family is no finding."""

_REQUESTS, _REQUEST_CHARS = 8, 400
_CLEAR_LEAD = 0.05
_BUCKETS, _BLOCK = 1024, 512
_WORD = re.compile(r"[\u0e00-\u0eff\u2e80-\u9fff]|[^\W_]+")

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Competition:
    """Two skills that are for much the same requests."""

    first: Skill
    second: Skill
    similarity: float

    @property
    def is_copy(self) -> bool:
        return self.first.document.text == self.second.document.text


@dataclass(frozen=True)
class Loser:
    """A skill that is not selected even for its own description, examples and triggers."""

    skill: Skill
    reason: str
    beaten_by: Skill | None = None


@dataclass(frozen=True)
class Overlap:
    """The report. `competing` has the most similar pair first."""

    skills: int
    competing: list[Competition]
    never_win: list[Loser]
    without_cases: list[Skill]
    by_meaning: bool
    """False if there was no encoder, so that only words were compared."""

    @property
    def summary(self) -> str:
        pairs, losers, unchecked = len(self.competing), len(self.never_win), len(self.without_cases)
        return (
            f"{count(self.skills, 'skill')}: {count(pairs, 'competing pair')}, "
            f"{losers:,} that can never win, {unchecked:,} with no case"
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "skills": self.skills,
            "compared_by": "meaning" if self.by_meaning else "words",
            "competing": [
                {
                    "skills": [pair.first.name, pair.second.name],
                    "paths": [pair.first.path, pair.second.path],
                    "similarity": round(pair.similarity, 3),
                    "identical": pair.is_copy,
                }
                for pair in self.competing
            ],
            "never_win": [
                {
                    "skill": loser.skill.name,
                    "path": loser.skill.path,
                    "beaten_by": loser.beaten_by and loser.beaten_by.name,
                    "reason": loser.reason,
                }
                for loser in self.never_win
            ],
            "without_cases": [skill.name for skill in self.without_cases],
        }


def find_overlap(router: Router, cases: Sequence[Case]) -> Overlap:
    """Each skill's own words stand for its requests, so no case is needed. No model is called."""
    library, encoder = router.library, router.encoder.load()
    library.require_config()
    index = CompetitorIndex(library)
    requests = {skill: _requests(skill) for skill in index.with_route("match")}
    if encoder:  # In bulk, and kept on disk for the next time.
        encoder.examples([text for texts in requests.values() for text in texts])
    pairs: dict[frozenset[Skill], Competition] = {}
    clear: set[Skill] = set()
    for audience, agent in {agent.audience: name for name, agent in library.config.agents.items()}.items():
        own = {skill: texts for skill, texts in requests.items() if texts and skill.spec.is_for(audience)}
        for pair in _compare(router, index, agent, own, clear):
            pairs.setdefault(frozenset((pair.first, pair.second)), pair)
    unreachable = {problem.path: problem.message for problem in check_reachable(index)}
    losers = [Loser(s, why) for s in index.agents if (why := unreachable.get(s.settings_file.path))]
    doubted = (
        skill for skill in requests if skill not in clear and skill.settings_file.path not in unreachable
    )
    losers += filter(None, (_loser(router, index, skill, requests[skill]) for skill in doubted))
    expected = {name for case in cases for name in case.expect}
    return Overlap(
        len(library.skills),
        sorted(
            pairs.values(), key=lambda pair: (-round(pair.similarity, 3), pair.first.name, pair.second.name)
        ),
        sorted(losers, key=lambda loser: loser.skill.name),
        [skill for skill in index.matching if skill.name not in expected],
        encoder is not None,
    )


def words_in(text: str) -> set[str]:
    """The stems of its words, roughly."""
    return {word[:5].removesuffix("s") for word in _WORD.findall(fold(text))}


def _requests(skill: Skill) -> list[str]:
    """Some of its examples, or else what it says that it is for."""
    if examples := [text for text in skill.spec.examples if text.strip()]:
        return examples[:: -(-len(examples) // _REQUESTS)]
    about = f"{skill.spec.description}\n{skill.front_matter.get('when_to_use', '')}"[: 4 * _REQUEST_CHARS]
    kept = [about]
    return [text] if (text := " ".join(" ".join(kept).split())[:_REQUEST_CHARS]) else []


def _compare(
    router: Router, index: CompetitorIndex, agent: str, requests: dict[Skill, list[str]], clear: set[Skill]
) -> Iterator[Competition]:
    """The pairs among one agent's skills. Those that plainly win a request of their own are added to `clear`."""
    owners = [(skill, text) for skill, texts in requests.items() for text in texts]
    if not owners or (scored := router.score([text for _, text in owners], agent)) is None:
        return
    columns = {name: column for column, name in enumerate(scored.skills)}
    for (skill, text), scores in zip(owners, scored.scores, strict=True):
        leads = skill.name in columns and (scores > scores[columns[skill.name]] - _CLEAR_LEAD).sum() == 1
        if leads and not skill.vetoes and not any(index.hits(skill, MatchText(text))):
            clear.add(skill)
    skills, least = list(requests), BY_WORDS if scored.vectors is None else BY_MEANING
    if scored.vectors is None:
        vectors = _word_vectors([" ".join(texts) for texts in requests.values()])
    else:
        vectors = np.add.reduceat(scored.vectors, np.cumsum([0, *map(len, requests.values())])[:-1])
    for first, second, similarity in _close_pairs(vectors, least):
        if index.meet(skills[first], skills[second]):
            yield Competition(skills[first], skills[second], similarity)


def _word_vectors(texts: list[str]) -> Vectors:
    """TF-IDF by feature hashing."""
    words = list(map(words_in, texts))
    uses = Counter(word for own in words for word in own)
    vectors = np.zeros((len(texts), _BUCKETS), np.float32)
    for row, own in enumerate(words):
        for word in own:
            code = zlib.crc32(word.encode(errors="replace"))
            vectors[row, code % _BUCKETS] += (-1) ** (code >> 31) * np.log(1 + (len(texts) + 10) / uses[word])
    return vectors


def _close_pairs(vectors: Vectors, least: float) -> list[tuple[int, int, float]]:
    """Each pair of rows that is close, and closer than their other neighbours. A row has few, so time stays bounded."""
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    nearest: list[dict[int, float]] = []
    for start in range(0, len(vectors), _BLOCK):
        block = vectors[start : start + _BLOCK] @ vectors.T
        np.fill_diagonal(block[:, start:], -1)
        best = np.argpartition(-block, min(NEIGHBOURS, len(vectors)) - 1)[:, :NEIGHBOURS]
        nearest += (
            dict(zip(row.tolist(), cosines[row].tolist(), strict=True))
            for row, cosines in zip(best, block, strict=True)
        )
    room = [1 - min(cosines.values()) for cosines in nearest]
    close = {
        (min(row, other), max(row, other)): min(cosine, 1.0)
        for row, cosines in enumerate(nearest)
        for other, cosine in cosines.items()
        if cosine >= NEARLY_SAME
        or (cosine >= least and 1 - cosine <= STANDS_OUT * (room[row] + room[other]) / 2)
    }
    return [(*pair, cosine) for pair, cosine in close.items()]


def _loser(router: Router, index: CompetitorIndex, skill: Skill, requests: list[str]) -> Loser | None:
    """Route the skill's own words as a message would be. What a regex is for cannot be guessed, so it may win."""
    spec, winners = skill.spec, Counter[str]()
    if any(trigger.regex for trigger in skill.triggers):
        return None
    for agent in index.agents[skill]:
        for text in (*spec.triggers, *requests):
            query = Query(
                text,
                agent,
                sender=next(iter(spec.sender), None),
                context=spec.requires,
                previous=(),
            )
            chosen = router.route(query).skills
            if skill.name in chosen:
                return None
            winners.update(name for name in chosen[:1] if router.library.skills[name].spec.routing == "match")
    if not winners:
        return None
    winner = router.library.skills[winners.most_common(1)[0][0]]
    own = "examples go" if spec.examples else "triggers go" if spec.triggers else "description goes"
    return Loser(skill, f"even its own {own} to {one_line(winner.name)}", winner)
