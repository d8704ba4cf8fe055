"""A scenario and its outcome, as the Checks screen shows them."""

import re
from collections.abc import Iterator

from textual.content import Content

from studio.checks.scenarios.call_matching import format_call
from studio.checks.scenarios.files import ScenarioFile
from studio.checks.scenarios.outcomes import STAGES, Failure, Outcome
from studio.formatting import dollars, seconds
from studio.library.scenario import SharedExpect
from studio.text import count, one_line
from studio.tui.widgets import MUTED, Line, Piece, diff_style, hanging, join_lines, mark, muted, styled

_MARKS = {"passed": "ok", "known": "skipped", "failed": "failed", "error": "warning"}
_LEAD = re.compile(r"^ *(?:[✓✗!○–❯] (?:\d+ )?|[-+] )?")
_DIFF_LINES = 300
_TURNS = 30
_DETAILED = 20
_SAID_CHARS = 2000


def hanging_lines(text: Content) -> Iterator[Line]:
    """Each line wraps under its first word, so that a difference keeps its - and + in a column."""
    for line in text.split(allow_blank=True):
        indent = len(_LEAD.findall(line.plain)[0])
        yield hanging(line[:indent], line[indent:])


def mark_of(outcome: Outcome | None, *, running: bool = False) -> tuple[str, str]:
    return mark(_MARKS[outcome.status] if outcome else "running" if running else "waiting")


def scenario_details(file: ScenarioFile, outcome: Outcome | None) -> Content:
    """One scenario: what went wrong, if anything, and then its turns."""
    lines = [_heading(file, outcome)]
    if file.scenario and file.scenario.description:
        lines.append(muted(one_line(file.scenario.description)))
    if outcome and outcome.status != "passed":
        lines += [Content(), *_problems(outcome)]
    for note in outcome.notes if outcome else ():
        lines.append(styled("\n", mark("warning"), f" {note}"))
    if file.scenario and file.scenario.user and outcome and outcome.traces:
        lines += [Content(), *_goal(file), *_conversation(outcome)]
    else:
        lines += [Content(), *_turns(file, outcome), *_goal(file)]
    expected = list(_expected(file.scenario.expect)) if file.scenario else []
    if expected:
        lines += [muted("\nOf the whole conversation"), *expected]
    return join_lines(lines)


def under_way(outcome: Outcome) -> Content:
    """A simulated conversation as far as it has got."""
    lines = [styled(mark("running"), " ", (outcome.file.name, "bold")), *_goal(outcome.file)]
    lines += _conversation(outcome)
    if not outcome.traces or outcome.traces[-1].finished:
        lines.append(muted("\n❯ …"))
    return join_lines(lines)


def overview(
    files: list[ScenarioFile], outcomes: dict[str, Outcome], *, every_failure: bool = False
) -> Content:
    """Several scenarios: those that need attention in full, or else a line for each."""
    found = [outcomes[file.name] for file in files if file.name in outcomes]
    wrong = [item for item in found if (item.status != "passed" if every_failure else not item.is_fine)]
    wrong.sort(key=lambda item: item.status == "error")
    blocks = [join_lines([_heading(result.file, result), *_problems(result)]) for result in wrong[:_DETAILED]]
    if len(wrong) > _DETAILED:
        blocks.append(muted(f"… and {len(wrong) - _DETAILED:,} more, in the list"))
    if blocks:
        return Content("\n\n").join(blocks)
    return join_lines(_heading(file, outcomes.get(file.name)) for file in files[:200])


def _heading(file: ScenarioFile, outcome: Outcome | None) -> Content:
    facts = [count(len(file.scenario.turns), "turn")] if file.scenario else []
    if file.scenario and file.scenario.user:
        facts = ["simulated user", *([count(len(outcome.messages), "turn")] if outcome else [])]
    if outcome and outcome.seconds:
        facts += [seconds(sum(outcome.seconds))] if outcome.live else []
        facts += [dollars(outcome.cost)] if outcome.live else ["offline"]
    facts += ["known failure"] if outcome and outcome.known_failure else []
    facts += ["recorded anew"] if outcome and outcome.recorded else []
    return styled(mark_of(outcome), " ", (file.name, "bold"), (f"  {' · '.join(facts)}", MUTED))


def _problems(outcome: Outcome) -> Iterator[Content]:
    if outcome.known_failure:
        yield muted(f"  known failure: {outcome.known_failure}")
    if outcome.failures and outcome.failures[0].turn:
        yield _stages(outcome.failures[0])
    for failure in outcome.failures[:_DETAILED]:
        first, *rest = failure.message.split("\n")
        yield styled("  ", (failure.place, "bold $text-error"), f": {first}")
        yield from (styled(f"    {line}") for line in rest)
        for line in failure.diff.split("\n")[:_DIFF_LINES] if failure.diff else ():
            yield styled("    ", (line[:2000], diff_style(line)))
    if outcome.error:
        yield styled("  ", ("error", "bold $text-warning"), f": {outcome.error}")


def _stages(failure: Failure) -> Content:
    """How far the turn got."""
    reached = STAGES.index(failure.stage)
    pieces: list[Piece] = []
    for index, stage in enumerate(STAGES):
        status = "ok" if index < reached else "failed" if index == reached else "skipped"
        pieces += [
            (" → " if index else "  ", MUTED),
            mark(status),
            (f" {stage}", "bold" if index == reached else MUTED),
        ]
    return styled(*pieces)


def _turns(file: ScenarioFile, outcome: Outcome | None) -> Iterator[Content]:
    turns = file.scenario.turns if file.scenario else ()
    failed = {failure.turn for failure in outcome.failures} if outcome else set()
    decided = len(outcome.seconds) - bool(outcome.error) if outcome else 0
    for number, turn in enumerate(turns[:_TURNS], 1):
        status = "failed" if number in failed else "ok" if number <= decided else "waiting"
        yield styled(mark(status), (f" {number} ", MUTED), one_line(turn.message))
        yield from _expected(turn.expect)
    if len(turns) > _TURNS:
        yield muted(f"… and {count(len(turns) - _TURNS, 'more turn')}")


def _expected(expect: SharedExpect) -> Iterator[Content]:
    for key, value in expect.model_dump(exclude_defaults=True).items():
        yield styled((f"    {key}  ", MUTED), _format(value))


def _goal(file: ScenarioFile) -> Iterator[Content]:
    if file.scenario and file.scenario.user:
        yield styled(("Goal  ", MUTED), one_line(file.scenario.user.goal, _SAID_CHARS))


def _conversation(outcome: Outcome) -> Iterator[Content]:
    for trace in outcome.traces[-_TURNS:]:
        yield styled(("\n❯ ", "$text-primary"), (one_line(trace.started.message, _SAID_CHARS), "bold"))
        for call in trace.calls:
            named = format_call(call.call.name, call.call.parsed_arguments)
            yield styled("  ", mark(call.status), " ", (named, MUTED))
        streamed = trace.first_step.text if trace.first_step else ""
        reply = trace.finished.reply if trace.finished else f"{streamed}…"
        yield styled("  ", one_line(reply, _SAID_CHARS) or ("(no reply)", MUTED))


def _format(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, tuple):
        return one_line(str(value))
    items = (
        format_call(child["tool"], child.get("arguments", {})) if isinstance(child, dict) else child
        for child in value
    )
    return one_line(", ".join(items)) or "none"
