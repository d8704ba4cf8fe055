"""What each variant of a comparison replied, turn by turn, whether it passed or not."""

from collections import defaultdict
from dataclasses import dataclass

from studio.checks.compare.comparison import Comparison, VariantRun


@dataclass(frozen=True)
class Reply:
    """One variant's answer in one turn."""

    variant: str
    status: str
    """passed or failed; error if the run could not be decided here, and skipped if it ended earlier."""
    reply: str | None
    problems: tuple[str, ...]


@dataclass(frozen=True)
class TurnReplies:
    """One turn of one repeat of a scenario, with the reply of each variant that has run it."""

    scenario: str
    family: str
    repeat: int
    turn: int
    message: str
    replies: tuple[Reply, ...]


def replies_of(comparison: Comparison) -> list[TurnReplies]:
    runs: dict[tuple[str, int], list[VariantRun]] = defaultdict(list)
    for run in sorted(comparison.runs, key=lambda run: comparison.variants.index(run.variant)):
        runs[run.outcome.file.name, run.repeat].append(run)
    found = []
    for (name, repeat), its_runs in sorted(runs.items()):
        file = its_runs[0].outcome.file
        for number, turn in enumerate(file.scenario.turns if file.scenario else (), 1):
            replies = tuple(_reply(run, number) for run in its_runs)
            found.append(TurnReplies(name, file.family, repeat, number, turn.message, replies))
    return found


def _reply(run: VariantRun, turn: int) -> Reply:
    outcome, label = run.outcome, run.variant.label
    reply = outcome.replies[turn - 1] if turn <= len(outcome.replies) else None
    if problems := tuple(failure.message for failure in outcome.failures if failure.turn == turn):
        return Reply(label, "failed", reply, problems)
    if outcome.error and turn == max(len(outcome.replies), 1):
        return Reply(label, "error", reply, (outcome.error,))
    return Reply(label, "skipped" if reply is None else "passed", reply, ())
