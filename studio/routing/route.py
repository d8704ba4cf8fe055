"""What the router is asked, and what it answers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import Field

from studio.library.config import Mode
from studio.library.schema import Complexity, Tier
from studio.messages import Message, Record

Outcome = Literal["primary", "joined", "lost", "no_match", "vetoed", "ineligible", "not_routed", "invalid"]


@dataclass(frozen=True)
class Query:
    """A message, and the circumstances in which it was sent."""

    message: str
    agent: str
    mode: Mode | None = None
    sender: str | None = None
    context: Collection[str] = ()
    """The context keys that have a value."""
    hint: str | None = None
    is_called: bool = False
    """Whether the message calls the hinted skill by name, so that no other is routed beside it."""
    history: Sequence[Message] = ()
    previous: tuple[str, ...] | None = None
    """The skills of the previous turn. None means that only `history` can tell."""
    min_confidence: float | None = None
    """In place of the workspace's `[routing] min_confidence`."""
    explain: Collection[str] | None = None
    """If given, only these skills get a verdict, besides the best few. It keeps bulk routing cheap."""
    evidence: bool = True
    """Whether verdicts name the nearest example and the words that counted, and notes a foreign language."""


UNMATCHED_TIERS = ("none", "fallback", "always")
"""The tiers of a route in which no skill matched the message."""


ADVICE = "; if "
"""Where a reason turns from the cause to what the author can do."""


class Verdict(Record):
    """What became of one skill, and why."""

    skill: str
    verdict: Outcome
    reason: str
    score: float | None = None
    """How well the message fits its examples and description, from 0 to 1."""
    matched: str | None = None
    """The words of the message that a trigger matched."""
    example: str | None = None
    """The skill's text nearest to the message: an example, its name, or a part of its description or instructions."""
    words: tuple[str, ...] = ()
    """The message's distinctive words that its examples use too."""
    beaten_by: str | None = None

    @property
    def cause(self) -> str:
        """The reason without its advice."""
        return self.reason.partition(ADVICE)[0]


class EarlierRoute(NamedTuple):
    """What decides, of an earlier turn's route, which skills are kept."""

    nearby: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    continues: bool = False


class Route(Record):
    """The skills that take a message."""

    skills: tuple[str, ...]
    """Primary first, `always` skills last."""
    tier: Tier
    category: str | None = None
    complexity: Complexity = "base"
    candidates: tuple[Verdict, ...] = ()
    """Every skill, best first."""
    confidence: float | None = None
    """The probability that the message, by its wording alone, is for the skill that scores highest."""
    ambiguous: bool = False
    """The local tiers were insufficient or in doubt, so `router_llm` should decide if there is one."""
    notes: tuple[str, ...] = ()
    waiting: tuple[str, ...] = ()
    """The skills that the message asks for, but that lack a key. Its `obtain` skill is in `skills` in their place."""
    nearby: tuple[str, ...] = ()
    """The skills that the conversation is near to, and so may soon need."""
    recalled: tuple[EarlierRoute, ...] = Field(default=(), exclude=True)
    """For a history that came with no state, the routes of its last turns, oldest first."""
    llm_error: str | None = None
    """Why `router_llm` was asked and did not decide."""
