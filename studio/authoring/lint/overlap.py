"""Which skills compete for the same requests, which can never win one, and which no case checks."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studio.authoring.lint.competitors import CompetitorIndex
from studio.authoring.lint.reachability import check_reachable
from studio.authoring.lint.routes import route_own_words
from studio.library.cases import Case
from studio.library.library import Library
from studio.library.skill import Skill
from studio.library.triggers import MatchText
from studio.library.validation.validator import Validator
from studio.routing.cue_words import EXCLUSION
from studio.routing.history import sentences_of
from studio.routing.intent.embedding import Embedding
from studio.routing.intent.encoder import Encoder
from studio.routing.intent.linear_algebra import unit
from studio.routing.router import Router
from studio.text import count, fold, one_line

BY_MEANING, BY_WORDS, NEARLY_SAME = 0.62, 0.35, 0.95
"""Cosines: the least at which two skills may compete, with and without an encoder, and one at which they do."""
NEIGHBOURS = 5
STANDS_OUT = 0.7
"""A pair's distance is at most this share of the distance to the fifth neighbour, so a whole family is no finding."""

_REQUESTS, _REQUEST_CHARS = 8, 400
_STYLE, _MAY_LOSE = 0.4, 0.9
_ROUTED_WHOLE = 200
"""With more skills than this, the router is fitted only to those in doubt and their competitors."""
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
        return self.first.is_markdown and self.first.digest == self.second.digest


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
    skills = [skill for skill, texts in requests.items() if texts]
    vectors = _vectors([requests[skill] for skill in skills], encoder)
    close = _close_pairs(vectors, BY_MEANING if encoder else BY_WORDS)
    alike = (Competition(skills[a], skills[b], cosine) for a, b, cosine in close)
    pairs = [pair for pair in alike if index.meet(pair.first, pair.second)]
    pairs.sort(key=lambda pair: (-round(pair.similarity, 3), pair.first.name, pair.second.name))
    losers = sorted(_losers(router, index, requests, pairs), key=lambda loser: loser.skill.name)
    expected = {name for case in cases for name in case.expect}
    unchecked = [skill for skill in index.matching if skill.name not in expected]
    return Overlap(len(library.skills), pairs, losers, unchecked, by_meaning=encoder is not None)


def stems_in(text: str) -> set[str]:
    """The stems of its words, roughly."""
    return {word[:5].removesuffix("s") for word in _WORD.findall(fold(text))}


def _requests(skill: Skill) -> list[str]:
    """Some of its examples, or else what it says that it is for."""
    if examples := [text for text in skill.spec.examples if text.strip()]:
        return examples[:: -(-len(examples) // _REQUESTS)]
    about = f"{skill.spec.description}\n{skill.front_matter.get('when_to_use', '')}"[: 4 * _REQUEST_CHARS]
    kept = (EXCLUSION.split(sentence, maxsplit=1)[0] for sentence in sentences_of(about))
    return [text] if (text := " ".join(" ".join(kept).split())[:_REQUEST_CHARS]) else []


def _vectors(requests: list[list[str]], encoder: Encoder | None) -> Vectors:
    """A unit row for each skill. No classifier is fitted, which would take long for thousands."""
    if encoder is None or not requests:
        return unit(_word_vectors([" ".join(texts) for texts in requests]))
    each = Embedding(encoder, _STYLE).many([text for texts in requests for text in texts])
    return unit(np.add.reduceat(each, np.cumsum([0, *map(len, requests)])[:-1]))


def _word_vectors(texts: list[str]) -> Vectors:
    """TF-IDF by feature hashing."""
    words = list(map(stems_in, texts))
    uses = Counter(word for own in words for word in own)
    vectors = np.zeros((len(texts), _BUCKETS), np.float32)
    for row, own in enumerate(words):
        for word in own:
            code = zlib.crc32(word.encode(errors="replace"))
            vectors[row, code % _BUCKETS] += (-1) ** (code >> 31) * np.log(1 + (len(texts) + 10) / uses[word])
    return vectors


def _close_pairs(vectors: Vectors, least: float) -> list[tuple[int, int, float]]:
    """Each pair of rows that is close, and closer than their other neighbours. A row has few, so time stays bounded."""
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


def _losers(
    router: Router, index: CompetitorIndex, requests: dict[Skill, list[str]], pairs: list[Competition]
) -> Iterator[Loser]:
    unreachable = {problem.path: problem.message for problem in check_reachable(index)}
    known = {s: Loser(s, why) for s in index.agents if (why := unreachable.get(s.settings_file.path))}
    for pair in (pair for pair in pairs if pair.is_copy):
        known.setdefault(pair.second, Loser(pair.second, f"it is a copy of {pair.first.name}", pair.first))
    near = [pair for pair in pairs if pair.similarity >= _MAY_LOSE and not pair.is_copy]
    doubted = {skill for pair in near for skill in (pair.first, pair.second)}
    for skill, texts in requests.items():
        hits = (hit for text in (*skill.spec.triggers, *texts) for hit in index.hits(skill, MatchText(text)))
        if skill.vetoes or any(hits):
            doubted.add(skill)
    if doubted and len(requests) > _ROUTED_WHOLE:
        router = Router(_learning_only(doubted, router.library))
    yield from known.values()
    yield from filter(None, (_loser(router, index, s, requests[s]) for s in doubted - known.keys()))


def _learning_only(skills: set[Skill], library: Library) -> Library:
    """The library with every other skill reduced to its triggers, so that the router has little to learn."""

    def reduced(skill: Skill) -> Skill:
        update = {"description": "", "examples": ()} if skill.spec.triggers else {"route": "manual"}
        is_kept = skill in skills or skill.spec.routing != "match"
        return skill if is_kept else replace(skill, spec=skill.spec.model_copy(update=update))

    return replace(library, entries=tuple(map(reduced, library.entries)), validator=Validator())


def _loser(router: Router, index: CompetitorIndex, skill: Skill, requests: list[str]) -> Loser | None:
    """Route the skill's own words as a message would be. What a regex is for cannot be guessed, so it may win."""
    spec, winners = skill.spec, Counter[str]()
    if any(trigger.regex for trigger in skill.triggers):
        return None
    for agent in index.agents[skill]:
        for text in (*spec.triggers, *requests):
            chosen = route_own_words(router, skill, agent, text).skills
            if skill.name in chosen:
                return None
            winners.update(name for name in chosen[:1] if router.library.skills[name].spec.routing == "match")
    if not winners:
        return None
    winner = index.library.skills[winners.most_common(1)[0][0]]
    own = "examples go" if spec.examples else "triggers go" if spec.triggers else "description goes"
    return Loser(skill, f"even its own {own} to {one_line(winner.name)}", winner)
