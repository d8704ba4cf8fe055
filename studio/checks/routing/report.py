"""The results of routing cases, and the figures computed from them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from studio.checks.percentiles import percentile
from studio.formatting import percent
from studio.library.cases import Case
from studio.text import NO_SKILL, count, format_route, join_present

Status = Literal["right", "miss", "error"]
Taught = Literal["example", "training"]


@dataclass(frozen=True, slots=True)
class CaseResult:
    """Where one case was routed, and how that differs from what it expects."""

    case: Case
    got: tuple[str, ...] = ()
    """The selected skills, without those that join every turn."""
    missing: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()
    ranked: tuple[str, ...] = ()
    tier: str | None = None
    """None if the case could not be routed at all."""
    ambiguous: bool = False
    milliseconds: float | None = None
    """None if it was not timed, as when its message was encoded beforehand."""
    why: str = ""
    """The verdicts of the missing and extra skills."""
    notes: tuple[str, ...] = ()
    error: str | None = None
    """Why the case could not be judged. That is no fault of the routing, so it is not a miss."""
    taught: Taught | None = None
    """How the router already knew the message. Such a case says nothing of how it does on new ones."""

    @property
    def status(self) -> Status:
        return "error" if self.error else "miss" if self.missing or self.extra else "right"

    @property
    def wanted(self) -> str:
        case = self.case
        return f"not {case.about}" if case.about and not case.expect else format_route(case.expect)

    @property
    def problem(self) -> str:
        return self.error or f"expected {self.wanted}, got {format_route(self.got)}"

    @property
    def confusions(self) -> list[tuple[str, str]]:
        """Each expected skill that was left out, paired with each that was selected in its place."""
        if self.status != "miss":
            return []
        instead = self.got if self.case.about and self.missing else self.extra
        return [(name, other) for name in self.missing or (NO_SKILL,) for other in instead or (NO_SKILL,)]

    def as_json(self) -> dict[str, Any]:
        of_case = ("message", "expect", "about", "family", "path", "line")
        own = ("got", "ranked", "status", "tier", "why", "notes", "error", "taught")
        return {key: getattr(self.case if key in of_case else self, key) for key in (*of_case, *own)}


class SkillScore(NamedTuple):
    """One skill's true positives, false negatives and false positives."""

    found: int
    missed: int
    extra: int

    @property
    def precision(self) -> float | None:
        return self.found / (self.found + self.extra) if self.found + self.extra else None

    @property
    def recall(self) -> float | None:
        return self.found / (self.found + self.missed) if self.found + self.missed else None


class TradeOff(NamedTuple):
    """How many cases would go each way at one `min_confidence`."""

    min_confidence: float
    is_current: bool
    right: int
    wrong: int
    """A skill was selected that should not be."""
    abstained: int
    """An expected skill was left out, and no other took its place but the fallback."""


@dataclass(frozen=True)
class RoutingReport:
    """The results in the order of their cases, with accuracy and other figures."""

    results: tuple[CaseResult, ...]
    trade_offs: tuple[TradeOff, ...] = ()

    @cached_property
    def counted(self) -> list[CaseResult]:
        """The results that every figure is drawn from: all but the taught ones."""
        return [result for result in self.results if not result.taught]

    @property
    def taught(self) -> list[CaseResult]:
        return [result for result in self.results if result.taught]

    @property
    def notes(self) -> list[str]:
        """The router's notes that are on most cases, such as that it had no encoder."""
        notes = Counter(note for result in self.results for note in result.notes)
        return [note for note, times in notes.items() if times > len(self.results) / 2]

    @cached_property
    def counts(self) -> Counter[Status]:
        return Counter(result.status for result in self.counted)

    @property
    def accuracy(self) -> float | None:
        """The share of the counted cases that are right. An error counts against it, so no gate passes on errors."""
        return self.counts["right"] / len(self.counted) if self.counted else None

    @property
    def summary(self) -> str:
        misses, errors, taught = self.counts["miss"], self.counts["error"], len(self.taught)
        right = f"{self.counts['right']:,} of {count(len(self.counted), 'case')} right"
        return join_present(
            ", ",
            f"accuracy {percent(self.accuracy)}: {right}" if self.counted else "accuracy unknown",
            misses and f"{misses:,} missed",
            errors and count(errors, "error"),
            taught and f"{count(taught, 'taught case')} not counted",
        )

    @property
    def wrong(self) -> list[CaseResult]:
        return [result for result in self.counted if result.status != "right"]

    @cached_property
    def skills(self) -> dict[str, SkillScore]:
        judged = [result for result in self.counted if not result.error]
        found = Counter(name for result in judged for name in result.case.expect if name in result.got)
        missed = Counter(name for result in judged for name in result.missing)
        extra = Counter(name for result in judged for name in result.extra)
        names = sorted(found + missed + extra)
        return {name: SkillScore(found[name], missed[name], extra[name]) for name in names}

    def weakest_first(self) -> list[tuple[str, SkillScore]]:
        return sorted(self.skills.items(), key=lambda item: item[1].found / sum(item[1]))

    @cached_property
    def confusions(self) -> dict[tuple[str, str], list[CaseResult]]:
        """The misses of each (expected, selected) pair, the commonest pair first."""
        pairs = defaultdict(list)
        for result in self.counted:
            for pair in result.confusions:
                pairs[pair].append(result)
        return dict(sorted(pairs.items(), key=lambda item: (-len(item[1]), item[0])))

    @property
    def tiers(self) -> dict[str, float]:
        """The share of the routed cases that each tier decided."""
        decided = Counter(result.tier for result in self.counted if result.tier)
        return {tier: number / decided.total() for tier, number in decided.most_common()}

    @property
    def families(self) -> dict[str, tuple[int, int]]:
        """For each family, how many cases are right, and of how many."""
        total = Counter(result.case.family for result in self.counted if result.case.family)
        right = Counter(result.case.family for result in self.counted if result.status == "right")
        return {family: (right[family], total[family]) for family in sorted(total)}

    def latency(self, quantile: float) -> float:
        times = (result.milliseconds for result in self.results if result.milliseconds is not None)
        return percentile(times, quantile) or 0.0

    def as_json(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "total": len(self.counted),
            "taught": len(self.taught),
            "right": self.counts["right"],
            "misses": self.counts["miss"],
            "errors": self.counts["error"],
            "latency_ms": {"p50": round(self.latency(0.5), 3), "p95": round(self.latency(0.95), 3)},
            "tiers": self.tiers,
            "families": {name: {"right": a, "total": b} for name, (a, b) in self.families.items()},
            "skills": {
                name: {"precision": score.precision, "recall": score.recall, **score._asdict()}
                for name, score in self.skills.items()
            },
            "confusions": [
                {"expect": expected, "got": got, "count": len(results)}
                for (expected, got), results in self.confusions.items()
            ],
            "trade_offs": [row._asdict() for row in self.trade_offs],
            "notes": self.notes,
            "cases": [result.as_json() for result in self.results],
        }
