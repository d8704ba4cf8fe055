"""Routing many messages, and keeping only what the inbox shows of each route."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from studio.library.library import Library
from studio.routing.intent.encoder_files import EncoderFiles
from studio.routing.route import Query, Verdict
from studio.routing.router import Router
from studio.traffic.messages import UserMessage

Progress = Callable[[str, int, int], None]
"""Told an activity, and how much of it is done of how much. It may raise, to stop the work."""

CANDIDATES = 3
_MATCHED = ("primary", "joined", "lost")


class BriefRoute(NamedTuple):
    """Where the draft sends a message."""

    skills: Sequence[str]
    """Without fallbacks and the skills that join every turn, so it is empty if no skill serves the message."""
    tier: str
    confidence: float | None
    ambiguous: bool
    candidates: Sequence[tuple[str, float]]
    """The likeliest skills with their scores, the selected first."""

    @property
    def score(self) -> float:
        """How well the best skill fits, from 0 to 1. A trigger or a hint fits fully."""
        if self.skills and self.tier != "examples":
            return 1.0
        return max((score for _, score in self.candidates), default=0.0)

    @property
    def margin(self) -> float:
        """How far the score is above that of the best skill that was not selected."""
        return self.score - max(
            (score for name, score in self.candidates if name not in self.skills), default=0
        )


def brief_route(router: Router, message: UserMessage) -> BriefRoute:
    """Every context key counts as present: a skill that waits for a value still serves its topic."""
    library = router.library
    agent = library.config.agent_name(message.agent)
    context = frozenset(library.config.context)
    query = Query(message.text, agent, None, message.sender, context, history=message.history)
    route = router.route(replace(query, explain=(), evidence=False))

    def is_topical(name: str) -> bool:
        return library.skills[name].spec.routing not in ("always", "fallback")

    def contends(verdict: Verdict) -> bool:
        is_scored = verdict.verdict == "no_match" and verdict.score is not None
        return (is_scored or verdict.verdict in _MATCHED) and is_topical(verdict.skill)

    contenders = filter(contends, route.candidates)
    return BriefRoute(
        tuple(filter(is_topical, route.skills)),
        route.tier,
        route.confidence,
        route.ambiguous,
        tuple((verdict.skill, verdict.score or 0.0) for verdict in islice(contenders, CANDIDATES)),
    )


def missing_encoder(library: Library) -> EncoderFiles | None:
    """The encoder, if it is still to be downloaded. Topics need it even where no skill has examples."""
    files = replace(EncoderFiles.of(library), useful=True)
    return files if files.wanted else None
