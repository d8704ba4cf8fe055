"""The Chain panel: the turn's steps and their states."""

from collections.abc import Iterator
from functools import partial

from textual.widgets import OptionList

from studio.trace import StepTrace, TurnTrace
from studio.tui.desk import Desk
from studio.tui.dialogs import show_text
from studio.tui.panels.panel import Panel
from studio.tui.widgets import MUTED, Row, mark, spread, styled
from studio.wording import seconds


class ChainPanel(Panel):
    PURPOSE = "The steps of a turn, as they run."

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk, "Chain")

    def subtitle(self, trace: TurnTrace) -> str:
        return f"turn {trace.started.turn}"

    def rows(self, trace: TurnTrace, width: int) -> Iterator[Row]:
        for step in trace.steps.values():
            took = (
                seconds(step.finished.at - step.started.at) if step.finished and step.started else step.status
            )
            name = (
                " + ".join(step.started.plan.skills)
                if step.started and step.started.plan.skills
                else step.name
            )
            line = spread(styled(mark(step.status), f" {name}"), styled((took, MUTED)), width)
            yield Row(line, partial(self._open, step), step.name)

    def on_option_list_option_highlighted(self, _: OptionList.OptionHighlighted) -> None:
        if (row := self.list.row) and row.value:
            self.desk.show(self.desk.trace, row.value)

    def _open(self, step: StepTrace) -> None:
        show_text(self.app, step.name, step.skipped or (step.finished and step.finished.error) or step.text)
