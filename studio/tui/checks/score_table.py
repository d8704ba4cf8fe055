"""A comparison as a table with bars, filling in as its runs end."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from studio.checks.compare.comparison import Comparison
from studio.checks.compare.replies import TurnReplies, replies_of
from studio.checks.compare.scores import EVERY_FAMILY, HEADINGS, Score, scores_of
from studio.checks.scenarios.outcomes import Outcome
from studio.text import count, one_line
from studio.tui.widgets import MUTED, Pane, Row, Rows, muted, styled

_STYLES = ("bold", "", "$text-success", "", MUTED, "", MUTED, "", "$text-warning")
_NARROW_DROPS = (6, 8)
"""The columns that give way on a narrow screen."""


class ScoreTable(Pane):
    """The scores of a comparison, a row for each family and variant."""

    DEFAULT_CSS = """
    ScoreTable Rows { text-wrap: nowrap; text-overflow: ellipsis; }
    ScoreTable Static { text-wrap: nowrap; }
    """

    def __init__(self) -> None:
        super().__init__("Comparison", id="scores")
        self.border_subtitle = styled("tab switch · enter open a failure · v replies · x export")
        self.comparison: Comparison | None = None
        self.heading, self.list = Static(), Rows()

    def compose(self) -> ComposeResult:
        yield from (self.heading, self.list)

    def redraw(self) -> None:
        if (comparison := self.comparison) is None:
            return
        scores, wide = scores_of(comparison), self.app.size.width >= 110
        table: list[tuple[str, ...]] = [("family", *HEADINGS)]
        for index, score in enumerate(scores):
            is_first = index == 0 or scores[index - 1].family != score.family
            table.append((score.family * is_first, *score.cells(20 if wide else 8)))
        dropped, widest = ((), 32) if wide else (_NARROW_DROPS, 13)
        heading, *lines = _aligned(table, dropped, widest, self.app.size.width - 4)
        self.heading.update(muted(heading.plain))
        self.list.show(Row(line, value=score) for line, score in zip(lines, scores, strict=True))
        runs = f"{len(comparison.runs):,} of {count(comparison.planned, 'run')}"
        self.border_title = styled(f"Comparison: {runs}, {comparison.suite.spending()}")

    def replies(self) -> list[TurnReplies]:
        """Every variant's replies in the highlighted row's family."""
        score: Score | None = self.list.value
        turns = replies_of(self.comparison) if self.comparison else []
        return [turn for turn in turns if not score or score.family in (turn.family, EVERY_FAMILY)]

    def failures(self) -> list[Outcome]:
        """The failures and errors of the highlighted row, one for each scenario."""
        score: Score | None = self.list.value
        if not (score and self.comparison):
            return []
        found = {
            run.outcome.file: run.outcome
            for run in self.comparison.runs
            if run.variant.label == score.variant
            and score.family in (run.outcome.file.family, EVERY_FAMILY)
            and run.outcome.status != "passed"
        }
        return sorted(found.values(), key=lambda outcome: outcome.file.name)


def _aligned(table: list[tuple[str, ...]], dropped: tuple[int, ...], widest: int, room: int) -> list[Content]:
    cells = [
        [
            styled((one_line(text, widest) if index < 2 else text, style))
            for index, (text, style) in enumerate(zip(row, _STYLES, strict=True))
            if index not in dropped
        ]
        for row in table
    ]
    widths = [max(cell.cell_length for cell in column) for column in zip(*cells, strict=True)]
    gap = Content("  " if sum(widths) + 2 * (len(widths) - 1) <= room else " ")
    return [
        gap.join(cell.truncate(width, pad=True) for cell, width in zip(row, widths, strict=True))
        for row in cells
    ]
